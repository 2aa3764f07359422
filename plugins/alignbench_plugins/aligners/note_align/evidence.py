"""The evidence that a performance's activations give for onsets and for sounding pitches."""

import numpy as np

from alignbench_plugins.aligners.onset_dtw.pitch_vectors import (
    append_chroma,
    compute_squared_norms,
    enhance_peaks,
)
from alignbench_plugins.notes.features import FULL_SCALE
from alignbench_plugins.notes.network import ONSET_CHANNEL
from alignbench_plugins.numerics.jit import compile_kernel

_ACTIVATION_FLOOR = 0.01
_BACKGROUND_FRAMES = 75
_BACKGROUND_WEIGHT = 0.5
_ODDS_MARGIN = 1.15
_CHROMA_WEIGHT = 0.5
_NORM_FLOOR = 0.3


def compute_onset_evidence(activations: np.ndarray) -> np.ndarray:
    """Return `(frames, pitches)` log ratios of the onset odds to their mean in nearby frames."""
    odds = activations[:, ONSET_CHANNEL] * np.float32(1 / FULL_SCALE)
    odds /= _ODDS_MARGIN - odds
    radius = _BACKGROUND_FRAMES // 2
    _divide_by_background(np.pad(odds, ((radius, radius), (0, 0)), "symmetric"), odds)
    return np.log(odds, out=odds)


@compile_kernel(nogil=True, error_model="numpy")
def _divide_by_background(padded: np.ndarray, odds: np.ndarray) -> None:
    """Divide `odds` in place by a running mean of `padded`. SciPy is slow along the first axis."""
    totals = np.zeros(odds.shape[1])
    offset = (1 - _BACKGROUND_WEIGHT) * 0.03 + _ACTIVATION_FLOOR
    for row in range(len(padded)):
        for pitch in range(len(totals)):
            totals[pitch] += padded[row, pitch]
        frame = row - _BACKGROUND_FRAMES + 1
        if frame >= 0:
            for pitch in range(len(totals)):
                background = totals[pitch] * (_BACKGROUND_WEIGHT / _BACKGROUND_FRAMES) + offset
                odds[frame, pitch] = (odds[frame, pitch] + _ACTIVATION_FLOOR) / background
                totals[pitch] -= padded[frame, pitch]


def compute_pitch_profiles(strengths: np.ndarray) -> np.ndarray:
    """Return pitch and chroma vectors of `strengths`, with unit norm except in near silence."""
    profiles = append_chroma(enhance_peaks(strengths), _CHROMA_WEIGHT)
    profiles /= np.sqrt(compute_squared_norms(profiles) + _NORM_FLOOR**2)[:, None]
    return profiles
