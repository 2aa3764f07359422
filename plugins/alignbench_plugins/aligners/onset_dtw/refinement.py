"""Note-level refinement of the timing within one segment."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alignbench import map_parallel
from alignbench.dsp import smooth_hann
from alignbench_plugins.aligners.anchors import (
    constrain_band,
    constrain_path,
    select_anchors_in_range,
)
from alignbench_plugins.aligners.onset_dtw.band_similarity import compute_band_products
from alignbench_plugins.aligners.onset_dtw.chords import align_chord_centres
from alignbench_plugins.aligners.onset_dtw.contour_features import (
    WeightedContours,
    adapt_contour,
    compute_fine_contour,
)
from alignbench_plugins.aligners.onset_dtw.fine_features import FineFeatures, compute_fine_features
from alignbench_plugins.aligners.onset_dtw.pitch_vectors import compute_squared_norms
from alignbench_plugins.aligners.onset_dtw.posterior import compute_posterior_path
from alignbench_plugins.dtw import Band, band_around

_COARSE_FACTOR = 4
_COARSE_RADIUS = 40
"""The coarse pass searches about 3 s either way, as repeated notes can displace the guide path."""
_FINE_RADIUS = 12
_ONSET_LOG_ODDS = 15.0
"""Log odds of a diagonal step through two identical, strong onsets."""
_MISMATCH_LOG_ODDS = 0.4
"""Log odds subtracted per frame while entirely different notes sound."""
_DIAGONAL_LOG_ODDS = 1.5
_NOTE_DISCOUNT = 0.85
"""Fraction by which the two log odds of notes fall at contour weight 1."""
_CHANGE_LOG_ODDS = 5.0
"""Log odds of a diagonal step through two identical changes of timbre."""
_TIMBRE_LOG_ODDS, _PITCH_LOG_ODDS = 0.8, 0.2
"""Log odds subtracted per frame of uncorrelated timbre, and of distant pitch."""
_MIN_THREADED_FRAMES, _MAX_CHUNK_FRAMES = 8_000, 12_000
_OVERLAP_FRAMES = 600
"""Long segments are refined in overlapping chunks. These sizes sum the two recordings' frames."""
_LEAD_FRAMES = 4
_AGREEMENT_FRAMES = _LONG_WINDOW_FRAMES, _SHORT_WINDOW_FRAMES = 75, 13
_AGREEMENT_FLOORS = 1e-3, 1e-2
"""Mean onset power below which a window takes the agreement of the next longer one."""


class RefinedSegment(NamedTuple):
    points: np.ndarray
    """`(n, 2)` fractional frames, non-decreasing."""
    local_predictors: np.ndarray
    """One column for each of `confidence.LOCAL_PREDICTORS`."""


def refine_segment(
    first: np.ndarray,
    second: np.ndarray,
    guide: np.ndarray,
    anchors: np.ndarray,
    diagonal_log_odds: float = _DIAGONAL_LOG_ODDS,
    contours: WeightedContours | None = None,
) -> RefinedSegment:
    """Refine the path `guide` through the note arrays `first` and `second`, keeping its ends.

    `diagonal_log_odds` favours one step in both recordings over one step in each.
    """
    guide = constrain_path(guide, anchors).astype(int)
    frame_sums = guide.sum(axis=1)
    grid_origin = guide[0] - _compute_lead_frames(guide - guide[0])

    def refine_range(bounds: tuple[int, int]) -> np.ndarray:
        start, stop = bounds
        first_index = np.searchsorted(frame_sums, start - _OVERLAP_FRAMES, side="right") - 1
        last_index = np.searchsorted(frame_sums, stop + _OVERLAP_FRAMES)
        chunk = guide[max(first_index, 0) : last_index + 1]
        origin, end = chunk[0], chunk[-1] + 1
        lead = _compute_lead_frames(chunk - origin)
        # All chunks pool frames on one grid, so that the result does not depend on their bounds.
        lead += (origin - lead - grid_origin) % _COARSE_FACTOR
        x, y = (
            np.pad(notes[origin[k] : end[k]], ((lead[k], 0), (0, 0), (0, 0)))
            for k, notes in enumerate((first, second))
        )
        shift = lead - origin
        padded_guide = np.vstack([(0, 0), chunk + shift])
        part = _refine_chunk(
            x,
            y,
            padded_guide,
            select_anchors_in_range(anchors, origin, end) + shift,
            diagonal_log_odds,
            None if contours is None else _slice_contours(contours, chunk, lead),
        )
        part = part[_LEAD_FRAMES:]
        part[:, :2] = np.maximum(part[:, :2] - shift, origin)
        positions = part[:, :2].sum(axis=1) + 0.5
        return part[(positions >= start) & (positions < stop)]

    rows = np.vstack(map_parallel(refine_range, _split_range(frame_sums[0], frame_sums[-1] + 1)))
    return RefinedSegment(np.maximum.accumulate(rows[:, :2]), rows[:, 2:])


def _split_range(start: int, stop: int) -> list[tuple[int, int]]:
    """Return the bounds of equal chunks: one, or an even number so that two threads share them."""
    count = -(-(stop - start) // _MAX_CHUNK_FRAMES)
    count += count % 2 if count > 1 or stop - start > _MIN_THREADED_FRAMES else 0
    return list(pairwise(np.linspace(start, stop, count + 1).round().astype(int).tolist()))


def _slice_contours(
    contours: WeightedContours, guide: np.ndarray, lead: np.ndarray
) -> WeightedContours:
    """Return the frames that `guide` spans, after `lead` earlier frames, adapted to each other."""
    x, y = (
        contour.take(np.arange(guide[0, k] - lead[k], guide[-1, k] + 1), axis=0, mode="clip")
        for k, contour in enumerate((contours.first, contours.second))
    )
    return WeightedContours(x, adapt_contour(x, y, guide - guide[0] + lead), contours.weight)


def _compute_lead_frames(guide: np.ndarray) -> np.ndarray:
    """Return the frames of silence to prepend so that both first notes are reached together.

    A note in frame 0 is then aligned like any other, without a tempo discontinuity.
    """
    first_interior = guide[np.argmax(guide.min(axis=1) > 0)]
    return _LEAD_FRAMES + first_interior.max() - first_interior


def _refine_chunk(
    first: np.ndarray,
    second: np.ndarray,
    guide: np.ndarray,
    anchors: np.ndarray,
    diagonal_log_odds: float,
    contours: WeightedContours | None,
) -> np.ndarray:
    """Return rows of the frame in each recording, and the local predictors of confidence."""
    factor = _COARSE_FACTOR
    x, y = compute_fine_features(first, factor), compute_fine_features(second, factor)
    coarse_path, coarse_std = _compute_path(
        x, y, guide / factor, anchors / factor, _DIAGONAL_LOG_ODDS, contours
    )
    coarse_path = np.vstack(
        [guide[0], np.minimum((coarse_path + 0.5) * factor, guide[-1]), guide[-1]]
    )
    x, y = compute_fine_features(first), compute_fine_features(second)
    points, lag_std = _compute_path(
        x, y, constrain_path(coarse_path, anchors), anchors, diagonal_log_odds, contours
    )
    weight = 0.0 if contours is None else contours.weight
    chord_shifts = (1 - weight) * (align_chord_centres(first, second, points) - points)
    points += chord_shifts
    coarse_std = np.interp(points.sum(axis=1), coarse_path[1:-1].sum(axis=1), coarse_std)
    lag_std = np.maximum(lag_std, factor * (coarse_std - 1))
    agreement, onset_agreement = _compute_agreements(x.onsets, y.onsets, points)
    if contours is not None:
        u, v = (compute_fine_contour(contour, 1) for contour in contours[:2])
        contour_agreement, _ = _compute_agreements(np.hstack(u[:2]), np.hstack(v[:2]), points)
        agreement += weight * (contour_agreement - agreement)
    lag_changes = np.diff(points[:, 0] - points[:, 1], prepend=0)
    lag_changes -= smooth_hann(lag_changes, _LONG_WINDOW_FRAMES, "symmetric")
    chord_shift, tempo_deviation = (
        smooth_hann(np.abs(values), _SHORT_WINDOW_FRAMES, "edge")
        for values in (chord_shifts[:, 0], lag_changes)
    )
    return np.column_stack(
        [
            points,
            np.log(lag_std + 0.5),
            onset_agreement,
            agreement,
            np.sqrt(chord_shift.clip(0)),
            tempo_deviation,
            np.full(len(points), weight),
        ]
    )


def _compute_path(
    x: FineFeatures,
    y: FineFeatures,
    guide: np.ndarray,
    anchors: np.ndarray,
    diagonal_log_odds: float,
    contours: WeightedContours | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior path near `guide`, and the standard deviation of its lag."""
    radius = _FINE_RADIUS if x.factor == 1 else _COARSE_RADIUS
    band = constrain_band(
        band_around(guide, (len(x.onsets), len(y.onsets)), radius=radius), anchors
    )
    similarity = compute_band_products(x.onsets, y.onsets, band)
    # |a||b| - a·b, which is zero wherever either recording is silent.
    signs = np.append(np.full(x.sustains.shape[1] - 1, -1, np.float32), np.float32(1))
    mismatch = compute_band_products(signs * x.sustains, y.sustains, band)
    # Pooling dilutes an onset. Unscaled, clear single notes would not outweigh a ritardando.
    rewards, costs = x.factor**0.5 * _ONSET_LOG_ODDS * similarity, _MISMATCH_LOG_ODDS * mismatch
    if contours is not None:
        contour_rewards, contour_costs = _compute_contour_log_odds(contours, x.factor, band)
        rewards += contours.weight * (contour_rewards - _NOTE_DISCOUNT * rewards)
        costs += contours.weight * (contour_costs - _NOTE_DISCOUNT * costs)
    stall_weights = np.exp(-(x.factor**0.5) * costs)
    diagonal_weights = np.exp(rewards + diagonal_log_odds) * stall_weights * stall_weights
    return compute_posterior_path(diagonal_weights, stall_weights, band)


def _compute_contour_log_odds(
    contours: WeightedContours, factor: int, band: Band
) -> tuple[np.ndarray, np.ndarray]:
    """Return each band cell's reward for a diagonal step, and its cost per frame."""
    x, y = (compute_fine_contour(contour, factor) for contour in contours[:2])
    x_norms, y_norms = (np.sqrt(compute_squared_norms(pitch)) for pitch in (x.pitch, y.pitch))
    pitch_mismatch = compute_band_products(
        np.column_stack([x_norms, -x.pitch]), np.column_stack([y_norms, y.pitch]), band
    )
    timbre_mismatch = 1 - compute_band_products(x.timbre, y.timbre, band)
    return (
        _CHANGE_LOG_ODDS * compute_band_products(x.change, y.change, band),
        _PITCH_LOG_ODDS * pitch_mismatch + _TIMBRE_LOG_ODDS * timbre_mismatch,
    )


def _compute_agreements(x: np.ndarray, y: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
    """Return the cosine similarity of `x` and `y` around `points`, in a long and a short window."""
    rows, columns = points.round().astype(int).T
    a, b = x[rows], y[columns]
    products = [np.vecdot(u, v) for u, v in ((a, b), (a, a), (b, b))]
    agreements = [np.full(len(points), 0.5)]
    for frames, floor in zip(_AGREEMENT_FRAMES, _AGREEMENT_FLOORS, strict=True):
        cross, left, right = (smooth_hann(values, frames, "edge") for values in products)
        agreements.append(
            (cross + floor * agreements[-1]) / (np.sqrt(np.abs(left * right)) + floor)
        )
    return agreements[1:]
