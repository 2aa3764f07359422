"""Alignment of each recording with one score. An unusable recording does not stop the others."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from alignbench.aligning.file_alignment import PER_RECORDING_FINDINGS
from alignbench.aligning.merging import star
from alignbench.aligning.score_invocation import call_score_aligner
from alignbench.aligning.scores.common_unfolding import merge_unfoldings, move_to_common_axis
from alignbench.aligning.scores.inserted_passages import mask_inserted_passages
from alignbench.aligning.scores.midi_performance import align_midi_performance
from alignbench.aligning.scores.result import ScoreFileAlignment
from alignbench.aligning.scores.unplayed_passes import remove_unplayed_passes
from alignbench.core.alignment import Alignment
from alignbench.core.errors import InputError, NoMatch
from alignbench.core.notation import Notation
from alignbench.core.score_alignment import ScoreAlignment
from alignbench.core.segmented_alignment import Axis, list_further_segments
from alignbench.io.audio.file_audio import FileAudio
from alignbench.io.file_score import FileScore
from alignbench.io.notation.reader import MIDI_SUFFIXES
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.recording import Recording
from alignbench.plugin_api.registry import Registry
from alignbench.plugin_api.score_input import ScoreInput


class _Input(NamedTuple):
    column: int
    duration: float


def align_with_score(
    sources: Sequence[FileAudio],
    score_index: int,
    config: EntrantConfig,
    registry: Registry,
    anchors: np.ndarray | None,
) -> ScoreFileAlignment:
    """Align each other of `sources`, audio or MIDI, with the score file at `score_index`.

    Raises:
        InputError: The score or an argument is invalid, or no recording is readable.
        NoMatch: No recording is a performance of the score.
    """
    entrant, paths = config.entrant, [source.path for source in sources]
    if entrant.kind not in registry.kinds["score"].accepts:
        raise InputError(f"{entrant.name} cannot align a score; its kind is {entrant.kind}.")
    if anchors is not None and not entrant.takes_anchors:
        raise InputError(f"{entrant.name} takes no anchors in a score.")
    score_source = FileScore(paths[score_index])
    durations = np.full(len(paths), np.nan)
    try:
        durations[score_index] = _compute_length(score_source.notation)
    except OSError as error:
        raise InputError(f"{error.strerror}.", path=paths[score_index]) from None
    performances: dict[int, ScoreAlignment] = {}
    errors: dict[int, InputError | NoMatch] = {}
    for index, source in enumerate(sources):
        if index != score_index:
            rows = None if anchors is None else anchors[:, [score_index, index]]
            rows = None if rows is None or np.isnan(rows).any(axis=1).all() else rows
            score = ScoreInput(score_source, ComputationCache.create_in_memory(registry))
            try:
                performances[index], durations[index] = _align_file(config, score, source, rows)
            except (InputError, NoMatch) as error:
                errors[index] = error
            except OSError as error:
                errors[index] = InputError(f"{error.strerror}.", path=paths[index])
    problems = {
        index: str(error) if str(paths[index]) in str(error) else f"{paths[index]}: {error}"
        for index, error in errors.items()
    }
    if not performances:
        has_mismatch = any(isinstance(error, NoMatch) for error in errors.values())
        raise (NoMatch if has_mismatch else InputError)("\n".join(problems.values()))

    notation, bar_indices = merge_unfoldings([item.notation for item in performances.values()])
    durations[score_index] = _compute_length(notation)
    maps = {
        index: move_to_common_axis(performance, notation, indices)
        for (index, performance), indices in zip(performances.items(), bar_indices, strict=True)
    }
    axes = [Axis()] * len(paths)
    axes[score_index] = Axis(notation.axis, "score")
    merged = Alignment(*_merge_maps(maps, score_index, durations))
    further_passes = [
        expanded
        for index, performance in performances.items()
        if notation.written is None  # otherwise each pass has its own range on the score's axis
        for segment in list_further_segments(performance.alignment)
        for expanded in _expand_pass(segment, maps, score_index, index, len(paths))
    ]
    return ScoreFileAlignment(
        merged.seconds,
        merged.confidence,
        _collect_findings(performances, notation, score_index, len(paths)),
        segments=[merged, *further_passes],
        axes=axes,
        anchors=anchors,
        paths=paths,
        durations=durations,
        problems=problems,
        aligner=config.label,
        score_index=score_index,
        notation=notation,
        performances=performances,
    )


def _align_file(
    config: EntrantConfig, score: ScoreInput, source: FileAudio, anchors: np.ndarray | None
) -> tuple[ScoreAlignment, float]:
    """Return the alignment and the duration in seconds of the audio or MIDI file of `source`."""
    if Path(source.path).suffix.lower() in MIDI_SUFFIXES:
        performance = ScoreInput(FileScore(source.path), score.computation_cache)
        result = align_midi_performance(config, score, performance, anchors)
        duration = _compute_length(performance.notation)
    else:
        recording = Recording(source, score.computation_cache)
        arguments = {} if anchors is None else {"anchors": anchors}
        result = call_score_aligner(config, score, recording, **arguments)
        result, duration = mask_inserted_passages(result, recording), recording.duration
    if np.isnan(result.onset_seconds).all() or np.isnan(result.alignment.seconds).any(axis=1).all():
        raise NoMatch("The recording is not a performance of the score.")
    return remove_unplayed_passes(result), duration


def _compute_length(notation: Notation) -> float:
    """Return the end of the last note on the axis of `notation`."""
    unit = "quarter" if notation.axis == "quarters" else "sec"
    return float(np.nanmax(notation.notes[f"onset_{unit}"] + notation.notes[f"duration_{unit}"]))


def _merge_maps(
    maps: Mapping[int, Alignment], score_index: int, durations: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Join `maps` on the score, and return the times of all inputs and the confidence."""
    columns = [score_index, *maps]
    inputs = [_Input(column, durations[column]) for column in columns]
    merged = star(inputs, lambda _, recording: maps[recording.column], reference=0)
    is_matched = np.isfinite(merged.seconds[:, 1:]).any(axis=1)
    rows = slice(np.flatnonzero(is_matched)[-1] + 1)
    times = np.full((len(merged.seconds), len(durations)), np.nan)
    times[:, columns] = merged.seconds
    return times[rows], None if merged.confidence is None else (merged.confidence * is_matched)[
        rows
    ]


def _expand_pass(
    segment: Alignment, maps: Mapping[int, Alignment], score_index: int, index: int, count: int
) -> Iterator[Alignment]:
    """Pair `segment`, a further pass of input `index`, with each other input of all `count`.

    Each pair has its own segment, so that two other inputs are not matched a second time.
    """
    positions, seconds = segment.seconds.T
    columns = {other: item.transfer(positions) for other, item in maps.items() if other != index}
    for other, other_seconds in ({score_index: positions} | columns).items():
        times = np.full((len(seconds), count), np.nan)
        times[:, other], times[:, index] = other_seconds, seconds
        if np.isfinite(other_seconds + seconds).any():
            yield Alignment(times, segment.confidence)


def _collect_findings(
    performances: Mapping[int, ScoreAlignment], notation: Notation, score_index: int, count: int
) -> dict[str, Any]:
    """Return the findings with a value per input, and the bars on the score's axis."""
    findings: dict[str, Any] = {}
    for name in PER_RECORDING_FINDINGS:
        values = {index: item.findings.get(name) for index, item in performances.items()}
        values = {index: value for index, value in values.items() if np.isscalar(value)}
        findings[name] = [(values | {score_index: 0}).get(index) for index in range(count)]
    onsets = notation.bars["onset_quarter" if notation.axis == "quarters" else "onset_sec"]
    findings["bars"] = {"number": notation.bars["number"].tolist(), "position": onsets.tolist()}
    return findings
