"""Curves from bar times, and their smoothing, normalisation and group mean.

Tempo is averaged geometrically, so that doubling and halving cancel. Loudness is in decibels, and
is averaged arithmetically.
"""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alignbench.core.errors import InputError

type Quantity = Literal["tempo", "loudness"]


def compute_bar_tempo(
    start_seconds: np.ndarray, end_seconds: np.ndarray, beat_counts: np.ndarray
) -> np.ndarray:
    """Return beats per minute; NaN for a bar without a positive duration and beat count."""
    durations = end_seconds - start_seconds
    return 60 * beat_counts / np.where((durations > 0) & (beat_counts > 0), durations, np.nan)


def find_breaks(start_seconds: np.ndarray, end_seconds: np.ndarray) -> np.ndarray:
    """Return whether a jump or a missing passage follows each bar but the last."""
    return end_seconds[:, :-1] != start_seconds[:, 1:]


def smooth_curves(
    curves: np.ndarray, quantity: Quantity, window_bars: int, is_break: np.ndarray
) -> np.ndarray:
    """Return the centred moving average over `window_bars`, which is odd, never across a break."""
    if window_bars < 1 or window_bars % 2 == 0:
        raise InputError(f"window_bars={window_bars} must be a positive odd number.")
    run_indices = np.cumsum(np.c_[np.zeros(len(curves)), is_break], axis=1)
    windows, window_runs = (
        sliding_window_view(
            np.pad(values, ((0, 0), (window_bars // 2,) * 2), constant_values=np.nan),
            window_bars,
            axis=1,
        )
        for values in (curves, run_indices)
    )
    windows = np.where(window_runs == run_indices[..., None], windows, np.nan)
    return np.where(np.isnan(curves), np.nan, _compute_mean(windows, quantity, axis=2))


def normalise_curves(curves: np.ndarray, quantity: Quantity) -> np.ndarray:
    """Return each curve relative to its mean: a ratio for tempo, a difference for loudness."""
    means = _compute_mean(curves, quantity, axis=1)[:, None]
    return curves / means if quantity == "tempo" else curves - means


def compute_group_mean(curves: np.ndarray, quantity: Quantity) -> np.ndarray:
    """Return, for each bar, the mean over the recordings that play it."""
    return _compute_mean(curves, quantity, axis=0)


def _compute_mean(values: np.ndarray, quantity: Quantity, axis: int) -> np.ndarray:
    scaled = np.log(values) if quantity == "tempo" else values
    counts = np.isfinite(scaled).sum(axis)
    means = np.nansum(scaled, axis) / np.where(counts, counts, np.nan)
    return np.exp(means) if quantity == "tempo" else means
