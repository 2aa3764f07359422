"""The `folder` dataset: a subdirectory per piece, and a label file beside each recording."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from alignbench.core.concurrency import map_collecting_errors
from alignbench.core.corpus import Corpus, DataRequest, Performance, Piece
from alignbench.core.directories import get_cache_directory
from alignbench.core.errors import InputError
from alignbench.core.hashing import digest, file_digest
from alignbench.dsp import find_runs
from alignbench.io.audio.file_audio import FileAudio
from alignbench.io.dataset_directory import (
    PieceDirectory,
    RecordingFiles,
    find_pieces,
    normalize_file_name,
)
from alignbench.io.labels import Labels, read_labels
from alignbench.io.labels.event_matching import pair_events
from alignbench.io.labels.events import MAX_OVERRUN_SECONDS
from alignbench.io.labels.scores import build_score, compute_bar_seconds
from alignbench.io.transfer_manifest import (
    EventRecord,
    check_transfer_complete,
    read_event_records,
    read_manifest,
)
from alignbench.plugin_api.disk_cache import CacheEntry, DiskCache

_MAX_REPORTED_ERRORS = 10
_MAX_INVERSION_SECONDS = 1.0  # of notes that are played out of score order; more is a jump


def load(request: DataRequest) -> Corpus:
    """Load the requested pieces from `request.folder`.

    Raises:
        InputError: Files cannot be read or paired. The message lists up to `_MAX_REPORTED_ERRORS`.
    """
    all_directories = find_pieces(request.folder, need_audio="audio" in request.required_fields)
    selected_names = request.select_pieces(piece.name for piece in all_directories)
    directories = [
        piece
        for piece in all_directories
        if piece.name in selected_names and request.select_recordings(piece.recordings)
    ]
    if request.kind == "retrieval":
        return Corpus(
            pieces=[_build_unlabelled_piece(piece) for piece in directories], origin="recorded"
        )
    pieces, errors = [], []
    for directory in directories:
        check_transfer_complete(directory.directory)
        recording_files = [
            directory.recordings[name] for name in request.select_recordings(directory.recordings)
        ]
        outcomes = map_collecting_errors(
            lambda recording_paths: _load_recording(recording_paths, request), recording_files
        )
        errors += [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]
        recordings = [outcome for outcome in outcomes if isinstance(outcome, _LoadedRecording)]
        try:
            if recordings:
                pieces.append(_build_piece(directory, request, recordings))
        except InputError as error:
            errors.append(str(error))
    if len(errors) > _MAX_REPORTED_ERRORS:
        remaining_count = len(errors) - _MAX_REPORTED_ERRORS
        errors[_MAX_REPORTED_ERRORS:] = [
            f"`alignbench data check` lists these and {remaining_count} more."
        ]
    if errors:
        raise InputError("\n".join(errors))
    has_audio = any(
        recording_paths.audio
        for directory in directories
        for recording_paths in directory.recordings.values()
    )
    return Corpus(
        pieces=pieces,
        origin="recorded" if has_audio else "times",
        transferred=any(read_manifest(directory.directory) for directory in directories),
    )


def _build_unlabelled_piece(directory: PieceDirectory) -> Piece:
    """Return the piece with no events. Each audio file is a recording, and labels are ignored."""
    performances = [
        Performance(
            name=files.name if len(files.audio) == 1 else normalize_file_name(path.name),
            source_hash=file_digest(path),
            event_seconds=np.empty(0),
            audio=FileAudio(path.absolute()),
        )
        for files in directory.recordings.values()
        for path in files.audio
    ]
    return Piece(name=directory.name, performances=performances)


class _LoadedRecording(NamedTuple):
    recording_paths: RecordingFiles
    labels: Labels
    source_hash: str
    duration_seconds: float


def _load_recording(recording_paths: RecordingFiles, request: DataRequest) -> _LoadedRecording:
    """Read a recording's labels and duration, which is infinite without audio."""
    recording_paths.validate_files()
    labels = read_labels(
        recording_paths.labels[0], prefer_onsets="onsets" in request.required_fields
    )
    label_digest = file_digest(labels.path)
    if option_values := labels.options.get_values():  # they change the events of the same bytes
        label_digest = digest(label_digest, option_values)
    if not recording_paths.audio:
        return _LoadedRecording(recording_paths, labels, label_digest, np.inf)
    # Detecting truncation requires a full decode, so the duration is cached by content.
    cache, audio_digest = DiskCache(get_cache_directory()), file_digest(recording_paths.audio[0])
    entry = cache.read_entry("audio", key := digest("duration", audio_digest))
    if entry is None:
        entry = CacheEntry({}, {"seconds": FileAudio(recording_paths.audio[0]).get_duration()})
        cache.write_entry("audio", key, entry)
    if "audio" in request.required_fields:
        _validate_label_range(labels, recording_paths.audio[0].name, entry.metadata["seconds"])
    return _LoadedRecording(
        recording_paths,
        labels,
        digest(label_digest, audio_digest),
        entry.metadata["seconds"],
    )


def _validate_label_range(labels: Labels, audio_name: str, duration_seconds: float) -> None:
    """Reject a label outside the audio: no entrant can locate it, so it would count as a miss."""
    for event in labels.events:
        if max(-event.seconds, event.seconds - duration_seconds) > MAX_OVERRUN_SECONDS:
            raise InputError(
                f"{event.seconds:g} s is outside {audio_name}, which lasts "
                f"{duration_seconds:.1f} s. Remove the label or, for another unit, set time_unit "
                "in label-options.yaml.",
                path=labels.path,
                location=event.location,
            )


def _build_piece(
    directory: PieceDirectory, request: DataRequest, recordings: Sequence[_LoadedRecording]
) -> Piece:
    """Build the piece of `recordings` with the fields that `request` requires."""
    files = [recording.labels for recording in recordings]
    records = read_event_records([file.path for file in files])
    occurrences: Mapping[int, np.ndarray] = {}
    score = None
    if "paired_events" not in request.required_fields:
        seconds = np.full((max(len(file.events) for file in files), len(files)), np.nan)
        for column, file in enumerate(files):
            seconds[: len(file.events), column] = np.sort(file.seconds)
    else:
        events, seconds, occurrences = pair_events(files, records)
        has_same_events = [event.label for event in events] == files[0].names
        score = (has_same_events and files[0].score) or build_score(events)
    if "score" in request.required_fields and score is None:
        raise InputError(
            f"{request.kind} needs each event's score position, in the order "
            "of playing and over at least two bars. Give the columns 'bar' and 'beat', or 'bar' "
            "and 'position', or label the beats 1.1, 1.2, … or db, b, …",
            path=files[0].path,
        )
    performances = [
        Performance(
            name=recording_paths.name,
            source_hash=_hash_performance(source_hash, records[file.path]),
            occurrences=occurrences.get(column),
            event_seconds=event_seconds,
            audio=FileAudio(recording_paths.audio[0].absolute()) if recording_paths.audio else None,
            onset_seconds=file.onset_seconds,
            bar_seconds=compute_bar_seconds(score, event_seconds) if score else None,
            unlabelled=_find_unlabelled_events(
                event_seconds, seconds, duration_seconds, file.seconds
            ),
        )
        for column, ((recording_paths, file, source_hash, duration_seconds), event_seconds) in (
            enumerate(zip(recordings, seconds.T, strict=True))
        )
    ]
    return Piece(name=directory.name, performances=performances, score=score)


def _hash_performance(source_hash: str, record: EventRecord) -> str:
    value = digest(source_hash, list(record.omitted))
    return digest(value, record.event_indices) if record.event_indices else value


def _find_unlabelled_events(
    event_seconds: np.ndarray,
    piece_seconds: np.ndarray,
    duration_seconds: float,
    label_seconds: np.ndarray,
) -> np.ndarray:
    """Return a mask of the missing events that were played but not labelled.

    A run of missing events is unlabelled if it is shorter than 3 events, or if its gap exceeds 60%
    of the fastest recording's time for it. Other runs are cuts, which have no counterpart.

    Args:
        event_seconds: One recording's times, shape `(event_count,)`, NaN where missing.
        piece_seconds: All recordings' times, shape `(event_count, recording_count)`.
        duration_seconds: The duration of the recording.
        label_seconds: The times of all its labels. A repeated or moved passage is not a gap.
    """
    unlabelled = np.isnan(event_seconds)
    intervals = np.diff(piece_seconds, axis=0)
    intervals[intervals < -_MAX_INVERSION_SECONDS] = np.nan
    min_intervals = np.nan_to_num(np.fmin.reduce(intervals, axis=1))
    min_elapsed_seconds = np.r_[0, 0, np.cumsum(min_intervals), min_intervals.sum()]
    padded = np.r_[0, event_seconds, duration_seconds]
    for start, stop in find_runs(unlabelled).tolist():
        gap_seconds, required_seconds = (
            padded[stop + 1] - padded[start],
            min_elapsed_seconds[stop + 1] - min_elapsed_seconds[start],
        )
        later_seconds = label_seconds[label_seconds > padded[start] + _MAX_INVERSION_SECONDS]
        free_seconds = later_seconds.min(initial=duration_seconds) - padded[start]
        if gap_seconds < -_MAX_INVERSION_SECONDS or gap_seconds > free_seconds:
            gap_seconds = free_seconds - _MAX_INVERSION_SECONDS
        unlabelled[start:stop] = stop - start < 3 or gap_seconds > 0.6 * required_seconds
    return unlabelled
