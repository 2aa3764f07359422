"""The lengths of bars in which a beat has no label.

A *step* leads from one event to the next. A bar that is shorter than the bars around it either
lacks a label or is really short, and the duration of its steps decides.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_NEIGHBOUR_BAR_COUNT = 4  # on each side
_TEMPO_STEP_COUNT = 3  # on each side
_MIN_TEMPO_STEP_COUNT = 2
_MAX_STRETCH = 1.5  # a step that is slower still is a pause or a jump, and shows no length
_MIN_UNIT_STEP_FRACTION = 0.8


def compute_bar_lengths(
    beat: np.ndarray, seconds: np.ndarray, is_bar_start: np.ndarray
) -> np.ndarray:
    """Return the length in beats of each bar, given each event's one-based `beat` and its time."""
    start_rows = np.flatnonzero(is_bar_start)
    lengths = np.floor(np.maximum.reduceat(beat, start_rows))
    steps, last_rows = np.diff(beat), start_rows[1:] - 1
    is_inner = ~is_bar_start[1:] & (steps > 0)
    if len(last_rows) == 0 or not is_inner.any():
        return lengths
    labelled_steps = lengths[:-1] + steps[last_rows]
    measured_steps = _measure_steps(seconds, steps, is_inner, last_rows)
    if np.mean(steps[is_inner] == 1) > _MIN_UNIT_STEP_FRACTION:
        deficits = _count_missing_beats(lengths)[:-1]
        lengths[:-1] += deficits * _spans_deficit(measured_steps, labelled_steps, deficits)
    else:  # the events are notes, so no bar need have one on its last beat
        windows = _list_windows(measured_steps - steps[last_rows], _NEIGHBOUR_BAR_COUNT)
        timed_lengths = _compute_medians(windows, _NEIGHBOUR_BAR_COUNT).round()
        usual_lengths = np.fmax(_find_usual_lengths(lengths)[:-1], timed_lengths)
        deficits = np.fmax(usual_lengths - lengths[:-1], 0)
        lengths[:-1] += deficits * (measured_steps >= labelled_steps + deficits / 2)
    return lengths


def count_beats(seconds: np.ndarray, is_downbeat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of events that are beats, with a few missing, and of bar lines."""
    steps, start_rows = np.ones(len(seconds) - 1), np.flatnonzero(is_downbeat)
    downbeat_steps = np.empty(0, int)  # those that span a downbeat without a label
    if len(start_rows) > 2:
        lengths = np.diff(start_rows, append=len(seconds))
        deficits = _count_missing_beats(lengths.astype(float))[:-1]
        measured_steps = _measure_steps(seconds, steps, steps > 0, np.arange(len(steps)))
        for bar in np.flatnonzero(deficits > 0):
            row = start_rows[bar] + measured_steps[slice(*start_rows[bar : bar + 2])].argmax()
            if _spans_deficit(measured_steps[row], steps[row], deficits[bar]):
                steps[row] += deficits[bar]
        previous, current, following = lengths[:-2], lengths[1:-1], lengths[2:]
        is_merged = (previous == following) & (current == 2 * previous - 1) & (previous > 1)
        rows = (start_rows[1:-1] + previous - 1)[is_merged]
        downbeat_steps = rows[_spans_deficit(measured_steps[rows], steps[rows], np.ones(len(rows)))]
        steps[downbeat_steps] += 1
    positions = np.r_[0, np.cumsum(steps)]
    return positions, np.union1d(positions[start_rows], positions[downbeat_steps] + 1)


def _spans_deficit(measured: np.ndarray, labelled: np.ndarray, deficits: np.ndarray) -> np.ndarray:
    """Return whether steps of `measured` beats fit `labelled + deficits` better than `labelled`."""
    return (measured >= labelled + deficits / 2) & (
        measured <= _MAX_STRETCH * (labelled + deficits)
    )


def _find_usual_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return for each bar the greatest length that nearby bars reach both before and after it."""
    windows = _list_windows(lengths, _NEIGHBOUR_BAR_COUNT)
    before = np.fmax.reduce(windows[:, :_NEIGHBOUR_BAR_COUNT], axis=1)
    after = np.fmax.reduce(windows[:, -_NEIGHBOUR_BAR_COUNT:], axis=1)
    after[-2] = np.nan  # the last bar is often incomplete
    return np.fmin(before, after)


def _count_missing_beats(lengths: np.ndarray) -> np.ndarray:
    """Return the beats by which each bar is short, or 0 if its length is a metre of its passage."""
    windows, usual_lengths = (
        _list_windows(lengths, _NEIGHBOUR_BAR_COUNT),
        _find_usual_lengths(lengths),
    )
    own_counts, usual_counts = (
        (windows == values[:, np.newaxis]).sum(axis=1) for values in (lengths, usual_lengths)
    )
    return np.where(usual_counts >= own_counts, np.fmax(usual_lengths - lengths, 0), 0)


def _measure_steps(
    seconds: np.ndarray, steps: np.ndarray, is_inner: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the durations of the steps at `rows` in beats, or NaN where the tempo is unknown.

    The tempo is that of the `is_inner` steps before or after, whichever is slower, so that a change
    of tempo does not count as a missing beat.
    """
    durations, inner_rows = np.diff(seconds), np.flatnonzero(is_inner)
    periods = durations[inner_rows] / steps[inner_rows]
    padded = np.pad(
        np.where(periods > 0, periods, np.nan), _TEMPO_STEP_COUNT, constant_values=np.nan
    )
    medians = _compute_medians(
        sliding_window_view(padded, _TEMPO_STEP_COUNT), _MIN_TEMPO_STEP_COUNT
    )
    before = medians[np.searchsorted(inner_rows, rows)]
    after = medians[np.searchsorted(inner_rows, rows, side="right") + _TEMPO_STEP_COUNT]
    return durations[rows] / np.fmax(before, after)


def _list_windows(values: np.ndarray, radius: int) -> np.ndarray:
    """Return each of `values` with `radius` neighbours on each side, padded with NaN."""
    return sliding_window_view(np.pad(values, radius, constant_values=np.nan), 2 * radius + 1)


def _compute_medians(windows: np.ndarray, min_count: int) -> np.ndarray:
    """Return the median of each row, or NaN if it has fewer than `min_count` finite values."""
    medians = np.full(len(windows), np.nan)
    is_known = np.isfinite(windows).sum(axis=1) >= min_count
    medians[is_known] = np.nanmedian(windows[is_known], axis=1)
    return medians
