"""The onset deviations of one performance, from its audio, its score and optional bar labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from alignbench.core.audio_source import ArrayAudio
from alignbench.core.corpus import Score
from alignbench.core.errors import InputError, NoMatch
from alignbench.core.path_types import StrPath
from alignbench.core.score_alignment import ScoreAlignment
from alignbench.deviations.bar_labels import (
    are_near_bar_lines,
    assign_by_count,
    assign_by_time,
    count_downbeats,
    is_miscounted,
    read_bar_labels,
)
from alignbench.deviations.from_alignment import align_notation, group_events, interpolate_seconds
from alignbench.deviations.from_audio import Imputation, played_seconds
from alignbench.deviations.measurement import Deviations
from alignbench.deviations.sequences import compute_notated_seconds
from alignbench.io.audio.file_audio import FileAudio
from alignbench.io.labels import Event, LabelOptions
from alignbench.io.score_file import ScoreFile, build_score_file, read_score
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.entrant_parsing import parse_entrant_configs
from alignbench.plugin_api.recording import Recording
from alignbench.plugin_api.registry import Registry

_MIN_CONFIDENCE_TO_REJECT = 0.7
"""The median confidence from which an alignment can reject labels that fit by their number."""


def measure_deviations(
    recording: StrPath,
    score: StrPath,
    bars: StrPath | None = None,
    *,
    detector: str | None = None,
    impute: Imputation | None = None,
    repeats: bool = True,
    registry: Registry | None = None,
    time_columns: str | None = None,
    time_unit: str | None = None,
    tier: str | None = None,
) -> Deviations:
    """Find each score event in the audio and return its deviation from a constant tempo.

    Args:
        recording: An audio file.
        score: A MusicXML file, or a MIDI file on the beat grid.
        bars: A label file of downbeats or beats, which anchor the alignment and define the tempo.
        detector: A `score` or `onsets` entrant, in the syntax of `alignbench run -a`. The default
            is that of kind `score`, or that of kind `onsets` if `impute` is set.
        impute: For an `onsets` entrant, as in `played_seconds`; by default `neighbours`.
        repeats: Whether the performer may take the repeats and jumps of `score`.
        time_columns, time_unit, tier: The options for reading `bars`.

    Raises:
        InputError: A file is invalid, or `bars` does not fit the score or the recording.
        NoMatch: The recording is not a performance of `score`.
    """
    registry = registry or Registry.installed()
    detector, config = select_entrant(detector, impute, registry)
    is_aligner = config.entrant.kind == "score"
    options = LabelOptions(time_columns=time_columns, time_unit=time_unit, tier=tier)
    labels = [] if bars is None else read_bar_labels(Path(bars), options)
    score_file = read_score(score, repeats=repeats)
    if not repeats:
        score_file = replace(score_file, notation=replace(score_file.notation, written=None))
    audio = _load_recording(Path(recording), registry)
    _validate_label_range(labels, bars, audio.duration, Path(recording))

    try:
        aligner = config if is_aligner else select_entrant(None, None, registry)[1]
        score_file, labelled_seconds, aligned_seconds = _locate_bars(
            aligner, score_file, audio, labels, bars
        )
        if labels and is_aligner:
            aligned_seconds = _align_with_anchors(config, score_file, audio, labelled_seconds)
        passages = _split_passages(score_file, labelled_seconds, aligned_seconds)
    except NoMatch as error:
        raise NoMatch(f"{Path(recording)} does not match {Path(score)}: {error}") from None

    columns = []
    for rows, bar_seconds in passages:
        events = _select_events(score_file.score, rows)
        if is_aligner and aligned_seconds is not None:
            beats, seconds = events.event_beats, aligned_seconds[rows]
            played = interpolate_seconds(beats, beats, seconds), np.isnan(seconds)
        else:
            played = played_seconds(audio, events, bar_seconds, detector, impute or "neighbours")
        notated = compute_notated_seconds(events.event_beats, events.bar_beats, bar_seconds)
        columns.append((rows, notated, *played))
    rows, notated, seconds, imputed = map(np.concatenate, zip(*columns, strict=True))
    return Deviations(
        score=_select_events(score_file.score, rows),
        bar_numbers=score_file.bar_numbers,
        written_indices=score_file.written_indices,
        labelled_bar_seconds=labelled_seconds,
        notated_seconds=notated,
        played_seconds=seconds,
        imputed=imputed,
    )


def select_entrant(
    detector: str | None, impute: Imputation | None, registry: Registry
) -> tuple[str, EntrantConfig]:
    """Return the argument and configuration of the entrant that `measure_deviations` uses."""
    detector = detector or registry.kinds["onsets" if impute else "score"].default_entrant
    configs = parse_entrant_configs(detector, registry)
    if len(configs) != 1 or configs[0].entrant.kind not in ("score", "onsets"):
        raise InputError(f"{detector!r} must be a single score aligner or onset detector.")
    if configs[0].entrant.kind == "score" and impute not in (None, "neighbours"):
        raise InputError(f"impute={impute!r} needs an onset detector; {detector} is an aligner.")
    return detector, configs[0]


def _load_recording(path: Path, registry: Registry) -> Recording:
    sound = FileAudio(path).read()
    if not sound.samples.any():
        raise InputError("the recording is silent.", path=path)
    return Recording(ArrayAudio(sound), ComputationCache.create_in_memory(registry))


def _validate_label_range(
    labels: list[Event], path: StrPath | None, duration: float, recording: Path
) -> None:
    """Reject a label past the end of the audio, except the last, which may be a final bar line."""
    if label := next((label for label in labels[:-1] if label.seconds > duration), None):
        raise InputError(
            f"{label.seconds:g} s is past the end of {recording}, which lasts {duration:.1f} s. "
            "Bar times must be in seconds.",
            path=path and Path(path),
            location=label.location,
        )


def _get_chord_seconds(result: ScoreAlignment) -> np.ndarray:
    events = group_events(result)
    return events.seconds[~events.is_grace]


def _locate_bars(
    aligner: EntrantConfig,
    score_file: ScoreFile,
    audio: Recording,
    labels: list[Event],
    path: StrPath | None,
) -> tuple[ScoreFile, np.ndarray, np.ndarray | None]:
    """Return the score as played, each bar line's label time, and each event's aligned time.

    Labels that fit the default unfolding by their number take precedence over the alignment,
    whose times are then None, unless it shows that they mark other bar lines or another recording.
    """
    label_seconds = np.array([label.seconds for label in labels])
    counted_seconds = assign_by_count(label_seconds, score_file) if labels else None
    try:
        result = align_notation(aligner, score_file.notation, audio)
    except NoMatch:
        if counted_seconds is None:
            raise
        return score_file, counted_seconds, None
    played_file, seconds = build_score_file(result.notation), _get_chord_seconds(result)
    bar_beats = played_file.score.bar_beats
    if path is None:
        return played_file, np.full(len(bar_beats), np.nan), seconds
    aligned_bar_seconds = interpolate_seconds(bar_beats, played_file.score.event_beats, seconds)
    bar_seconds = assign_by_time(label_seconds, aligned_bar_seconds, bar_beats)
    if counted_seconds is not None:
        if bar_seconds is None:
            is_refuted = _is_confident(result) and not are_near_bar_lines(
                label_seconds, aligned_bar_seconds
            )
        else:
            is_refuted = is_miscounted(
                label_seconds,
                counted_seconds,
                score_file.score.bar_beats,
                bar_seconds,
                has_same_bars=np.array_equal(
                    score_file.written_indices, played_file.written_indices
                ),
            )
        if not is_refuted:
            return score_file, counted_seconds, None
    if bar_seconds is None:
        raise InputError(
            f"{len(labels)} bar times, but the score has {count_downbeats(played_file)} "
            "downbeats, and the times are not on the bar lines of the recording. Mark every "
            "downbeat once, or give no bar file."
            if counted_seconds is None
            else "the times are not on the bar lines of the recording. Give the bar file that "
            "was made for it, or none.",
            path=Path(path),
        )
    return played_file, bar_seconds, seconds


def _is_confident(result: ScoreAlignment) -> bool:
    if result.confidence is None:
        return False
    return bool(np.median(result.confidence) >= _MIN_CONFIDENCE_TO_REJECT)


def _align_with_anchors(
    aligner: EntrantConfig, score_file: ScoreFile, audio: Recording, bar_seconds: np.ndarray
) -> np.ndarray:
    """Return the time of each event in the unfolding of `score_file`, which the anchors fix."""
    anchors = np.column_stack([score_file.start_quarter + score_file.score.bar_beats, bar_seconds])
    notation = replace(score_file.notation, written=None)
    return _get_chord_seconds(
        align_notation(aligner, notation, audio, anchors[bar_seconds <= audio.duration])
    )


def _split_passages(
    score_file: ScoreFile, labelled_seconds: np.ndarray, aligned_seconds: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the event indices and bar-line times of each passage that is played without a cut.

    A cut is two or more unplayed events that include a whole bar. A passage needs two timed bar
    lines.
    """
    beats, bar_beats = score_file.score.event_beats, score_file.score.bar_beats
    if aligned_seconds is None:
        return [(np.arange(len(beats)), labelled_seconds)]
    bar_indices = np.searchsorted(bar_beats, beats, side="right") - 1
    played_rows = np.flatnonzero(np.isfinite(aligned_seconds))
    skipped_counts = np.cumsum(~np.isin(bar_indices, bar_indices[played_rows]))[played_rows]
    follows_cut = (np.diff(skipped_counts, prepend=0) > 0) & (np.diff(played_rows, prepend=0) > 2)
    cut_counts = np.cumsum(follows_cut)
    passages = []
    for cut_count in np.unique(cut_counts):
        first_row, last_row = played_rows[cut_counts == cut_count][[0, -1]]
        rows = np.arange(first_row, last_row + 1)
        bar_seconds = interpolate_seconds(bar_beats, beats[rows], aligned_seconds[rows])
        if score_file.has_pickup:
            bar_seconds[0] = np.nan
        lines = slice(bar_indices[first_row], bar_indices[last_row] + 2)
        is_labelled = np.isfinite(labelled_seconds[lines])
        bar_seconds[lines][is_labelled] = labelled_seconds[lines][is_labelled]
        if np.isfinite(bar_seconds).sum() >= 2:
            passages.append((rows, bar_seconds))
    if not passages:
        raise NoMatch("no played passage spans two bar lines.")
    return passages


def _select_events(score: Score, rows: np.ndarray) -> Score:
    fields = "event_beats", "duration_beats", "pitch"
    return replace(score, **{field: getattr(score, field)[rows] for field in fields})
