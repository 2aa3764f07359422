"""Reading a user's bar or beat labels, and assigning them to the bar lines of a score."""

from itertools import pairwise
from pathlib import Path

import numpy as np
lazy from scipy.ndimage import median_filter

from alignbench.core.errors import InputError
from alignbench.io.labels import Event, LabelOptions, read_labels
from alignbench.io.score_file import ScoreFile

_MAX_DISTANCE_BARS = 0.1
"""The largest distance between a label and the aligned bar line that it is assigned to."""
_MIN_ASSIGNED_FRACTION = 0.8
_MAX_TAP_ERROR_SECONDS = 0.2
_MIN_TAPPED_FRACTION = 0.6
"""The fraction of bar lines that have a label within the tap error, even if taps are imprecise."""
_MAX_INTERVAL_RATIO = 1.6
"""An interval this much shorter or longer than its neighbours indicates an extra or missed mark."""


def read_bar_labels(path: Path, options: LabelOptions) -> list[Event]:
    """Read the downbeat events from `path`, or all events if none is marked as a downbeat."""
    events = read_labels(path, options).events
    bar_labels = [event for event in events if event.beat == 1] or list(events)
    timed_labels = [label for label in bar_labels if not np.isnan(label.seconds)]
    if len(timed_labels) < 2:
        raise InputError("at least two bars need a time.", path=path)
    for previous, current in pairwise(timed_labels):
        if current.seconds <= previous.seconds:
            raise InputError(
                f"bar times must increase, but {current.seconds:g} follows {previous.seconds:g}.",
                path=path,
                location=current.location,
            )
    return bar_labels


def count_downbeats(score_file: ScoreFile) -> int:
    """Return the number of bars, excluding a first one that starts with a pickup or a rest."""
    starts_on_downbeat = score_file.score.event_beats[0] == 0 and not score_file.has_pickup
    return len(score_file.score.bar_beats) - (1 if starts_on_downbeat else 2)


def assign_by_count(label_seconds: np.ndarray, score_file: ScoreFile) -> np.ndarray | None:
    """Return one time per bar line if there is a label for each downbeat or for each bar line."""
    bar_line_count = len(score_file.score.bar_beats)
    if len(label_seconds) == bar_line_count:
        return label_seconds
    if len(label_seconds) == count_downbeats(score_file):
        return np.r_[
            np.full(bar_line_count - len(label_seconds) - 1, np.nan), label_seconds, np.nan
        ]
    return None


def count_labels_per_bar(label_seconds: np.ndarray, bar_seconds: np.ndarray) -> int:
    """Return the median number of labels per bar, given the labels assigned to bar lines."""
    lines = np.flatnonzero(np.isfinite(bar_seconds))
    indices = np.searchsorted(label_seconds[np.isfinite(label_seconds)], bar_seconds[lines])
    return max(round(np.median(np.diff(indices) / np.diff(lines))), 1)


def assign_by_time(
    label_seconds: np.ndarray, aligned_seconds: np.ndarray, bar_beats: np.ndarray
) -> np.ndarray | None:
    """Return the label time of each bar line, NaN if it has none; None if the labels do not fit.

    A bar line takes the label nearest to its time in `aligned_seconds`. Between two bar lines
    that the usual number of labels per bar separates, counting overrides the alignment, unless
    one of those labels is an extra mark.
    """
    labels = label_seconds[np.isfinite(label_seconds)]
    lines = np.flatnonzero(np.isfinite(aligned_seconds))
    if len(lines) < 2:
        return None
    seconds = aligned_seconds[lines]
    tolerances = _MAX_DISTANCE_BARS * np.gradient(seconds, lines)
    nearest = _find_nearest_indices(labels, seconds)
    is_near = np.abs(labels[nearest] - seconds) <= tolerances
    is_in_range = (labels[0] - tolerances <= seconds) & (seconds <= labels[-1] + tolerances)
    if is_near.sum() < max(2, _MIN_ASSIGNED_FRACTION * is_in_range.sum()):
        return None
    indices, first_rows = np.unique(nearest[is_near], return_index=True)
    if len(indices) < 2:
        return None
    lines = lines[is_near][first_rows]
    bar_seconds = np.full(len(aligned_seconds), np.nan)
    bar_seconds[lines] = labels[indices]
    step = count_labels_per_bar(labels, bar_seconds)
    line_by_phase: dict[int, int] = {}
    label_lines = np.interp(np.arange(len(labels)), indices, lines).round().astype(int)
    bar_lengths = np.diff(bar_beats)[np.minimum(label_lines[:-1], len(bar_beats) - 2)]
    ratios = _compute_interval_ratios(np.diff(labels) / (bar_lengths if step == 1 else 1))
    for line, index in zip(lines, indices, strict=True):
        phase = index - step * line
        start = line_by_phase.get(phase, line)
        has_equal_bars = len(set(np.diff(bar_beats[start : line + 1]).round(3))) == 1
        has_extra_mark = (ratios[phase + step * start : index] < 1 / _MAX_INTERVAL_RATIO).any()
        if (step == 1 or has_equal_bars) and not has_extra_mark:
            bar_seconds[start:line] = labels[phase + step * np.arange(start, line)]
        line_by_phase[phase] = line
    return bar_seconds


def is_miscounted(
    label_seconds: np.ndarray,
    counted_seconds: np.ndarray,
    counted_beats: np.ndarray,
    timed_seconds: np.ndarray,
    *,
    has_same_bars: bool,
) -> bool:
    """Return whether the result of `assign_by_time` overrides that of `assign_by_count`.

    Args:
        label_seconds: The time of each label.
        counted_seconds: The result of `assign_by_count`, for the bar lines at `counted_beats`.
        timed_seconds: The result of `assign_by_time`, for the bar lines as played.
        has_same_bars: Whether both results are for the same unfolding.
    """
    if count_labels_per_bar(label_seconds, timed_seconds) > 1:
        return True
    labels = label_seconds[np.isfinite(label_seconds)]
    lines = np.flatnonzero(np.isfinite(timed_seconds))
    if len(lines) < _MIN_ASSIGNED_FRACTION * len(labels):
        return False
    ratios = _compute_interval_ratios(
        np.diff(labels) / np.diff(counted_beats[np.isfinite(counted_seconds)])
    )
    if (ratios < 1 / _MAX_INTERVAL_RATIO).any():
        return True
    if has_same_bars and np.array_equal(timed_seconds[lines], counted_seconds[lines]):
        return False
    # If regular labels change their phase against the bar lines, the alignment has slipped.
    has_constant_phase = np.ptp(np.searchsorted(labels, timed_seconds[lines]) - lines) == 0
    return bool(has_constant_phase or (ratios > _MAX_INTERVAL_RATIO).any())


def are_near_bar_lines(label_seconds: np.ndarray, aligned_seconds: np.ndarray) -> bool:
    """Return whether `label_seconds` can be imprecise taps of bar lines at `aligned_seconds`."""
    labels = label_seconds[np.isfinite(label_seconds)]
    seconds = aligned_seconds[np.isfinite(aligned_seconds)]
    if len(seconds) < 2:
        return True
    tolerances = np.maximum(_MAX_DISTANCE_BARS * np.gradient(seconds), _MAX_TAP_ERROR_SECONDS)
    distances = np.abs(labels[_find_nearest_indices(labels, seconds)] - seconds)
    return bool(np.mean(distances <= tolerances) >= _MIN_TAPPED_FRACTION)


def _find_nearest_indices(sorted_values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return np.searchsorted((sorted_values[:-1] + sorted_values[1:]) / 2, queries)


def _compute_interval_ratios(intervals: np.ndarray) -> np.ndarray:
    """Return each of `intervals` relative to the median of the seven around it."""
    return intervals / median_filter(intervals, 7, mode="mirror")
