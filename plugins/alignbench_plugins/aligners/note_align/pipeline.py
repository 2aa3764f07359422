"""The pipeline of `note-align`: from a score and activations to the onset of each note."""

import numpy as np
from scipy.optimize import isotonic_regression

from alignbench import Alignment, InputError, NoMatch, Notation, ScoreAlignment
from alignbench_plugins.aligners.anchors import insert_anchor_rows
from alignbench_plugins.aligners.note_align.activations import (
    compute_score_activations,
    select_midi_onsets,
)
from alignbench_plugins.aligners.note_align.evidence import compute_onset_evidence
from alignbench_plugins.aligners.note_align.note_timing import time_notes
from alignbench_plugins.aligners.note_align.partial_features import Waveform
from alignbench_plugins.aligners.note_align.score_states import ScoreStates, get_note_spans
from alignbench_plugins.aligners.note_align.state_timing import time_states
from alignbench_plugins.aligners.note_align.structure import match_structure
from alignbench_plugins.notes.spectrum import HOP_SECONDS, PITCHES


def align_activations(
    notation: Notation,
    activations: np.ndarray,
    *,
    anchors: np.ndarray | None = None,
    waveform: Waveform | None = None,
) -> ScoreAlignment:
    """Align `notation` with a performance's uint8 `activations`, shape `(frames, 2, pitches)`.

    `anchors` has rows of (position, seconds). Their positions lie on the axis of `notation`, so
    its unfolding is then kept. `waveform`, the performance's audio, refines the notes.

    Raises:
        InputError: `activations` or `anchors` is invalid, or the inputs are too long.
        NoMatch: The performance has no notes, or is of another piece.
    """
    if activations.shape[1:] != (2, len(PITCHES)) or activations.dtype != np.uint8:
        raise InputError(
            f"activations must be uint8 with shape (frames, 2, {len(PITCHES)}); got "
            f"{activations.dtype} with shape {activations.shape}."
        )
    return _align_notes(notation, activations, anchors, waveform)


def align_midi(
    notation: Notation, performance: Notation, *, anchors: np.ndarray | None = None
) -> ScoreAlignment:
    """Like `align_activations`, for a MIDI `performance`. Onsets are those of its own notes."""
    return _align_notes(
        notation, compute_score_activations(performance).values, anchors, performance
    )


def _align_notes(
    notation: Notation,
    activations: np.ndarray,
    anchors: np.ndarray | None,
    performance: Notation | Waveform | None,
) -> ScoreAlignment:
    anchors = _validate_anchors(anchors, notation, len(activations) * HOP_SECONDS)
    frame_anchors = anchors / (1, HOP_SECONDS)
    evidence = compute_onset_evidence(activations)
    structure = match_structure(notation, activations, evidence, frame_anchors)
    timing = time_states(structure, activations, evidence, frame_anchors)
    waveform = performance if isinstance(performance, Waveform) else None
    onset_frames, confidence = time_notes(timing, activations, evidence, waveform)
    onset_seconds = onset_frames * HOP_SECONDS
    if isinstance(performance, Notation):
        exact_seconds = select_midi_onsets(
            performance, timing.note_pitches, timing.states.note_states, onset_seconds
        )
        is_rejected = np.isnan(exact_seconds) & ~np.isnan(onset_seconds)
        onset_seconds, confidence = exact_seconds, np.where(is_rejected, 1 - confidence, confidence)
    if np.isnan(onset_seconds).all():
        raise NoMatch("The recording has none of the score's notes.")
    note_segments = timing.segment_indices[timing.states.note_states]
    return ScoreAlignment(
        notation=structure.notation,
        onset_seconds=onset_seconds,
        confidence=confidence,
        alignment=_build_map(
            structure.notation, timing.states, onset_seconds, confidence, note_segments, anchors
        ),
        findings={"key_shift_semitones": structure.semitones},
    )


def _validate_anchors(
    anchors: np.ndarray | None, notation: Notation, duration_seconds: float
) -> np.ndarray:
    """Return the rows of `anchors` that have no NaN, sorted by position."""
    rows = np.empty((0, 2)) if anchors is None else np.array(anchors, dtype=float)
    if rows.ndim != 2 or rows.shape[1] != 2 or np.isinf(rows).any():
        raise InputError(
            f"anchors must be finite rows of (position, seconds); got shape {rows.shape}."
        )
    rows = np.unique(rows[~np.isnan(rows).any(axis=1)], axis=0)
    for seconds in rows[(rows[:, 1] < 0) | (rows[:, 1] > duration_seconds), 1]:
        raise InputError(
            f"The anchor at {seconds:g} s lies outside the recording, which lasts "
            f"{duration_seconds:.1f} s."
        )
    starts, ends = get_note_spans(notation)
    bar_ends = notation.bars["onset_quarter"] + notation.bars["duration_quarter"]
    lower, upper = min(starts.min(), 0), np.r_[ends, bar_ends].max()
    for position in rows[(rows[:, 0] < lower - 1) | (rows[:, 0] > upper + 1), 0]:
        raise InputError(
            f"The anchor at position {position:g} lies outside the score, which runs from "
            f"{lower:g} to {upper:g}."
        )
    for index in np.flatnonzero((np.diff(rows, axis=0) <= 0).any(axis=1)):
        (first, first_seconds), (second, second_seconds) = rows[index : index + 2]
        raise InputError(
            f"Anchors must increase in both columns; positions {first:g} and {second:g} are at "
            f"{first_seconds:g} s and {second_seconds:g} s."
        )
    return rows


def _build_map(
    notation: Notation,
    states: ScoreStates,
    onset_seconds: np.ndarray,
    note_confidence: np.ndarray,
    note_segments: np.ndarray,
    anchors: np.ndarray,
) -> Alignment:
    """Return the map through `anchors` and each chord's mean onset, with a NaN row in each cut."""
    is_used = np.isfinite(onset_seconds)
    chords = states.chords[states.note_states][is_used]
    _, first_rows, groups = np.unique(chords, return_index=True, return_inverse=True)
    weights = np.where(notation.notes["is_grace"][is_used], 1e-9, 1)
    seconds, confidence = (
        np.bincount(groups, weights * values[is_used]) / np.bincount(groups, weights)
        for values in (onset_seconds, note_confidence)
    )
    positions = get_note_spans(notation)[0][is_used][first_rows]
    rows = np.column_stack([positions, isotonic_regression(seconds).x])
    cuts = np.flatnonzero(np.diff(note_segments[is_used][first_rows])) + 1
    gaps = np.column_stack([(rows[cuts - 1, 0] + rows[cuts, 0]) / 2, np.full(len(cuts), np.nan)])
    rows, confidence = np.insert(rows, cuts, gaps, axis=0), np.insert(confidence, cuts, 0)
    # `insert_anchor_rows` needs non-negative values, and the position of an upbeat can be negative.
    origin = np.array([np.floor(anchors[:, 0].min(initial=min(positions[0], 0))), 0])
    rows, confidence = insert_anchor_rows(rows - origin, confidence.clip(0, 1), anchors - origin)
    return Alignment(rows + origin, confidence)
