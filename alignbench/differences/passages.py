"""Loudness and tempo on the common timeline, and their means in passages of several lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from alignbench.curves.loudness import compute_bar_loudness, compute_integrated_loudness
from alignbench.differences.findings import Kind
from alignbench.differences.order_statistics import compute_median
from alignbench.differences.profile import HOP_SECONDS, Profile
from alignbench.differences.timeline import Timeline

BLOCK_STEPS = 12
"""A block, 0.24 s, is the resolution of passages."""
NOTABLE_STATISTIC = 3.8
"""The outlier statistic that lists a passage: about 90% precision on development data."""

_LENGTHS_BLOCKS = 12, 17, 24, 34, 48, 68
_SMOOTHING_BLOCKS = 3
_SILENCE_DB = -30
"""Relative to the recording's integrated loudness. Below it, noise would be compared."""
_MEDIAN_NORMAL_GAP = 0.954  # between two standard normal values


class Quantity(NamedTuple):
    """How loudness (in dB) or tempo (as a natural logarithm) is tested."""

    min_effect: float
    """A smaller difference is not reported, however consistent the recordings are."""
    max_deviation: float
    """The most that one block counts for, so that a single pause makes no slow passage."""
    max_residual: float
    """The same for the residual of one recording against the rest."""
    has_local_variance: bool
    """Whether a block counts less where the others vary, as tempo does at a fermata."""
    performer_spread: float
    """The largest standard deviation of 3.6 s of residual among the development pieces."""
    pooled_weight: float
    """The weight, in recordings, of the whole piece's spread against the passage's own."""
    own_weight: float
    """The exponent of the subject's own spread, against that of all recordings."""


QUANTITIES: dict[Kind, Quantity] = {
    "loudness": Quantity(
        min_effect=3.0,
        max_deviation=15.0,
        max_residual=10.0,
        has_local_variance=False,
        performer_spread=1.7,
        pooled_weight=100,
        own_weight=0.4,
    ),
    "tempo": Quantity(
        min_effect=np.log(1.1),
        max_deviation=0.4,
        max_residual=0.4,
        has_local_variance=True,
        performer_spread=0.075,
        pooled_weight=8,
        own_weight=0,
    ),
}


class Curves(NamedTuple):
    """One quantity in every block, NaN where a recording lacks it."""

    deviations: np.ndarray
    """`(K, blocks)`, relative to `median`."""
    median: np.ndarray | None
    """`(blocks,)`: the median recording. `None` for tempo: the common timeline is the mean of the
    recordings' times, so the others' tempo on it mirrors the subject's and would predict it."""


class Passages(NamedTuple):
    """N intervals of blocks. Values have shape `(K, N)`, NaN where a recording lacks one."""

    starts: np.ndarray
    stops: np.ndarray
    means: np.ndarray
    scores: np.ndarray
    """The means of the limited curves, in units of their usual spread at that length."""


def compute_curves(
    profiles: Sequence[Profile], timeline: Timeline, is_music: np.ndarray
) -> dict[Kind, Curves]:
    """Return loudness in dB and log tempo.

    Each recording's own median is subtracted, so that gain and overall tempo are no difference.
    `is_music` marks the steps to compare.
    """
    edges = timeline.seconds[::BLOCK_STEPS].T
    is_valid = is_music & (np.isfinite(timeline.seconds).sum(axis=1) > 1)
    gap_counts = np.cumsum(np.isnan(timeline.seconds.T) | ~is_valid, axis=1)[:, ::BLOCK_STEPS]
    durations = np.where(np.diff(gap_counts) == 0, np.maximum(np.diff(edges), HOP_SECONDS), np.nan)
    loudness = np.full(durations.shape, np.nan)
    for index, profile in enumerate(profiles):
        powers = profile.powers / (profile.powers.max() or 1)
        starts = edges[index, :-1]
        levels = compute_bar_loudness(powers, HOP_SECONDS, starts, starts + durations[index])
        levels -= compute_integrated_loudness(powers, HOP_SECONDS)
        loudness[index] = np.maximum(levels, _SILENCE_DB)
    return {
        "loudness": _centre_curves(10 * np.log10(_smooth_blocks(10 ** (loudness / 10)))),
        "tempo": _centre_curves(-np.log(_smooth_blocks(durations)))._replace(median=None),
    }


def _smooth_blocks(values: np.ndarray) -> np.ndarray:
    """Return a moving average, which evens out articulation and alignment errors."""
    sums, counts = (
        convolve1d(part, np.ones(_SMOOTHING_BLOCKS), axis=1, mode="constant")
        for part in (np.nan_to_num(values), np.isfinite(values) * 1.0)
    )
    return np.where(np.isfinite(values), sums / counts.clip(1), np.nan)


def _centre_curves(curves: np.ndarray) -> Curves:
    median = np.zeros(curves.shape[1])
    for _ in range(2):
        median += (remainder := compute_median(curves, axis=0)[0])
        curves = curves - remainder
        curves -= compute_median(curves, axis=1)
    return Curves(curves, median)


def measure_passages(curves: np.ndarray, quantity: Quantity) -> Passages:
    """Return every passage of each length that two recordings have."""
    limited = curves.clip(-quantity.max_deviation, quantity.max_deviation)
    sums = np.pad(
        np.nancumsum([curves, limited, np.isnan(curves)], axis=2), ((0, 0), (0, 0), (1, 0))
    )
    max_length = max(np.isfinite(curves).sum(axis=1).max() / 3, _LENGTHS_BLOCKS[0])
    parts = [Passages(np.empty(0, int), np.empty(0, int), *np.empty((2, len(curves), 0)))]
    for length in _LENGTHS_BLOCKS:
        starts = np.arange(0, curves.shape[1] - length + 1, 1 + length // 30)
        means = (sums[..., starts + length] - sums[..., starts]) / length
        means[:2, means[2] > 0] = np.nan
        is_shared = (means[2] == 0).sum(axis=0) > 1
        if is_shared.any() and length <= max_length:
            starts, (means, scores, _) = starts[is_shared], means[..., is_shared]
            scores /= max(_estimate_spread(scores), quantity.min_effect / 20)
            parts.append(Passages(starts, starts + length, means, scores))
    return Passages(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


def _estimate_spread(values: np.ndarray) -> float:
    """Return a robust standard deviation between rows, from the median gap between two rows."""
    gaps = np.abs([values - np.roll(values, shift, 0) for shift in range(1, len(values) // 2 + 1)])
    return float(np.nanmedian(gaps)) / _MEDIAN_NORMAL_GAP
