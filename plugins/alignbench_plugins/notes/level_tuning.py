"""Estimation of a recording's level and tuning over time."""

from dataclasses import dataclass

import numpy as np

from alignbench.dsp import interpolate_peak, smooth_hann
from alignbench_plugins.notes.spectrum import SAMPLE_RATE
from alignbench_plugins.numerics.stft import compute_magnitudes

_WINDOW_SAMPLES = 2048
_HOP_SECONDS = _WINDOW_SAMPLES / SAMPLE_RATE
_BLOCK_FRAMES = 144
_LEVEL_BINS = slice(15, 750)  # 80 Hz to 4 kHz, which leaves out rumble
_TUNING_BINS = slice(28, 372)  # 150 Hz to 2 kHz, where partials are resolved and nearly harmonic
_LEVEL_SECONDS = 3.0
_DRIFT_SECONDS = (24.0, 6.0)
_MIN_COHERENCE = 0.35
_STEP_WINDOW_FRAMES = 22
_MIN_STEP_CENTS, _MIN_STEP_RATIO = 12.0, 3.0
"""A step between two windows exceeds this, and this many times the change to the next windows."""
_MIN_STEP_COHERENCE = 0.45
"""Voices stay below this coherence, so a phrase that is sung flat is not a step."""
_MIN_LEVEL_FRACTION = 0.02
"""Floor of the level curve, as a fraction of its 90th percentile."""
_GLOBAL_TUNING_WEIGHT = 0.3
"""Weight of the global tuning, which noise and silence then take."""


@dataclass(frozen=True, eq=False)
class LevelTuningCurves:
    """Curves with one value per `_HOP_SECONDS` (0.19 s)."""

    level: np.ndarray
    """Positive, and proportional to the amplitude of the surrounding seconds."""
    cents: np.ndarray
    """Offset from A = 440 Hz. It is unwrapped between steps, so tape drift can exceed ±50."""
    step_seconds: np.ndarray
    """The times at which `cents` is discontinuous."""

    def interpolate_level(self, seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds / _HOP_SECONDS, np.arange(len(self.level)), self.level)

    def get_cents(self, seconds: float) -> float:
        return float(self.cents.take(round(seconds / _HOP_SECONDS), mode="clip"))


def estimate_level_and_tuning(samples: np.ndarray) -> LevelTuningCurves:
    """Return the level and tuning curves of mono `samples` at `SAMPLE_RATE`."""
    frame_count = len(samples) // _WINDOW_SAMPLES + 1
    energy, phasors = np.empty(frame_count), np.empty(frame_count, dtype=complex)
    for start in range(0, frame_count, _BLOCK_FRAMES):
        stop = min(start + _BLOCK_FRAMES, frame_count)
        spectra = compute_magnitudes(
            samples, start, stop, window=_WINDOW_SAMPLES, hop=_WINDOW_SAMPLES
        )
        energy[start:stop] = np.square(spectra[:, _LEVEL_BINS]).sum(axis=1)
        phasors[start:stop] = _compute_tuning_phasors(spectra[:, _TUNING_BINS].T)
    level = np.sqrt(_smooth_curve(energy, _LEVEL_SECONDS))
    nonzero_level = level[level > 0]
    floor = _MIN_LEVEL_FRACTION * np.quantile(nonzero_level, 0.9) if len(nonzero_level) else 1.0
    steps = _find_tuning_steps(phasors, energy > floor**2)
    cents = np.concatenate([_estimate_cents(part) for part in np.split(phasors, steps)])
    return LevelTuningCurves(np.maximum(level, floor), cents, (steps - 0.5) * _HOP_SECONDS)


def _find_tuning_steps(phasors: np.ndarray, is_audible: np.ndarray) -> np.ndarray:
    """Return the frames at which one steady tuning changes to another, as between joined takes."""
    frames, size = np.flatnonzero(is_audible), _STEP_WINDOW_FRAMES
    if len(frames) <= 4 * size:
        return np.empty(0, int)
    totals = np.append(0, phasors[frames].cumsum())
    means = (totals[size:] - totals[:-size]) / size
    windows = np.array([means[k * size : len(means) - (3 - k) * size] for k in range(4)])
    before, change, after = np.abs(np.angle(windows[1:] * windows[:-1].conj())) * 50 / np.pi
    is_step = (change > _MIN_STEP_CENTS) & (change > _MIN_STEP_RATIO * np.maximum(before, after))
    is_step &= np.abs(windows).min(axis=0) > _MIN_STEP_COHERENCE
    strengths = np.abs(windows[2] - windows[1]) * is_step
    steps = []
    while strengths.any():
        index = int(strengths.argmax())
        steps.append(frames[index + 2 * size])
        strengths[max(index - 2 * size, 0) : index + 2 * size] = 0
    return np.array(sorted(steps), int)


def _estimate_cents(phasors: np.ndarray) -> np.ndarray:
    """Return a continuous tuning curve whose median is within ±50 cents."""
    slow, fast = (_smooth_curve(phasors, seconds) for seconds in _DRIFT_SECONDS)
    # Fast drift cancels only in the long window; vibrato cancels in both windows.
    has_fast_drift = np.abs(fast).mean() > max(1.25 * np.abs(slow).mean(), _MIN_COHERENCE)
    local = (fast if has_fast_drift else slow) + _GLOBAL_TUNING_WEIGHT * phasors.mean()
    cents = np.unwrap(np.angle(local)) * 100 / (2 * np.pi)
    return cents - 100 * np.round(np.median(cents) / 100)


def _compute_tuning_phasors(spectra: np.ndarray) -> np.ndarray:
    """Return each frame's weighted mean phasor of spectral peaks, with a period of one semitone.

    `spectra` has shape `(bins, frames)`.
    """
    middle, frame_count = spectra[1:-1], spectra.shape[1]
    thresholds = np.maximum(np.maximum(spectra[:-2], spectra[2:]), 0.05 * spectra.max(axis=0))
    lower_bin, frame = np.divmod(np.flatnonzero(middle > thresholds), frame_count)
    left, top, right = np.log(spectra[lower_bin + np.arange(3)[:, None], frame] + np.float64(1e-30))
    vertex = interpolate_peak(left, top, right)
    hertz = (_TUNING_BINS.start + lower_bin + 1 + vertex) * SAMPLE_RATE / _WINDOW_SAMPLES
    weights = np.exp(top)
    weights /= np.bincount(frame, weights)[frame]
    phasors = np.zeros(frame_count, dtype=complex)
    np.add.at(phasors, frame, weights * np.exp(2j * np.pi * 12 * np.log2(hertz / 440)))
    return phasors


def _smooth_curve(values: np.ndarray, seconds: float) -> np.ndarray:
    """Return the Hann-weighted moving average of `values` over `seconds`."""
    half = round(seconds / _HOP_SECONDS / 2)
    return smooth_hann(values, 2 * half - 1, "symmetric")
