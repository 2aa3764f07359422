"""The cases of Serrà et al.'s protocol: windows sampled per trial, and stratified folds.

Each trial shuffles its rows and permutes its labels, so that neither the row order nor a label's
value identifies a piece.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from alignbench.cases import Case, CaseInput
from alignbench.core.corpus import Corpus, Piece
from alignbench.core.errors import InputError
from alignbench.core.hashing import derive_seed
from alignbench.deviations import extract_n_grams
from alignbench.deviations.sequences import compute_retained_mask
from alignbench.kinds.identification.sequences import compute_normalised_sequences
from alignbench.kinds.identification.settings import Settings
from alignbench.plugin_api.registry import Registry

TRIALS_PER_CASE = 25
"""Balances parallelism within one length against the size of result files."""

MAX_VALUES = 250_000_000
"""The most window values that a task may hold: 2 GB, 147 times the paper's longest condition."""


class Trial(NamedTuple):
    features: np.ndarray
    """Rows × length: one window per recording."""
    labels: np.ndarray
    """Each row's piece, numbered from 0 for this trial alone."""
    folds: np.ndarray
    """Repeats × rows: the fold in which each row is tested."""
    pieces: np.ndarray
    """Each row's piece, as an index into the corpus."""
    recordings: np.ndarray
    """Each row's recording, as an index into its piece."""


class Truth(NamedTuple):
    """The piece and recording of each row of a case. Arrays are stacked from its `Trial`s."""

    piece_names: Sequence[str]
    recording_counts: Sequence[int]
    labels: np.ndarray
    pieces: np.ndarray
    recordings: np.ndarray


class _DeferredData(Mapping[str, np.ndarray]):
    """A case's data, whose features are computed on first access. It is pickled as a `dict`."""

    def __init__(self, trials: Trial, sample_trials: Callable[[], Trial]) -> None:
        self._arrays = {"labels": trials.labels, "folds": trials.folds}
        self._sample_trials = sample_trials

    @cached_property
    def _features(self) -> np.ndarray:
        return self._sample_trials().features

    def __getitem__(self, key: str) -> np.ndarray:
        return self._features if key == "features" else self._arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(["features", *self._arrays])

    def __len__(self) -> int:
        return len(self._arrays) + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def cases(task: Settings, corpus: Corpus, registry: Registry) -> list[Case]:
    """Return one case per length, piece count and block of `TRIALS_PER_CASE` trials.

    Audio is analysed only when a case's features are read, which verification rarely does. Labels
    and folds depend only on the sequences' shapes, so they are sampled from zeros.
    """
    _validate_corpus(task, corpus.pieces)

    @cache
    def compute_sequences() -> list[np.ndarray]:
        return [
            compute_normalised_sequences(piece, task.sequence, registry) for piece in corpus.pieces
        ]

    def sample_computed_trials(*arguments: Any) -> Trial:
        return _sample_trials(task, compute_sequences(), *arguments)

    if task.uses_audio:
        sequences = [
            np.zeros((len(piece.performances), compute_retained_mask(piece).sum()))
            for piece in corpus.pieces
        ]
    else:
        sequences = compute_sequences()
    _validate_lengths(task, corpus.pieces, [sequence.shape[1] for sequence in sequences])
    names = [piece.name for piece in corpus.pieces]
    counts = [len(sequence) for sequence in sequences]
    sources = [
        performance.source_hash for piece in corpus.pieces for performance in piece.performances
    ]
    all_cases = []
    for length, piece_count, first_trial in product(
        task.lengths, task.piece_counts or [len(names)], range(0, task.trials, TRIALS_PER_CASE)
    ):
        trial_indices = range(first_trial, min(first_trial + TRIALS_PER_CASE, task.trials))
        arguments = length, piece_count, trial_indices
        stacked = _sample_trials(task, sequences, *arguments)
        condition: dict[str, int | str] = {"length": length}
        if task.piece_counts:
            condition["pieces"] = piece_count
        condition_id = "/".join(f"{key}-{value}" for key, value in condition.items())
        data = (
            _DeferredData(stacked, partial(sample_computed_trials, *arguments))
            if task.uses_audio
            else {"features": stacked.features, "labels": stacked.labels, "folds": stacked.folds}
        )
        all_cases.append(
            Case(
                id=f"{condition_id}/trials-{first_trial + 1}-{trial_indices.stop}",
                input=CaseInput(
                    data=data, seed=derive_seed(task.seed, length, piece_count, first_trial)
                ),
                truth=Truth(names, counts, stacked.labels, stacked.pieces, stacked.recordings),
                sources=sources,
                condition=condition,
            )
        )
    return all_cases


def _sample_trials(
    task: Settings, sequences: Sequence[np.ndarray], length: int, piece_count: int, indices: range
) -> Trial:
    """Return the trials `indices`, with each field stacked."""
    trials = [sample_trial(task, sequences, length, piece_count, index) for index in indices]
    return Trial(*map(np.stack, zip(*trials, strict=True)))


def sample_trial(
    task: Settings, sequences: Sequence[np.ndarray], length: int, piece_count: int, trial_index: int
) -> Trial:
    """Sample one trial, with equal row counts per piece and one window start per piece."""
    generator = np.random.default_rng([task.seed, length, piece_count, trial_index])
    rows_per_piece = min(len(sequence) for sequence in sequences)
    pieces = generator.permutation(len(sequences))[:piece_count]
    recordings = [generator.permutation(len(sequences[piece]))[:rows_per_piece] for piece in pieces]
    starts = [generator.integers(sequences[piece].shape[1] - length + 1) for piece in pieces]
    folds = assign_folds(generator, piece_count, rows_per_piece, task.folds, task.repeats)
    order = generator.permutation(piece_count * rows_per_piece)
    windows = []
    for piece, rows, start in zip(pieces, recordings, starts, strict=True):
        piece_values = sequences[piece]
        if task.sequence == "shuffled":
            piece_values = generator.permuted(piece_values, axis=1)
        windows.append(extract_n_grams(piece_values, length)[rows, start])
    features = np.concatenate(windows)
    if task.sequence == "shuffled-windows":
        features = generator.permuted(features, axis=1)
    labels = order // rows_per_piece
    return Trial(
        features[order], labels, folds[:, order], pieces[labels], np.concatenate(recordings)[order]
    )


def assign_folds(
    generator: np.random.Generator,
    piece_count: int,
    rows_per_piece: int,
    fold_count: int,
    repeat_count: int,
) -> np.ndarray:
    """Return stratified fold indices, shape `(repeats, rows)`, with rows grouped by piece."""
    fold_indices = np.broadcast_to(
        np.arange(rows_per_piece) % fold_count, (repeat_count, piece_count, rows_per_piece)
    )
    return generator.permuted(fold_indices, axis=2).reshape(repeat_count, -1).astype(np.uint8)


def _validate_corpus(task: Settings, pieces: Sequence[Piece]) -> None:
    """Raise `InputError` if `pieces` are insufficient for `task` or it exceeds `MAX_VALUES`."""
    min_piece_count = max(task.piece_counts, default=2)
    if len(pieces) < min_piece_count:
        raise InputError(
            f"at least {min_piece_count} pieces are needed, and the data has {len(pieces)}."
        )
    smallest_piece = min(pieces, key=lambda piece: len(piece.performances))
    if len(smallest_piece.performances) < 2:
        raise InputError(
            f"{smallest_piece.name}: identification needs two recordings of each piece, one to "
            "train on and one to test. Leave the piece out with the task's `pieces` key."
        )
    _validate_lengths(task, pieces, [len(piece.performances[0].event_seconds) for piece in pieces])
    row_count = len(smallest_piece.performances) * sum(task.piece_counts or [len(pieces)])
    if (value_count := task.trials * row_count * sum(task.lengths)) > MAX_VALUES:
        raise InputError(
            f"the trials would hold {value_count:,} window values, and the limit is {MAX_VALUES:,}."
            " Ask for fewer trials, lengths or recordings."
        )


def _validate_lengths(task: Settings, pieces: Sequence[Piece], event_counts: Sequence[int]) -> None:
    shortest_index = int(np.argmin(event_counts))
    if max(task.lengths) > event_counts[shortest_index]:
        raise InputError(
            f"length {max(task.lengths)} is too long, because"
            f" {pieces[shortest_index].name} has only {event_counts[shortest_index]} events."
        )
