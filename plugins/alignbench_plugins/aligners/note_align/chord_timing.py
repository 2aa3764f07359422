"""The onset of each chord of a segment, from its notes' evidence and the local tempo."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alignbench_plugins.aligners.note_align.chord_chain import compute_chain_posteriors
from alignbench_plugins.aligners.note_align.evidence import compute_pitch_profiles
from alignbench_plugins.numerics.jit import compile_kernel

_NEIGHBOUR_COUNT = 2
_MIN_RADIUS_FRAMES = 20
_MAX_RADIUS_FRAMES = 150
_TEMPO_RADIUS = 5
_ONSET_WEIGHT = 1.2
_CHORD_SIZE_EXPONENT = 0.4
_SUSTAIN_WEIGHT = 0.7
_SPREAD_KERNEL = (0.03, 0.08, 0.2, 0.38, 0.2, 0.08, 0.03)
_MISS_ODDS = 0.2
_LAG_DEVIATION = 0.15
_BORDER_DEVIATION = 0.3
_ORNAMENT_DEVIATION = 0.7
_ORNAMENT_LAG_FRAMES = 4.0


class ChordTiming(NamedTuple):
    frames: np.ndarray
    """The posterior median onset of each chord, in fractional frames."""
    deviations: np.ndarray
    """The posterior standard deviation of each onset, in frames."""


def compute_chord_evidence(evidence: np.ndarray) -> np.ndarray:
    """Return the log ratio that a note of each pitch gives to a chord at each frame."""
    radius = len(_SPREAD_KERNEL) // 2
    padded = np.pad(evidence, ((radius, radius), (0, 0)), "edge")
    windows = sliding_window_view(np.exp(padded, out=padded), len(_SPREAD_KERNEL), axis=0)
    ratios = np.array(_SPREAD_KERNEL, np.float32) @ windows.transpose(0, 2, 1)
    ratios += _MISS_ODDS
    return np.log(ratios, out=ratios)


def estimate_chord_timing(
    chord_evidence: np.ndarray,
    profiles: np.ndarray,
    onsets: np.ndarray,
    sustains: np.ndarray,
    intervals: np.ndarray,
    guide_frames: np.ndarray,
    frame_bounds: np.ndarray,
    iteration_count: int,
) -> ChordTiming:
    """Return the timing of a chain of chords, searched around `guide_frames`.

    `chord_evidence` and `profiles` have a row per frame; `onsets` and `sustains` a row per chord.
    `intervals` holds the notated distance from each chord to the next, 0 within an ornament.
    `frame_bounds` holds each chord's first and last allowed frame, shape `(2, chords)`.
    """
    counts = onsets.sum(axis=1, keepdims=True)
    onset_templates = onsets * (_ONSET_WEIGHT / counts**_CHORD_SIZE_EXPONENT)
    sustain_templates = _SUSTAIN_WEIGHT * compute_pitch_profiles(sustains)
    changes = -np.diff(sustain_templates, axis=0, prepend=np.float32(0))
    changes[0] = 0
    frames = guide_frames
    for _ in range(iteration_count):
        starts, offsets = _build_windows(frames, frame_bounds)
        log_likelihoods = _compute_window_scores(
            chord_evidence, onset_templates, profiles, changes, starts, offsets
        )
        lag_models = _compute_lag_models(intervals, np.maximum(np.diff(frames), 1))
        posteriors = compute_chain_posteriors(log_likelihoods, starts, offsets, lag_models)
        frames, deviations = _summarize_windows(posteriors, starts, offsets)
        frames = np.maximum.accumulate(frames)
    return ChordTiming(frames, deviations)


def _build_windows(frames: np.ndarray, frame_bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `starts` and `offsets` of windows that include the neighbouring chords."""
    padded = np.pad(frames, _NEIGHBOUR_COUNT, "reflect", reflect_type="odd")
    reach = np.array([frames - padded[: len(frames)], padded[-len(frames) :] - frames])
    left, right = np.minimum(reach + _MIN_RADIUS_FRAMES, _MAX_RADIUS_FRAMES)
    starts, lasts = np.clip([frames - left, frames + right], *frame_bounds).astype(np.int64)
    return starts, np.r_[0, np.cumsum(lasts - starts + 1)]


def _compute_lag_models(intervals: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Return the `lag_models` of `compute_chain_posteriors`, from the current `lags`."""
    is_ornament = intervals == 0
    borders_ornament = np.r_[is_ornament[1:], False] | np.r_[False, is_ornament[:-1]]
    models = np.empty((len(lags), 2))
    models[:, 1] = np.where(borders_ornament[: len(lags)], _BORDER_DEVIATION, _LAG_DEVIATION)
    models[is_ornament, 0] = np.maximum(lags[is_ornament], _ORNAMENT_LAG_FRAMES)
    models[is_ornament, 1] = _ORNAMENT_DEVIATION
    models[~is_ornament, 0] = _compute_expected_lags(intervals[~is_ornament], lags[~is_ornament])
    return models


def _compute_expected_lags(intervals: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Return each notated interval times a robust mean of the tempo of the intervals around it."""
    if len(lags) < 2:
        return lags
    width = 2 * _TEMPO_RADIUS + 1
    log_tempi = sliding_window_view(
        np.pad(np.log(lags / intervals), _TEMPO_RADIUS, "reflect"), width
    )
    medians = np.median(log_tempi, axis=1, keepdims=True)
    residuals = np.exp(np.clip(log_tempi - medians, -0.5, 0.5))
    weights = np.hanning(width + 2)[1:-1]
    weights[_TEMPO_RADIUS] = 0
    return intervals * np.exp(medians[:, 0]) * (residuals @ weights) / weights.sum()


def _summarize_windows(
    posteriors: np.ndarray, starts: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the median and the standard deviation of each window's distribution."""
    totals, targets = posteriors.cumsum(), np.arange(len(starts)) + 0.5
    cells = np.searchsorted(totals, targets)
    medians = cells + 0.5 - (totals[cells] - targets) / posteriors[cells]
    distances = np.arange(len(posteriors)) - medians.repeat(np.diff(offsets))
    variances = np.add.reduceat(posteriors * distances**2, offsets[:-1])
    return medians - offsets[:-1] + starts, np.sqrt(variances)


@compile_kernel(nogil=True, fastmath={"reassoc", "contract"})
def _compute_window_scores(
    chord_evidence: np.ndarray,
    onset_templates: np.ndarray,
    profiles: np.ndarray,
    changes: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Return each frame's onset evidence plus the summed `changes` of the frames before it."""
    scores = np.empty(offsets[-1])
    for chord in range(len(starts)):
        total, template, change = 0.0, onset_templates[chord], changes[chord]
        for index in range(offsets[chord + 1] - offsets[chord]):
            frame = starts[chord] + index
            onset, sustain = np.float32(0), np.float32(0)
            for pitch in range(len(template)):
                onset += template[pitch] * chord_evidence[frame, pitch]
            for pitch in range(len(change)):
                sustain += change[pitch] * profiles[frame, pitch]
            scores[offsets[chord] + index] = onset + total + sustain / 2
            total += float(sustain)
    return scores
