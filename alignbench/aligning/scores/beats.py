"""The beats of a score, labelled with printed bar numbers."""

from typing import NamedTuple

import numpy as np

from alignbench.core.notation import Notation

_TOLERANCE_BEATS = 1e-3
_GRID_STEPS_PER_QUARTER, _GRID_TOLERANCE_QUARTERS = 24, 0.005  # met by 24% of random onsets
_MIN_QUANTISED_FRACTION = 0.7


class Beat(NamedTuple):
    written_index: int
    """The index of the bar before repeats are unfolded."""
    number: int
    """From 1 in a complete bar. An upbeat has the last numbers of its bar."""
    bar_number: str
    position: float
    """On the score's axis."""
    played_beats: float
    """The beats from the start, with repeats unfolded."""
    written_beats: float
    """The beats from the start, with each bar counted once."""


def has_metrical_grid(notation: Notation) -> bool:
    """Return whether the bars fit the notes; a recorded MIDI performance has arbitrary bars."""
    if notation.axis == "quarters" or not len(notation.bars):
        return bool(len(notation.bars))
    steps = np.unique(notation.notes["onset_quarter"]) * _GRID_STEPS_PER_QUARTER
    distances = np.abs(steps - steps.round()) / _GRID_STEPS_PER_QUARTER
    return bool(np.mean(distances < _GRID_TOLERANCE_QUARTERS) >= _MIN_QUANTISED_FRACTION)


def list_beats(notation: Notation) -> list[Beat]:
    """Return the beats in playing order. In a compound metre, such as 6/8, a beat is dotted."""
    bars = notation.bars if notation.written is None else notation.written.bars
    group_sizes = np.where((bars["ts_beats"] > 3) & (bars["ts_beats"] % 3 == 0), 3, 1)
    beat_quarters = 4 * group_sizes / bars["ts_beat_type"]
    lengths = bars["duration_quarter"] / beat_quarters
    written_starts = np.cumsum(lengths) - lengths
    is_start = np.ones(len(bars), bool)
    is_start[list(notation.written.continuation_bars if notation.written else ())] = False
    start_rows, printed_indices = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    skipped_beats = _compute_skipped_beats(
        np.bincount(printed_indices, lengths), (bars["ts_beats"] / group_sizes)[start_rows]
    )[printed_indices] + (written_starts - written_starts[start_rows][printed_indices])
    beats, played_start = [], 0.0
    for index, bar_number, onset in notation.bars[
        ["written_index", "number", "onset_quarter"]
    ].tolist():
        first, stop = np.ceil(skipped_beats[index] + [0, lengths[index]] - _TOLERANCE_BEATS)
        for count in range(int(first), int(stop)):
            offset = max(count - skipped_beats[index], 0)
            position = onset + offset * beat_quarters[index]
            totals = (
                round(float(start + offset), 6) for start in (played_start, written_starts[index])
            )
            beats.append(Beat(index, count + 1, bar_number, position, *totals))
        played_start += lengths[index]
    if notation.axis == "seconds":
        knot_quarters, knot_seconds = (
            np.sort(np.r_[notation.notes[name], notation.bars[name]])
            for name in ("onset_quarter", "onset_sec")
        )
        quarters = [beat.position for beat in beats]
        seconds = np.interp(quarters, knot_quarters, knot_seconds, right=np.inf)
        beats = [beat._replace(position=time) for beat, time in zip(beats, seconds, strict=True)]
    return beats


def _compute_skipped_beats(lengths: np.ndarray, full_lengths: np.ndarray) -> np.ndarray:
    """Return the beats missing before each bar that is a pickup or a divided bar's second part."""
    deficits = full_lengths - lengths
    skipped_beats = np.zeros(len(lengths))
    for index in np.flatnonzero(deficits > _TOLERANCE_BEATS):
        if index == 0 or (
            not skipped_beats[index - 1]
            and abs(lengths[index - 1] - deficits[index]) < _TOLERANCE_BEATS
        ):
            skipped_beats[index] = deficits[index]
    return skipped_beats
