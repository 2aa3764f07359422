"""The bars that labelled events form, and the interval of each bar in a recording.

A *step* leads from one event to the next, and belongs to the bar of its first event.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from alignbench.core.corpus import Score
from alignbench.core.errors import InputError
from alignbench.io.labels.events import Event

type Unit = Literal["beat", "bar", "label"]

_NUMBERED_LABEL_PATTERN = re.compile(r"\D*?(-?\d{1,9}(?:\.\d+)?)")
_MIN_KNOWN_FRACTION = 0.8
_MAX_NOTE_GAP_BEATS = 2.0  # over omitted notes; a longer gap is a missing passage


class BarGrid(NamedTuple):
    names: list[str]
    """One per bar."""
    bar_indices: np.ndarray
    """The bar of each event."""
    step_lengths: np.ndarray
    """The length of each step in `tempo_unit`; NaN for a jump or an unknown length."""
    axis_unit: Unit
    """`bar`, or `label` if no bars are known and each event stands for one."""
    tempo_unit: Unit


def build_bar_grid(
    events: Sequence[Event],
    score: Score | None = None,
    beats_per_bar: int | None = None,
    upbeat_count: int = 0,
    *,
    is_jump: np.ndarray | bool = False,
) -> BarGrid:
    """Return the bars of `events`: those of `score` or the labels, or of `beats_per_bar` events.

    `is_jump` marks the steps that are jumps even if the events' numbers are consecutive.
    """
    grid = _find_bars(events, score, beats_per_bar, upbeat_count)
    return grid._replace(step_lengths=np.where(is_jump, np.nan, grid.step_lengths))


def _find_bars(
    events: Sequence[Event], score: Score | None, beats_per_bar: int | None, upbeat_count: int
) -> BarGrid:
    bar, beat, position = np.array([(event.bar, event.beat, event.position) for event in events]).T
    if score is not None:
        bar = np.searchsorted(score.bar_beats, position + 1e-6) - np.sum(score.bar_beats < -1e-6)
    elif not _is_known(bar) and (beat == 1).sum() > 1:
        bar = np.cumsum(beat == 1)
    elif not _is_known(bar):
        return _count_bars(events, position, beats_per_bar, upbeat_count)
    if beats_per_bar is not None:
        raise InputError(f"beats_per_bar={beats_per_bar} conflicts with the bars in the labels.")

    rows = np.where(np.isfinite(bar), np.arange(len(bar)), np.isfinite(bar).argmax())
    numbers = np.floor(bar[np.maximum.accumulate(rows)])
    is_start = np.r_[True, (np.diff(numbers) != 0) | (np.diff(beat) < 0)]
    bar_indices = np.cumsum(is_start) - 1
    unit: Unit = "beat"
    if _is_known(position):
        lengths = np.diff(position)
    elif np.nanmax(bar % 1) > 0 or is_start.mean() > _MIN_KNOWN_FRACTION:
        lengths, unit = np.diff(bar).astype(float), "bar"
    elif _is_known(beat):
        lengths = _measure_beat_steps(beat, is_start)
    else:
        lengths = np.ones(len(events) - 1)
    is_continuous = (np.diff(numbers) == is_start[1:]) & np.isfinite(np.diff(bar)) & (lengths > 0)
    names = [f"{number:.0f}" for number in numbers[is_start]]
    return BarGrid(names, bar_indices, np.where(is_continuous, lengths, np.nan), "bar", unit)


def _is_known(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).mean() > _MIN_KNOWN_FRACTION)


def _measure_beat_steps(beat: np.ndarray, is_start: np.ndarray) -> np.ndarray:
    """Return each step in beats. A step over a bar line is NaN unless the bar is complete.

    A bar is incomplete if it ends on an earlier beat than both neighbours, or skips beats. If the
    events are notes rather than beats, so is each bar that ends earlier than any other.
    """
    lengths, last_rows = np.diff(beat), np.flatnonzero(is_start[1:])
    last_beats = np.floor(beat[np.r_[last_rows, -1]])
    is_short = last_beats[:-1] < np.fmin(np.r_[np.nan, last_beats[:-2]], last_beats[1:])
    if np.any(np.abs(lengths[~is_start[1:]] - 1) > 1e-6):
        is_short |= last_beats[:-1] < np.nanmax(last_beats)
    skips_beats = np.r_[0, lengths][last_rows] > 1
    is_complete = ~(is_short | skips_beats) & (beat[last_rows + 1] == 1)
    lengths[last_rows] = np.where(is_complete, last_beats[:-1] + 1 - beat[last_rows], np.nan)
    return lengths


def _count_bars(
    events: Sequence[Event], position: np.ndarray, beats_per_bar: int | None, upbeat_count: int
) -> BarGrid:
    """Return the grid of events without bars. Evenly numbered labels reveal jumps and gaps."""
    unit: Unit = "beat"
    if _is_known(position):
        lengths = np.diff(position)
    else:
        position, unit = _number_events(events), "label"
        lengths = np.where(np.abs(np.diff(position) - 1) < 1e-6, 1.0, np.nan)
    lengths[~(lengths > 0)] = np.nan
    if beats_per_bar is None:
        names = [event.label or str(index + 1) for index, event in enumerate(events)]
        return BarGrid(names, np.arange(len(events)), lengths, "label", unit)
    bar = (position - np.nanmin(position) - upbeat_count + 1e-6) // beats_per_bar + 1
    numbered_events = [
        event._replace(bar=number, beat=np.nan)
        for event, number in zip(events, bar.tolist(), strict=True)
    ]
    grid = build_bar_grid(numbered_events)
    return grid._replace(step_lengths=lengths, tempo_unit="beat")


def _number_events(events: Sequence[Event]) -> np.ndarray:
    """Return the labels' numbers in units of their usual increment, or else the event indices."""
    matches = [_NUMBERED_LABEL_PATTERN.fullmatch(event.label) for event in events]
    numbers = np.array([float(match[1]) if match else np.nan for match in matches])
    if _is_known(numbers) and np.isfinite(increments := np.diff(numbers)).any():
        increment = np.nanmedian(increments)
        if increment > 0 and np.isclose(increments, increment).mean() > 0.5:
            return numbers / increment
    return np.arange(len(events), dtype=float)


def locate_bars(
    grid: BarGrid, event_indices: np.ndarray, seconds: np.ndarray, *, are_notes: bool
) -> np.ndarray:
    """Return each bar's start seconds, end seconds and length, shape `(3, bar_count)`.

    The interval is the bar's longest run of consecutive steps, or the earliest of equal ones, so
    it includes no jump or missing event. A bar without a step has NaN.

    Args:
        grid: The bars.
        event_indices: The events of one recording, in the order of playing.
        seconds: Their times.
        are_notes: Whether a step may pass over a few omitted events.
    """
    sources, targets = event_indices[:-1], event_indices[1:]
    positions = np.r_[0, np.nancumsum(grid.step_lengths)]
    jump_counts = np.r_[0, np.cumsum(np.isnan(grid.step_lengths))]
    lengths = positions[targets] - positions[sources]
    is_valid = (targets == sources + 1) | (
        are_notes & (targets > sources) & (lengths <= _MAX_NOTE_GAP_BEATS)
    )
    is_valid &= jump_counts[sources] == jump_counts[targets]
    bars = np.where(is_valid, grid.bar_indices[sources], -1)
    edges = np.flatnonzero(np.diff(bars, prepend=-2, append=-2)).tolist()
    intervals = np.full((3, len(grid.names)), np.nan)
    for start, stop in pairwise(edges):
        bar, length = bars[start], lengths[start:stop].sum()
        if bar >= 0 and not length <= intervals[2, bar] + 1e-6:
            intervals[:, bar] = seconds[start], seconds[stop], length
    return intervals
