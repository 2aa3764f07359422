"""Frame-level features whose dot products measure the evidence for a match."""

from typing import NamedTuple

import numpy as np

from alignbench_plugins.aligners.onset_dtw.coarse_features import pool_activations
from alignbench_plugins.aligners.onset_dtw.pitch_vectors import (
    compute_squared_norms,
    enhance_peaks,
    fold_to_chroma,
)
from alignbench_plugins.notes.features import FULL_SCALE
from alignbench_plugins.notes.network import FRAME_CHANNEL, ONSET_CHANNEL

_CHROMA_WEIGHT = 0.2
_ONSET_NORM_FLOOR = 1.0
_SUSTAIN_NORM_FLOOR = 0.3
"""Vectors with norms below these floors are not scaled up to unit norm."""
_ONSET_FRAMES = 2
_BROADBAND_WEIGHT = 0.5
"""Weight of the dimension that marks an onset of any pitch."""


class FineFeatures(NamedTuple):
    onsets: np.ndarray
    """Shape `(frames, dimensions)`; unit norm at the peak of a strong note or chord onset."""
    sustains: np.ndarray
    """The last column is the norm of the others, which is 1 except in near silence."""
    factor: int


def compute_fine_features(notes: np.ndarray, factor: int = 1) -> FineFeatures:
    """Return the features of `notes`, pooled by `factor` frames."""
    activations = pool_activations(notes[:, ONSET_CHANNEL], factor)
    # The power of 0.75 increases the weight of weak onsets; square roots are faster than `**`.
    activations *= np.sqrt(activations)
    onsets = _compute_pitch_vectors(np.sqrt(activations, out=activations))
    onsets[:, -1] *= _BROADBAND_WEIGHT
    # An onset is shorter than a pooled frame, so the mean understates it.
    norm_floor = _ONSET_NORM_FLOOR * FULL_SCALE**0.75 / factor**0.3
    radius = -(-_ONSET_FRAMES // factor)
    power = np.pad(compute_squared_norms(onsets), radius)
    local_max_power = np.max([power[k : k + len(onsets)] for k in range(2 * radius + 1)], axis=0)
    onsets *= 1 / np.sqrt(local_max_power + norm_floor**2)[:, None]
    sustains = _compute_pitch_vectors(pool_activations(notes[:, FRAME_CHANNEL], factor))
    sustains *= 1 / np.hypot(sustains[:, -1:], _SUSTAIN_NORM_FLOOR * FULL_SCALE)
    return FineFeatures(onsets, sustains, factor)


def _compute_pitch_vectors(activations: np.ndarray) -> np.ndarray:
    """Return each frame's enhanced peaks, their chroma, and the norm of both."""
    peaks = enhance_peaks(activations)
    chroma = _CHROMA_WEIGHT * fold_to_chroma(peaks)
    norms = np.sqrt(compute_squared_norms(peaks) + compute_squared_norms(chroma))
    return np.column_stack([peaks, chroma, norms])
