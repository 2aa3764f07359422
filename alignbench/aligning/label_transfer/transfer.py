"""The label transfer workflow: read the labels, align the recordings and map the times."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from alignbench.aligning.align_files import (
    align,
    align_input_files,
    find_score_index,
    validate_audio_paths,
)
from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.input_files import InputFiles
from alignbench.aligning.label_transfer import recording_assignment
from alignbench.aligning.label_transfer.output_directory import OutputDirectory, is_notation_file
from alignbench.aligning.label_transfer.output_writer import TransferWriter
from alignbench.aligning.label_transfer.pair_structure import add_pair_segments
from alignbench.aligning.label_transfer.result import Occurrences, Transfer
from alignbench.aligning.label_transfer.score_beats import transfer_score_beats
from alignbench.aligning.label_transfer.time_mapping import build_warp, compute_label_confidence
from alignbench.aligning.passages import find_nearest_passages, find_passages
from alignbench.aligning.scores.result import ScoreFileAlignment
from alignbench.core.concurrency import map_collecting_errors
from alignbench.core.errors import InputError
from alignbench.core.path_types import StrPath
from alignbench.io.audio.onset_strength import OverheardAudio
from alignbench.io.labels import LabelOptions, Labels, read_labels
from alignbench.io.labels.event_matching import PairedEvents, pair_events
from alignbench.io.labels.events import MAX_OVERRUN_SECONDS
from alignbench.io.labels.repeats import are_ids_with_repeats, select_primary_rows
from alignbench.io.notation.reader import MUSICXML_SUFFIXES
from alignbench.io.transfer_manifest import read_event_records
from alignbench.plugin_api.registry import Registry

_MIN_PASSAGE_EVENTS = 3

type LabelFile = StrPath | tuple[StrPath, StrPath]
"""A label file, or a recording and its label file."""


def transfer_labels(
    paths: Iterable[StrPath],
    labels: StrPath | Sequence[LabelFile] | Mapping[StrPath, StrPath] = (),
    algorithm: str | None = None,
    *,
    out: StrPath | None = None,
    clicks: bool = False,
    overwrite: bool = False,
    plugins: Iterable[StrPath] = (),
    time_columns: str | None = None,
    time_unit: str | None = None,
    tier: str | None = None,
) -> Transfer:
    """Transfer labels from one recording, or the beats of a score, to the other recordings.

    Args:
        paths: Two or more files, as for `align`.
        labels: One or more label files, optionally paired with their recordings. An unpaired file
            is assigned by its name, or else by the onsets that its times match. The file with the
            most events is transferred; the events of the others are anchors.
            Without any, the beats of the score in `paths` are transferred.
        algorithm: The aligner, as for `align`.
        out: The output directory. By default nothing is written.
        clicks: Whether to write each recording with a click at every label.
        overwrite: Whether to replace existing files in `out`. If false, only unmodified files from
            a previous transfer of the same label file are replaced.
        plugins: Plugin files to load.
        time_columns: The time columns of a table, such as `start=1,duration=2`.
        time_unit: The unit of a table's times: `s`, `ms`, `min`, or a rate such as `44100Hz`.
        tier: The name or one-based number of the tier that holds the events.

    Raises:
        InputError: An input is invalid, or label times contradict their recording's onsets.
    """
    audio_paths = validate_audio_paths(paths)
    label_arguments = [labels] if isinstance(labels, str | PathLike) else labels
    options = LabelOptions(time_columns=time_columns, time_unit=time_unit, tier=tier)
    indexed_files = [
        _read_label_argument(item, audio_paths, options)
        for item in (
            label_arguments.items() if isinstance(label_arguments, Mapping) else label_arguments
        )
    ]
    if (score_index := find_score_index(audio_paths)) is not None:
        if not indexed_files:
            directory = None if out is None else OutputDirectory(Path(out), audio_paths, [], clicks)
            return _transfer_beats(audio_paths, algorithm, plugins, directory, overwrite)
        if audio_paths[score_index].suffix.lower() in MUSICXML_SUFFIXES:
            raise InputError(
                "a MusicXML score has no seconds and supplies its own labels. Omit it or --labels.",
                path=audio_paths[score_index],
            )
    if not indexed_files:
        raise InputError("Give a label file to transfer, or a score among the files.")
    indexed_files.sort(key=lambda pair: _rank_as_source(pair[1]), reverse=True)
    files = [file for _, file in indexed_files]
    paired = _match_events(files)
    directory = None if out is None else OutputDirectory(Path(out), audio_paths, files, clicks)
    if directory:
        files[0].validate_rewritable()
        directory.validate_writable(overwrite)

    declared_indices = [index for index, _ in indexed_files]
    sources = [OverheardAudio(path) for path in audio_paths]
    anchors = None
    if files[1:]:
        columns = _assign_recordings(declared_indices, files, sources)
        anchors = _build_anchors(sources, dict(zip(columns, files, strict=True)), paired.seconds)
    if score_index is not None:  # a MIDI file with labels is aligned as a rendered recording
        algorithm = algorithm or Registry.installed().kinds["pairwise"].default_entrant
    input_files = InputFiles(sources, plugins)
    alignment = align_input_files(input_files, algorithm, anchors)
    if not files[1:]:
        columns = _assign_recordings(declared_indices, files, sources)
    if algorithm is None and score_index is None:
        alignment = add_pair_segments(alignment, input_files, columns[0])
    del input_files  # releases the features

    in_place_files = list(directory.in_place_files.values()) if directory else []
    transfer = _build_transfer(
        alignment, sources, dict(zip(columns, files, strict=True)), paired, in_place_files
    )
    if directory:
        TransferWriter(directory).write_transfer(transfer)
    return transfer


def _transfer_beats(
    paths: Sequence[Path],
    algorithm: str | None,
    plugins: Iterable[StrPath],
    directory: OutputDirectory | None,
    overwrite: bool,
) -> Transfer:
    if directory:
        directory.validate_writable(overwrite)
    alignment = align(paths, algorithm, plugins=plugins)
    assert isinstance(alignment, ScoreFileAlignment)
    transfer = transfer_score_beats(alignment)
    if directory:
        TransferWriter(directory).write_transfer(transfer)
    return transfer


def _read_label_argument(
    item: LabelFile, audio_paths: Sequence[Path], options: LabelOptions
) -> tuple[int | None, Labels]:
    """Return the recording index, if the argument or file name determines it, and the labels."""
    if isinstance(item, tuple):
        index = recording_assignment.find_recording_by_argument(Path(item[0]), audio_paths)
        return index, read_labels(item[1], options)
    matched_index = recording_assignment.find_recording_by_filename(Path(item), audio_paths)
    return matched_index, read_labels(item, options)


def _rank_as_source(file: Labels) -> tuple[int, bool, bool]:
    """Return a sort key: the event count without repeats, then an original, then unique labels."""
    record = read_event_records([file.path])[file.path]
    names = [event.label for event in sorted(file.events) if np.isfinite(event.seconds)]
    event_count = len(set(names)) if are_ids_with_repeats(names) else len(names)
    return len(set(record.event_indices)) or event_count, not any(record), file.has_ids


def _assign_recordings(
    declared_indices: Sequence[int | None],
    files: Sequence[Labels],
    sources: Sequence[OverheardAudio],
) -> list[int]:
    """Return the recording index of each file, using onsets where `declared_indices` has `None`."""
    columns: list[int] = []
    for recording_index, file in zip(declared_indices, files, strict=True):
        if recording_index is None:
            candidates = [
                index
                for index in range(len(sources))
                if index not in declared_indices and index not in columns
            ]
            is_simple_pair = len(sources) == 2 and not columns
            recording_index = recording_assignment.find_recording_by_onsets(
                file, sources, candidates, may_assume_first=is_simple_pair
            )
        if recording_index in columns:
            raise InputError(
                f"{file.path}: {files[columns.index(recording_index)].path} also holds labels of "
                f"{sources[recording_index].path}. Give one file for each recording."
            )
        columns.append(recording_index)
    recording_assignment.validate_label_fit(dict(zip(columns, files, strict=True)), sources)
    return columns


def _match_events(files: Sequence[Labels]) -> PairedEvents:
    """Pair the files' events, such that each event occurs at most once in the first file."""
    paired = pair_events(files, read_event_records([file.path for file in files]))
    if 0 in paired.occurrences:
        paired = _expand_source_repeats(paired, files)
    events, times, _ = paired
    in_source = ~np.isnan(times[:, 0])
    order = np.flatnonzero(in_source)[np.argsort(times[in_source, 0], kind="stable")]
    for file, column in zip(files[1:], times.T[1:], strict=True):
        common_rows = order[~np.isnan(column[order])]
        inversions = np.flatnonzero(np.diff(column[common_rows]) < 0)
        run_lengths = np.diff(np.r_[-1, inversions, len(common_rows) - 1])
        if len(inversions) and run_lengths.min() < _MIN_PASSAGE_EVENTS:
            inversion = inversions[max(run_lengths.argmin() - 1, 0)]
            first_label, second_label = (events[row].label for row in common_rows[inversion:][:2])
            raise InputError(
                f"{file.path}: {second_label!r} comes before {first_label!r}, but after it in "
                f"{files[0].path.name}. Anchors must be in the same order in each recording, "
                f"except for passages with at least {_MIN_PASSAGE_EVENTS} anchors each."
            )
        if unmatched_count := np.isfinite(column[~in_source]).sum():
            message = "%s: %d of its events are not in %s, and anchor nothing."
            logging.getLogger("alignbench").warning(
                message, file.path, unmatched_count, files[0].path
            )
    return paired


def _expand_source_repeats(paired: PairedEvents, files: Sequence[Labels]) -> PairedEvents:
    """Return one event per label of the first file. Its repeated labels cannot be anchors."""
    source = np.sort(paired.occurrences[0], order="seconds")
    counts = np.bincount(source["event"], minlength=len(paired.events))
    for file, column in zip(files[1:], paired.seconds.T[1:], strict=True):
        if len(rows := np.flatnonzero((counts > 1) & np.isfinite(column))):
            raise InputError(
                f"{file.path}: {paired.events[rows[0]].label!r} occurs {counts[rows[0]]} times in "
                f"{files[0].path.name}, so the anchor is ambiguous. Label each pass differently."
            )
    times = paired.seconds[source["event"]]
    times[:, 0] = source["seconds"]
    return PairedEvents([paired.events[index] for index in source["event"]], times)


def _build_anchors(
    sources: Sequence[OverheardAudio], files: Mapping[int, Labels], times: np.ndarray
) -> np.ndarray:
    """Return the sorted times of the events that are within at least two recordings.

    Of a file that reorders passages, only its longest run in the source's order is included.
    """
    times = times[np.argsort(times[:, 0], kind="stable")]
    anchors = np.full((len(times), len(sources)), np.nan)
    durations = map_collecting_errors(lambda index: sources[index].get_duration(), files)
    for (index, file), column, duration in zip(files.items(), times.T, durations, strict=True):
        if is_notation_file(sources[index].path):
            duration = np.inf
        if not isinstance(duration, InputError):  # reported by `align_input_files`
            _validate_label_range(file, sources[index].path, duration)
            anchors[:, index] = np.where((column >= 0) & (column <= duration), column, np.nan)
            rows = np.flatnonzero(np.isfinite(anchors[:, index]))
            runs = np.split(rows, np.flatnonzero(np.diff(column[rows]) < 0) + 1)
            anchors[np.setdiff1d(rows, max(runs, key=len)), index] = np.nan
    return anchors[np.isfinite(anchors).sum(axis=1) > 1]


def _build_transfer(
    alignment: FileAlignment,
    sources: Sequence[OverheardAudio],
    files: Mapping[int, Labels],
    paired: PairedEvents,
    in_place_files: Sequence[Labels],
) -> Transfer:
    """Map the events of the first of `files` to every aligned recording."""
    source, (events, times, repeats) = next(iter(files)), paired
    if source in alignment.problems:
        raise InputError(
            f"{alignment.problems[source]} The labels of this recording cannot be transferred."
        )
    given_labels = {}  # (event indices, seconds) by recording index
    for file_index, (index, file) in enumerate(files.items()):
        _validate_label_range(file, alignment.paths[index], alignment.durations[index])
        if file_index in repeats:
            given_labels[index] = repeats[file_index]["event"], repeats[file_index]["seconds"]
        else:
            rows = np.flatnonzero(np.isfinite(times[:, file_index]))
            given_labels[index] = rows, times[rows, file_index]

    seconds = np.full((len(events), len(alignment.paths)), np.nan)
    is_user_specified = np.zeros(seconds.shape, bool)
    problems, warps, occurrences = dict(alignment.problems), {}, {}
    for index in sorted(set(range(len(alignment.paths))) - problems.keys()):
        given_indices, given_seconds = given_labels.get(index, (np.empty(0, int), np.empty(0)))
        event_indices, label_seconds = given_indices, given_seconds
        if index != source:
            overrides = np.column_stack([times[given_indices, 0], given_seconds])
            warp = build_warp(alignment, source, index, times[:, 0], overrides)
            if files.get(index) not in in_place_files:  # which keep even their omissions
                mapped = np.atleast_2d(warp.map_starts(times[:, 0]))
                is_extra = np.isnan(overrides[:, 0])
                event_indices = np.r_[np.nonzero(np.isfinite(mapped))[1], given_indices[is_extra]]
                label_seconds = np.r_[mapped[np.isfinite(mapped)], given_seconds[is_extra]]
            if not len(event_indices):
                problems[index] = (
                    f"{alignment.paths[index]}: the recording has none of the labelled events."
                )
                continue
            warps[index] = warp
        order = np.lexsort((event_indices, label_seconds))
        event_indices, label_seconds = event_indices[order], label_seconds[order]
        passages = [] if index == source else find_passages(alignment, source, index)
        occurrences[index] = Occurrences(
            event_indices,
            label_seconds,
            find_nearest_passages(passages, times[event_indices, 0], label_seconds),
            np.full(len(label_seconds), np.nan)
            if is_notation_file(alignment.paths[index])
            else sources[index].get_onset_strength().compute_peak_salience(label_seconds),
            compute_label_confidence(
                alignment, source, index, times[event_indices, 0], label_seconds
            ),
        )
        primary_rows = select_primary_rows(event_indices)
        seconds[event_indices[primary_rows], index] = label_seconds[primary_rows]
        is_user_specified[:, index] = np.isin(seconds[:, index], given_seconds)
    return Transfer(
        alignment=replace(alignment, problems=problems),
        source=source,
        events=events,
        seconds=seconds,
        is_user_specified=is_user_specified,
        occurrences=occurrences,
        files=files,
        warps=warps,
    )


def _validate_label_range(file: Labels, recording: Path, duration: float) -> None:
    for event in file.events:
        if event.seconds > duration + MAX_OVERRUN_SECONDS:
            raise InputError(
                f"{file.path}, {event.location}: {event.seconds:g} s is past the end of "
                f"{recording}, "
                f"which lasts {duration:.1f} s. Are these its labels, and are they in seconds? "
                "For a table in another unit, give --time-unit."
            )
