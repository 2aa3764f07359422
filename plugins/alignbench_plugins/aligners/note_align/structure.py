"""The key, the unfolding and the played segments of a score in a performance."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alignbench import InputError, NoMatch, Notation
from alignbench_plugins.aligners.note_align.coarse_match import (
    COARSE_FRAMES,
    build_state_graph,
    compute_coarse_frames,
    estimate_key,
    find_segments,
)
from alignbench_plugins.aligners.note_align.playing_order import (
    build_repeat_graph,
    select_monotonic_segments,
    unfold_segments,
)
from alignbench_plugins.aligners.note_align.score_states import build_score_states, get_note_spans
from alignbench_plugins.notes.spectrum import HOP_SECONDS

MAX_CELLS = 20_000_000_000
"""The limit on the number of score states times the number of coarse frames."""
_MIN_MUSIC_FRAMES = 2.0
_LONG_INTERVAL_RATIO = 1.5
_TEMPO_ROWS = 40
_MAX_MISSING_FRACTION = 0.5
_MAX_GAP_FRAMES = 400


class Structure(NamedTuple):
    notation: Notation
    """The score as it was played."""
    segments: list[np.ndarray]
    """Each has rows of (position, frame), which increase through all segments."""
    semitones: int


def match_structure(
    notation: Notation, activations: np.ndarray, evidence: np.ndarray, anchors: np.ndarray
) -> Structure:
    """Return the structure of a performance. `anchors` has rows of (position, frame).

    Raises:
        InputError: The inputs exceed `MAX_CELLS`.
        NoMatch: The performance has no notes, or is of another piece.
    """
    frames = compute_coarse_frames(activations, evidence)
    if frames.presence.sum() < _MIN_MUSIC_FRAMES:
        raise NoMatch("The recording holds no notes: it is silence or noise.")
    written = None if len(anchors) else notation.written
    searched = notation if written is None else written.unfold(np.arange(len(written.bars)))
    states = build_score_states(
        _remove_short_arpeggios(searched),
        anchors[:, 0] if written is None else searched.bars["onset_quarter"],
    )
    state_count, frame_count = len(states.positions), len(frames.presence)
    if state_count * frame_count > MAX_CELLS:
        raise InputError(
            f"A score of {state_count} chords and a recording of "
            f"{frame_count * COARSE_FRAMES * HOP_SECONDS / 60:.0f} minutes are too long to align "
            "at once. Align each movement separately."
        )
    key = estimate_key(frames, states)
    graph = (
        build_state_graph(state_count) if written is None else build_repeat_graph(searched, states)
    )
    anchor_rows = np.minimum(anchors[:, 1] // COARSE_FRAMES, frame_count - 1).astype(int)
    anchor_cells = np.column_stack([states.find_states(anchors[:, 0]), anchor_rows])
    segments = [
        np.column_stack(
            [states.positions[rows[:-1, 0]], (rows[:-1, 1] + 0.5) * COARSE_FRAMES - 0.5]
        )
        for rows in find_segments(frames, states.transpose(key.semitones), graph, key, anchor_cells)
    ]
    if written is None:
        segments = select_monotonic_segments(segments)
    else:
        notation, segments = unfold_segments(searched, segments)
    return Structure(notation, _join_segments(segments), key.semitones)


def _join_segments(segments: list[np.ndarray]) -> list[np.ndarray]:
    """Join segments across short gaps that last about as long as their notes would.

    Such a gap is music that was played but is masked, and not a cut.
    """
    joined = segments[:1]
    for rows in segments[1:]:
        before, after = joined[-1][-_TEMPO_ROWS:], rows[:_TEMPO_ROWS]
        gap_length, gap_frames = after[0] - before[-1]
        # The path is unreliable next to a gap, so the span and the tempo start further out.
        start, stop = len(before) * 3 // 4, len(after) // 4
        span_length, span_frames = after[stop] - before[start]
        length, frames = before[start] - before[0] + after[-1] - after[stop]
        missing_length = span_length - span_frames * length / max(frames, 1)
        if missing_length < _MAX_MISSING_FRACTION * gap_length and gap_frames < _MAX_GAP_FRAMES:
            joined[-1] = np.vstack([joined[-1], rows])
        else:
            joined.append(rows)
    return joined


def _remove_short_arpeggios(notation: Notation) -> Notation:
    """Return `notation` with arpeggio signs only on chords that last unusually long.

    A series of strummed chords has more notes per second than the coarse path can pass through.
    """
    positions, chords = np.unique(get_note_spans(notation)[0], return_inverse=True)
    intervals = np.diff(positions, append=np.inf)
    notes = notation.notes.copy()
    notes["has_arpeggio"] &= intervals[chords] > np.median(intervals) * _LONG_INTERVAL_RATIO
    return replace(notation, notes=notes)
