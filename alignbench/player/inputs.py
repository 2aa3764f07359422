"""Loading a view's files: aligning and decoding the recordings, and placing the labels."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from alignbench.aligning.align_files import align
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.label_transfer import recording_assignment
from alignbench.aligning.label_transfer.transfer import LabelFile, transfer_labels
from alignbench.aligning.map_files import load_alignment
from alignbench.aligning.passages import find_passages
from alignbench.core.concurrency import map_collecting_errors
from alignbench.core.errors import InputError
from alignbench.core.hashing import digest, file_digest
from alignbench.core.path_types import StrPath
from alignbench.differences.file_comparison import Marker
from alignbench.io.audio.onset_strength import OverheardAudio
from alignbench.io.label_options import LabelOptions
from alignbench.io.labels import Labels, read_labels
from alignbench.io.labels.events import MAX_OVERRUN_SECONDS
from alignbench.io.notation.reader import NOTATION_SUFFIXES
from alignbench.player.audio_store import AudioStore
from alignbench.player.corrected_labels import list_file_events
from alignbench.player.initial_state import convert_transfer, list_patches, place_events
from alignbench.player.passages import extract_unreferenced_passages
from alignbench.player.score import AlignedScore, align_score
from alignbench.player.state import Change

type LabelFiles = StrPath | Sequence[LabelFile] | Mapping[StrPath, StrPath]

MAX_RECORDINGS = 100
_COVERAGE_TOLERANCE = 0.1
_DURATION_TOLERANCE_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class AlignedInputs:
    """The usable recordings of a view, and its content before any edit."""

    paths: Sequence[Path]
    stores: Sequence[AudioStore]
    reference: int
    label_files: Sequence[Labels]
    """The user's files, with the reference's first."""
    map_path: Path | None
    score: AlignedScore | None
    initial_change: Change
    unreferenced_passages: Sequence[Sequence[np.ndarray]]
    """By recording, for switching within music that the reference lacks."""
    aligner: str
    problems: Sequence[str]
    markers: Sequence[Marker]
    key: str
    """A digest of the files' content and the options, which names the journal."""

    @property
    def source_file(self) -> Labels | None:
        return self.label_files[0] if self.label_files else None

    def close(self) -> None:
        for store in self.stores:
            store.close()


def load_inputs(
    paths: Iterable[StrPath] | StrPath,
    labels: LabelFiles,
    algorithm: str | None,
    options: LabelOptions,
    plugins: Iterable[StrPath],
    markers: Sequence[Marker] = (),
) -> AlignedInputs:
    """Load the arguments of `view`. The caller closes the result."""
    input_paths = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
    label_arguments: list[LabelFile] = (
        [labels]
        if isinstance(labels, str | PathLike)
        else list(labels.items() if isinstance(labels, Mapping) else labels)
    )
    audio_paths, score_path, alignment = _classify_inputs(input_paths)
    if alignment is not None and algorithm:
        raise InputError("A saved map is already aligned, so it takes no --algorithm.")

    with ExitStack() as cleanup, ThreadPoolExecutor(1) as pool:

        def open_store(path: Path) -> AudioStore:
            cleanup.callback((store := AudioStore(path)).close)
            return store

        decoding = pool.submit(map_collecting_errors, open_store, audio_paths)
        hashing = pool.submit(map_collecting_errors, file_digest, audio_paths)
        transfer, files = None, {}
        if alignment is None and len(audio_paths) == 1:
            alignment = _create_identity(audio_paths[0], decoding.result()[0])
        if alignment is None and label_arguments:
            transfer = transfer_labels(
                audio_paths, label_arguments, algorithm, plugins=plugins, **asdict(options)
            )
            alignment, files = transfer.alignment, dict(transfer.files)
        elif alignment is None:
            alignment = align(audio_paths, algorithm, plugins=plugins)
        elif label_arguments:
            files = _read_single_label_file(label_arguments, audio_paths, options)
        for file in list(files.values())[:1]:
            file.validate_rewritable()

        outcomes = decoding.result()
        reference = next(iter(files)) if files else _select_reference(alignment)
        problems = _find_problems(alignment, outcomes, reference)
        stores = {
            column: store
            for column, store in enumerate(outcomes)
            if isinstance(store, AudioStore) and column not in problems
        }
        if reference in problems:
            raise InputError("\n".join(problems.values()))
        for column, store in enumerate(outcomes):
            if column in problems and isinstance(store, AudioStore):
                store.close()
        durations = np.array([getattr(store, "duration", np.nan) for store in outcomes])
        alignment, columns = replace(alignment, durations=durations), list(stores)

        messages = list(problems.values())
        score = align_score(score_path, audio_paths[reference], messages) if score_path else None
        if transfer:
            change = convert_transfer(transfer, columns)
        else:
            events = (
                list_file_events(files[reference])
                if files
                else score.list_events()
                if score
                else []
            )
            change = place_events(events, alignment, reference, columns)
        for message in messages:
            logging.getLogger("alignbench").warning(message)
        other_paths = [file.path for file in files.values()]
        other_paths += [path for path in input_paths if path not in audio_paths]
        digests = [hashing.result()[column] for column in columns]
        digests += map(file_digest, other_paths)
        inputs = AlignedInputs(
            paths=[audio_paths[column] for column in columns],
            stores=list(stores.values()),
            reference=columns.index(reference),
            label_files=list(files.values()),
            map_path=next(filter(_is_map, input_paths), None),
            score=score,
            initial_change=replace(
                change, patches=list_patches(alignment, reference, columns, change)
            ),
            unreferenced_passages=extract_unreferenced_passages(alignment, reference, columns),
            aligner=alignment.aligner,
            problems=messages,
            markers=markers,
            key=digest(digests, reference, algorithm, options.get_values()),
        )
        cleanup.pop_all()
    return inputs


def _classify_inputs(paths: list[Path]) -> tuple[list[Path], Path | None, FileAlignment | None]:
    """Return the audio files, the score, and the audio columns of a saved map."""
    map_paths = list(filter(_is_map, paths))
    alignment = load_alignment(map_paths[0]) if map_paths else None
    paths = [*(alignment.paths if alignment else ()), *(p for p in paths if p not in map_paths)]
    score_paths = [path for path in paths if path.suffix.lower() in NOTATION_SUFFIXES]
    audio_paths = [path for path in paths if path not in score_paths]
    if len(score_paths) > 1:
        raise InputError(f"Give at most one score or MIDI file; got {len(score_paths)}.")
    if not 1 <= len(audio_paths) <= MAX_RECORDINGS:
        raise InputError(f"Give from 1 to {MAX_RECORDINGS} recordings; got {len(audio_paths)}.")
    if alignment:
        if len(map_paths) > 1 or not set(audio_paths) <= set(alignment.paths):
            raise InputError("Give either recordings or one map, which names its recordings.")
        columns = [index for index, path in enumerate(alignment.paths) if path in audio_paths]
        alignment = _select_columns(alignment, columns) if len(columns) > 1 else None
    return audio_paths, next(iter(score_paths), None), alignment


def _is_map(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".csv")


def _select_columns(alignment: FileAlignment, columns: list[int]) -> FileAlignment:
    return replace(
        alignment,
        seconds=alignment.seconds[:, columns],
        segments=[replace(part, seconds=part.seconds[:, columns]) for part in alignment.segments],
        axes=(),
        anchors=None if alignment.anchors is None else alignment.anchors[:, columns],
        paths=[alignment.paths[column] for column in columns],
        durations=alignment.durations[columns],
        problems={
            columns.index(column): problem
            for column, problem in alignment.problems.items()
            if column in columns
        },
    )


def _create_identity(path: Path, store: AudioStore | InputError) -> FileAlignment:
    if isinstance(store, InputError):
        raise store
    return FileAlignment(
        np.array([[0], [store.duration]]),
        paths=[path],
        durations=np.array([store.duration]),
        problems={},
        aligner="none",
    )


def _read_single_label_file(
    arguments: list[LabelFile], paths: list[Path], options: LabelOptions
) -> dict[int, Labels]:
    """Return the labels by recording index, for an alignment that cannot take anchors."""
    if len(arguments) > 1:
        raise InputError("A saved map or a single recording takes only one label file.")
    sources = [OverheardAudio(path) for path in paths]
    index: int | None
    if isinstance(argument := arguments[0], tuple):
        file = read_labels(argument[1], options)
        index = recording_assignment.find_recording_by_argument(Path(argument[0]), paths)
    else:
        file = read_labels(argument, options)
        index = recording_assignment.find_recording_by_filename(file.path, paths)
    if index is None and len(paths) > 1:
        index = recording_assignment.find_recording_by_onsets(
            file, sources, list(range(len(paths))), may_assume_first=len(paths) == 2
        )
    index = index or 0
    if len(paths) > 1:  # a single recording's labels may be viewed because they are wrong
        recording_assignment.validate_label_fit({index: file}, sources)
    duration, last_seconds = sources[index].get_duration(), np.nanmax(file.seconds)
    if last_seconds > duration + MAX_OVERRUN_SECONDS:
        raise InputError(
            f"{last_seconds:g} s is past the end of {paths[index]}, which lasts {duration:.1f} s.",
            path=file.path,
        )
    return {index: file}


def _select_reference(alignment: FileAlignment) -> int:
    """Return the first recording that contains about as much of the others as any does."""
    columns = [index for index in range(len(alignment.paths)) if index not in alignment.problems]
    matched_seconds = np.zeros(len(alignment.paths))
    for segment in alignment.segments:
        steps = np.diff(segment.seconds[:, columns], axis=0)
        step_sums = np.nansum(steps, axis=1, keepdims=True)
        matched_seconds[columns] += np.where(np.isnan(steps), 0, step_sums).sum(axis=0)
    threshold = (1 - _COVERAGE_TOLERANCE) * matched_seconds.max()
    return next((column for column in columns if matched_seconds[column] >= threshold), 0)


def _find_problems(
    alignment: FileAlignment, outcomes: Sequence[AudioStore | InputError], reference: int
) -> dict[int, str]:
    """Return the reason, by column, for each recording that the view omits."""
    problems = dict(alignment.problems)
    for column, (path, outcome) in enumerate(zip(alignment.paths, outcomes, strict=True)):
        if isinstance(outcome, InputError):
            problems[column] = str(outcome)
        elif abs(outcome.duration - alignment.durations[column]) > _DURATION_TOLERANCE_SECONDS:
            problems[column] = (
                f"{path}: the recording lasts {outcome.duration:.1f} s, but the map is of one of "
                f"{alignment.durations[column]:.1f} s."
            )
        elif not any(
            passage.source_end > passage.source_start
            for passage in find_passages(alignment, reference, column)
        ):
            reference_name = alignment.paths[reference].name
            problems.setdefault(column, f"{path}: it shares no passage with {reference_name}.")
    return problems
