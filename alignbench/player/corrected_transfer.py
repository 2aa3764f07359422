"""Converting a corrected state to an alignment and a transfer, and saving that transfer."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.label_transfer.output_directory import OutputDirectory
from alignbench.aligning.label_transfer.output_writer import TransferWriter
from alignbench.aligning.label_transfer.result import Occurrences, Transfer
from alignbench.aligning.label_transfer.time_mapping import compute_label_confidence
from alignbench.aligning.merging import star
from alignbench.core.alignment import Alignment
from alignbench.core.errors import InputError
from alignbench.core.monotonic_part import select_monotonic_part
from alignbench.io.labels import Labels, Warp
from alignbench.io.labels.repeats import select_primary_rows
from alignbench.io.transfer_manifest import read_manifest
from alignbench.player.corrected_labels import find_nearest_indices, write_corrected_labels
from alignbench.player.inputs import AlignedInputs
from alignbench.player.state import (
    CONFIDENCE,
    POSITION,
    SECONDS,
    State,
    is_in_passage,
    map_to_seconds,
)


class _Column(NamedTuple):
    recording: int
    duration: float


def build_alignment(state: State, inputs: AlignedInputs) -> FileAlignment:
    """Return the passages of `state`, merged on the reference, with the user's anchors."""
    reference, recording_count = state.reference, len(state.passages)
    pairs = {
        index: [Alignment(rows[:, :2], rows[:, CONFIDENCE]) for rows in passages]
        for index, passages in enumerate(state.passages)
        if index != reference
    }
    parts = {
        index: select_monotonic_part(
            [
                Alignment(rows[:, :2], rows[:, CONFIDENCE])
                for rows in state.list_primary_passages(index)
            ]
        )
        for index in pairs
    }

    def get_pair(first: _Column, second: _Column) -> Alignment:
        is_first = first.recording == reference
        part = parts[(second if is_first else first).recording]
        return Alignment(part.seconds[:, :: 1 if is_first else -1], part.confidence)

    durations = np.array([store.duration for store in inputs.stores])
    columns = [_Column(*item) for item in enumerate(durations)]
    merged = star(columns, get_pair, reference) if pairs else Alignment(np.c_[[0, durations[0]]])
    segments = [Alignment(merged.seconds, merged.confidence)]
    for index, passages in pairs.items():
        for passage in passages:
            mapped = parts[index].transfer(passage.seconds[:, POSITION])
            is_extra = ~(np.abs(mapped - passage.seconds[:, SECONDS]) < 0.5)
            if is_extra.any():
                seconds = np.full((len(mapped), recording_count), np.nan)
                seconds[:, [reference, index]] = passage.seconds
                segments.append(Alignment(seconds, passage.confidence))
    anchors = []
    for label in state.labels.values():
        if label.is_anchor and label.recording != reference:
            anchors.append(row := np.full(recording_count, np.nan))
            row[[reference, label.recording]] = state.events[label.event].position, label.seconds
    return FileAlignment(
        merged.seconds,
        merged.confidence,
        segments=segments,
        anchors=np.array(anchors) if anchors else None,
        paths=inputs.paths,
        durations=durations,
        problems={},
        aligner=inputs.aligner,
    )


def save_transfer(
    state: State, inputs: AlignedInputs, output_directory: Path, saved_digests: Mapping[str, str]
) -> dict[str, str]:
    """Write the layout of `align --labels`, and return the digest of each label file by name.

    Args:
        state: The corrected labels.
        inputs: What `state` was built from.
        output_directory: The destination.
        saved_digests: The result of the previous call, whose files may be replaced.

    Raises:
        InputError: An input or a file edited elsewhere would be replaced, or there are no labels.
    """
    if not state.events:
        raise InputError("There are no labels to save. Add some first.")
    suffix = inputs.source_file.path.suffix if inputs.source_file else ".txt"
    with tempfile.TemporaryDirectory() as temporary_name:
        source = write_corrected_labels(
            inputs.source_file,
            [event for _, event in state.list_events()],
            inputs.stores[state.reference].duration,
            Path(temporary_name, f"labels{suffix}"),
        )
        files = inputs.label_files or [source]
        directory = OutputDirectory(output_directory, inputs.paths, files, has_clicks=False)
        directory.previous_digests |= saved_digests
        if saved_digests and directory.manifest:
            file_id = directory.get_label_file_id(files[0].path)
            directory.manifest = replace(directory.manifest, label_file_id=file_id)
        validate_writable(directory, "Move it away and save again; the corrections are kept.")
        TransferWriter(directory).write_transfer(_build_transfer(state, inputs, source))

    # Without their digests, the label files count as edited, so `align` never replaces them.
    manifest = read_manifest(output_directory)
    assert manifest is not None
    digests = {name: manifest.written.pop(name) for name in manifest.omitted}
    manifest.write_file(output_directory)
    return digests


def validate_writable(directory: OutputDirectory, advice: str) -> None:
    """Validate `directory`, with `advice` in place of the hints about the options of `align`."""
    try:
        directory.validate_writable(overwrite=False)
    except InputError as error:
        problem = re.split(r" (?:To keep it|Otherwise choose|Choose another)", str(error))[0]
        raise InputError(f"{problem} {advice}") from None


def _build_transfer(state: State, inputs: AlignedInputs, source: Labels) -> Transfer:
    event_ids = np.array([key for key, _ in state.list_events()])
    positions = np.array([state.events[key].position for key in event_ids])
    file_events = [event for event in source.events if not np.isnan(event.seconds)]
    if not source.score:
        file_events.sort(key=lambda event: event.seconds)
    file_seconds = np.array([event.seconds for event in file_events])
    file_ids = event_ids[find_nearest_indices(positions, file_seconds)]
    rows_by_id: dict[int, list[int]] = {}
    for row, event_id in enumerate(file_ids.tolist()):
        rows_by_id.setdefault(event_id, []).append(row)

    alignment = build_alignment(state, inputs)
    seconds = np.full((len(file_events), len(inputs.paths)), np.nan)
    is_user_specified, occurrences, warps = np.zeros(seconds.shape, bool), {}, {}
    for index, store in enumerate(inputs.stores):
        table = np.array(
            [
                (row, label.seconds, state.find_passage(label), label.is_anchor)
                for _, label in state.list_labels(index)
                for row in rows_by_id[label.event]
            ]
        )
        if not len(table):
            continue
        rows, times, passages = table[:, 0].astype(int), table[:, 1], table[:, 2].astype(int)
        confidence = compute_label_confidence(
            alignment, state.reference, index, file_seconds[rows], times
        )
        salience = np.full(len(rows), np.nan)
        occurrences[index] = Occurrences(rows, times, passages, salience, confidence)
        primary = select_primary_rows(rows)
        seconds[rows[primary], index] = times[primary]
        is_user_specified[rows[primary], index] = table[primary, 3]
        if index != state.reference:
            shape = len(state.passages[index]), len(file_events)
            label_seconds = _tabulate_labels(shape, passages, rows, times)
            warps[index] = _build_warp(
                state.passages[index], file_seconds, label_seconds, store.duration
            )
    return Transfer(
        alignment=alignment,
        source=state.reference,
        events=file_events,
        seconds=seconds,
        occurrences=occurrences,
        is_user_specified=is_user_specified,
        files={state.reference: source},
        warps=warps,
    )


def _tabulate_labels(
    shape: tuple[int, int], passages: np.ndarray, rows: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """Return `seconds` by passage and file row. A further table follows where a cell is taken."""
    tables: list[np.ndarray] = []
    pending = np.arange(len(rows))
    while len(pending):
        cells = np.ravel_multi_index((passages[pending], rows[pending]), shape)
        cells, indices = np.unique(cells, return_index=True)
        tables.append(np.full(shape, np.nan))
        tables[-1].flat[cells] = seconds[pending[indices]]
        pending = np.delete(pending, indices)
    return np.vstack(tables)


def _build_warp(
    passages: list[np.ndarray], file_seconds: np.ndarray, label_seconds: np.ndarray, duration: float
) -> Warp:
    """Return the mapping through `passages`, which takes `file_seconds` to `label_seconds`."""
    order, passage_count = np.argsort(file_seconds), len(passages)
    passages = passages * (len(label_seconds) // passage_count)

    def look_up_labels(seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nearest = order[find_nearest_indices(file_seconds[order], seconds)]
        return np.abs(file_seconds[nearest] - seconds) < 1e-6, label_seconds[:, nearest]

    def map_through_passages(seconds: np.ndarray) -> np.ndarray:
        clipped = (seconds.clip(rows[0, POSITION], rows[-1, POSITION]) for rows in passages)
        return np.array(list(map(map_to_seconds, passages, clipped, strict=True)))

    def map_starts(seconds: np.ndarray) -> np.ndarray:
        is_event, times = look_up_labels(seconds)
        is_matched = np.array([is_in_passage(rows, POSITION, seconds) for rows in passages])
        is_matched[passage_count:] = False
        return np.where(
            is_event, times, np.where(is_matched, map_through_passages(seconds), np.nan)
        )

    def map_ends(seconds: np.ndarray) -> np.ndarray:
        is_event, times = look_up_labels(seconds)
        return np.where(is_event & np.isfinite(times), times, map_through_passages(seconds))

    return Warp(map_starts, map_ends, duration)
