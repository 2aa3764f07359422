"""A MIDI file as the performance of a score."""

from dataclasses import replace

import numpy as np

from alignbench.aligning.score_invocation import call_score_aligner
from alignbench.aligning.scores.inserted_passages import mask_inserted_passages
from alignbench.core.alignment import Alignment
from alignbench.core.onset_matching import match_onsets
from alignbench.core.score_alignment import ScoreAlignment
from alignbench.core.segmented_alignment import SegmentedAlignment, list_further_segments
from alignbench.core.unfoldings import get_positions
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.score_input import ScoreInput

_MAX_NOTE_DISTANCE_SECONDS = 0.15


def align_midi_performance(
    config: EntrantConfig, score: ScoreInput, performance: ScoreInput, anchors: np.ndarray | None
) -> ScoreAlignment:
    """Align `score` with `performance`, rendered so that any entrant accepts it.

    Each score note then gets the exact onset of its own MIDI note of that pitch, or else NaN.
    """
    rendered = performance.render("soundfont")
    offset = np.array([0, rendered.offset_seconds])
    arguments = {} if anchors is None else {"anchors": anchors + offset}
    result = call_score_aligner(config, score, rendered.recording, **arguments)
    result = mask_inserted_passages(result, rendered.recording)
    pitches = result.notation.notes["pitch"] + round(
        result.findings.get("key_shift_semitones") or 0
    )
    estimates = result.onset_seconds - offset[1]
    onset_seconds, positions = np.full(len(estimates), np.nan), get_positions(result.notation)
    grace_numbers = np.cumsum(result.notation.notes["is_grace"]) * result.notation.notes["is_grace"]
    for pitch in np.unique(pitches):
        rows = np.flatnonzero((pitches == pitch) & np.isfinite(estimates))
        keys = np.column_stack([positions[rows], grace_numbers[rows]])  # a unison is one stroke
        _, first_rows, stroke_indices = np.unique(
            keys, axis=0, return_index=True, return_inverse=True
        )
        candidates = performance.onsets[performance.notes["pitch"] == pitch]
        matches = match_onsets(
            estimates[rows[first_rows]], candidates, 2 * _MAX_NOTE_DISTANCE_SECONDS
        )
        onset_seconds[rows] = matches[stroke_indices]
    times = result.alignment.seconds - offset
    residuals = onset_seconds - (result.alignment.transfer(positions) - offset[1])
    is_used = np.isfinite(residuals) & ~result.notation.notes["is_grace"]
    if is_used.any() and anchors is None:  # move the map to each chord's mean onset
        chords, chord_indices = np.unique(positions[is_used], return_inverse=True)
        means = np.bincount(chord_indices, residuals[is_used]) / np.bincount(chord_indices)
        times[:, 1] += np.nan_to_num(np.interp(times[:, 0], chords, means))
    segments = [monotonic := _mask_lead_in(times, result.alignment.confidence)] + [
        _mask_lead_in(segment.seconds - offset, segment.confidence)
        for segment in list_further_segments(result.alignment)
    ]
    return replace(
        result,
        onset_seconds=onset_seconds,
        alignment=SegmentedAlignment(monotonic.seconds, monotonic.confidence, segments=segments),
        findings={**result.findings, "tuning_cents": 0.0},
    )


def _mask_lead_in(times: np.ndarray, confidence: np.ndarray | None) -> Alignment:
    """Return `times` with non-decreasing seconds, which are NaN before the performance's time 0."""
    seconds = np.maximum(times[:, 1], np.fmax.accumulate(np.fmax(times[:, 1], 0)))
    seconds[: np.flatnonzero(seconds == 0).max(initial=0)] = np.nan
    return Alignment(np.column_stack([times[:, 0], seconds]), confidence)
