"""A small neural network that gives the log-odds that one recording adds or omits a note."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from alignbench.differences.note_context import measure_contexts
from alignbench.differences.note_evidence import NoteEvidence
from alignbench.differences.order_statistics import select_among_others
from alignbench.differences.profile import PITCHES, Profile
from alignbench.differences.timeline import Timeline

WEIGHTS_FILE = Path(__file__).with_name("note_classifier.npz")
"""The networks and their null distribution, from `python -m benchmarks.difference_weights`."""
NOTE_KINDS = "added", "missing"

_EXTREME_QUANTILE = 0.15
_MAX_COUNTED_OTHERS = 10


@cache
def load_weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS_FILE) as archive:
        return dict(archive)


def generate_predictors(values: np.ndarray, pitch_indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yield `(N, P)` predictors for each recording in `values`, shape `(K, N, M)`.

    They are the others' median; the recording's own measures and the others' low and high quantile,
    each less that median; the pitch; and the number of others.
    """
    ordered = np.sort(values, axis=0)
    last_ranks = (np.isfinite(values[..., :1]).sum(axis=0) - 2).clip(0)
    margins = (last_ranks * _EXTREME_QUANTILE).astype(int)
    ranks = np.array([last_ranks // 2, (last_ranks + 1) // 2, margins, last_ranks - margins])
    scarcity = 1 / np.minimum(last_ranks + 1, _MAX_COUNTED_OTHERS)
    for own in values:
        lower, upper, low, high = select_among_others(ordered, own, ranks)
        median = (lower + upper) / 2
        columns = [median, own - median, low - median, high - median]
        yield np.hstack(
            [*columns, pitch_indices[:, None] / len(PITCHES), scarcity], dtype=np.float32
        )


def compute_log_odds(predictors: np.ndarray, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the `(2, N)` log-odds of `NOTE_KINDS`: the mean of the networks in `weights`.

    `weights{i}` has shape `(networks, inputs, outputs)`, and `bias{i}` `(networks, 1, outputs)`.
    """
    hidden = np.maximum(predictors @ weights["weights0"] + weights["bias0"], 0)
    hidden = np.maximum(hidden @ weights["weights1"] + weights["bias1"], 0)
    return (hidden @ weights["weights2"] + weights["bias2"]).mean(axis=0).T


def classify_notes(
    profiles: Sequence[Profile],
    timeline: Timeline,
    evidence: NoteEvidence,
    weights: Mapping[str, np.ndarray],
) -> np.ndarray:
    """Return `(K, 2, N)` log-odds of `NOTE_KINDS`, NaN where a recording is not tested."""
    values = measure_contexts(profiles, timeline, evidence)
    predictors = generate_predictors(values, evidence.pitch_indices)
    log_odds = np.array([compute_log_odds(rows, weights) for rows in predictors], float)
    return np.where(timeline.is_subject[evidence.steps].T[:, None], log_odds, np.nan)
