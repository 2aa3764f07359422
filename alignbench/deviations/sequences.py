"""Onset deviation sequences, computed from played times and bar lines.

A deviation is the notated time minus the played time, so a positive value is early. The method is
that of Serrà, Özaslan and Arcos, "Note onset deviations as musical piece signatures", PLoS ONE
8(7), 2013.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from alignbench.core.corpus import Piece
from alignbench.core.errors import InputError

WINDOW_BARS = 4
_MIN_STANDARD_DEVIATION = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False)
class DeviationSequences:
    """The deviations of every recording of a piece, over one sequence of score events."""

    seconds: np.ndarray
    """Shape `(recordings, retained events)`, without NaN."""
    interpolated: np.ndarray
    """True where a recording lacks the event, so that its value comes from its neighbours."""
    retained_mask: np.ndarray
    """One flag per score event; false where more than half of the recordings lack the event."""


def compute_notated_seconds(
    event_beats: ArrayLike,
    bar_beats: ArrayLike,
    bar_seconds: ArrayLike,
    *,
    window_bars: int = WINDOW_BARS,
) -> np.ndarray:
    """Return each event's time at a constant tempo between bar lines `window_bars` apart.

    The window slides bar by bar, and an event takes the median over the windows that hold it.
    Events outside the bar lines continue the nearest window. A bar line whose time is NaN is
    interpolated between its neighbours, or left out if it has none on one side.
    """
    events = np.asarray(event_beats, dtype=float)
    if events.ndim != 1 or not np.isfinite(events).all():
        raise InputError("event_beats must be a 1-D array of finite numbers of beats.")
    if window_bars < 1:
        raise InputError(f"window_bars={window_bars} must be at least 1.")
    beats, seconds = _interpolate_bar_lines(bar_beats, bar_seconds)
    bar_count = len(beats) - 1
    span_bars = min(window_bars, bar_count)
    bar = np.clip(np.searchsorted(beats, events, side="right") - 1, 0, bar_count - 1)
    first_bar = bar[:, None] - np.arange(span_bars)
    is_valid_window = (first_bar >= 0) & (first_bar + span_bars <= bar_count)
    first_bar = np.clip(first_bar, 0, bar_count - span_bars)
    last_bar = first_bar + span_bars
    fraction = (events[:, None] - beats[first_bar]) / (beats[last_bar] - beats[first_bar])
    times = seconds[first_bar] + fraction * (seconds[last_bar] - seconds[first_bar])
    ordered = np.sort(np.where(is_valid_window, times, np.inf), axis=1)
    rows, window_count = np.arange(len(events)), is_valid_window.sum(axis=1)
    return (ordered[rows, (window_count - 1) // 2] + ordered[rows, window_count // 2]) / 2


def onset_deviations(
    event_beats: ArrayLike,
    played_seconds: ArrayLike,
    bar_beats: ArrayLike,
    bar_seconds: ArrayLike,
    *,
    window_bars: int = WINDOW_BARS,
) -> np.ndarray:
    """Return notated minus played seconds per event, NaN where the event was not played."""
    notated = compute_notated_seconds(event_beats, bar_beats, bar_seconds, window_bars=window_bars)
    played = np.asarray(played_seconds, dtype=float)
    if played.shape != notated.shape:
        raise InputError(f"There are {len(notated)} events but {played.size} played times.")
    return notated - played


def compute_retained_mask(piece: Piece) -> np.ndarray:
    """Return which events at least half of the performances have."""
    return np.isfinite([item.event_seconds for item in piece.performances]).mean(axis=0) >= 0.5


def compute_piece_sequences(
    piece: Piece, played_seconds: Sequence[np.ndarray] | None = None
) -> DeviationSequences:
    """Drop the events that most recordings lack, and interpolate the remaining gaps.

    `played_seconds` replaces each performance's annotated times, for instance with times found in
    its audio. The annotations still choose the events, so both give comparable sequences.
    """
    if piece.score is None:
        raise InputError(f"{piece.name}: onset deviations need a score, and the dataset has none.")
    annotated = np.array([performance.event_seconds for performance in piece.performances])
    retained_mask = compute_retained_mask(piece)
    beats = piece.score.event_beats[retained_mask]
    played = annotated if played_seconds is None else np.array(played_seconds)
    seconds = np.empty((len(played), len(beats)))
    interpolated = ~np.isfinite(played[:, retained_mask])
    for row, performance in enumerate(piece.performances):
        location, gap_mask = f"{piece.name}, {performance.name}", interpolated[row]
        if performance.bar_seconds is None:
            raise InputError(f"{location}: onset deviations need the times of the bar lines.")
        if gap_mask.all():
            raise InputError(
                f"{location}: the recording has none of the events that the other recordings have."
            )
        try:
            values = onset_deviations(
                beats, played[row, retained_mask], piece.score.bar_beats, performance.bar_seconds
            )
        except InputError as error:
            raise InputError(f"{location}: {error}") from None
        seconds[row] = np.interp(
            np.arange(len(beats)), np.flatnonzero(~gap_mask), values[~gap_mask]
        )
    return DeviationSequences(
        seconds=seconds, interpolated=interpolated, retained_mask=retained_mask
    )


def compute_z_scores(values: ArrayLike, *, centre: float | None = None) -> np.ndarray:
    """Return `values` with zero mean and unit variance along the last axis, ignoring NaN.

    A constant sequence becomes zeros. `centre` replaces the mean; note durations use their mode.
    """
    array = np.asarray(values, dtype=float)
    standard_deviation = np.nanstd(array, axis=-1, keepdims=True)
    offset = np.nanmean(array, axis=-1, keepdims=True) if centre is None else centre
    return (array - offset) / np.where(
        standard_deviation > _MIN_STANDARD_DEVIATION, standard_deviation, np.inf
    )


def extract_n_grams(sequences: ArrayLike, length: int) -> np.ndarray:
    """Return every window of `length` values as a read-only view, shape `(…, starts, length)`."""
    array = np.asarray(sequences, dtype=float)
    if not 1 <= length <= array.shape[-1]:
        raise InputError(f"The length must be from 1 to {array.shape[-1]}; got {length}.")
    return np.lib.stride_tricks.sliding_window_view(array, length, axis=-1)


def _interpolate_bar_lines(
    bar_beats: ArrayLike, bar_seconds: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return the beats and seconds of the first to the last timed bar line, interpolating NaN."""
    beats, seconds = np.asarray(bar_beats, dtype=float), np.asarray(bar_seconds, dtype=float)
    if beats.ndim != 1 or beats.shape != seconds.shape:
        raise InputError(f"There are {beats.size} bar lines but {seconds.size} bar times.")
    if not (np.diff(beats) > 0).all():
        raise InputError("bar_beats must increase.")
    timed_indices = np.flatnonzero(np.isfinite(seconds))
    if len(timed_indices) < 2:
        raise InputError(f"At least two bar lines need a time; {len(timed_indices)} given.")
    timed_range_beats = beats[timed_indices[0] : timed_indices[-1] + 1]
    return timed_range_beats, np.interp(
        timed_range_beats, beats[timed_indices], seconds[timed_indices]
    )
