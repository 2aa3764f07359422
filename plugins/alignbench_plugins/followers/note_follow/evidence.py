"""The log-likelihood ratios of the latest frames' note probabilities.

The follower's kernels allocate nothing, and `_nrt=False` removes their reference counting.
"""

import math
from typing import NamedTuple

import numpy as np

from alignbench_plugins.notes.causal.architecture import LAG_COUNT, SUSTAIN_OUTPUT
from alignbench_plugins.notes.spectrum import PITCHES
from alignbench_plugins.numerics.jit import compile_internal_kernel

PITCH_COUNT = len(PITCHES)
MAX_SHIFT = 12
"""The largest transposition in semitones. Rows of evidence have this much padding at each end."""
ROW_LENGTH = PITCH_COUNT + 2 * MAX_SHIFT
FINAL_LAG = 6
"""The lag in frames after which the evidence is no longer revised."""

_PEAK_RADIUS = 3
_HISTORY_FRAMES = LAG_COUNT + _PEAK_RADIUS
_MISS_PROBABILITY = 0.14
_ONSET_PRIOR_SCALE = 0.013
_PEAK_EXPONENT = 1.8
_BACKGROUND_WEIGHT = 0.3
_BACKGROUND_RATE = 0.1
_MAX_BACKGROUND = 0.2
_SUSTAIN_WEIGHT = 0.55
_SUSTAIN_BASELINE = 0.4
_SILENCE_ENERGY = 0.1


class Evidence(NamedTuple):
    """Row k of each array but `background` describes the frame k frames before the latest."""

    onset_probabilities: np.ndarray
    sustain_probabilities: np.ndarray
    onsets: np.ndarray
    """The log-likelihood ratio of an onset of each pitch against none."""
    sustains: np.ndarray
    """Its dot product with a state's unit vector of sounding pitches is a log likelihood."""
    idle: np.ndarray
    """The corresponding log likelihood of sound that is not in the reference."""
    background: np.ndarray
    """Per pitch, the running mean of earlier onset probabilities, which reverberation raises."""


def allocate_evidence() -> Evidence:
    onset_probabilities, sustain_probabilities = np.zeros((2, _HISTORY_FRAMES, PITCH_COUNT), "f4")
    onsets, sustains = np.zeros((2, LAG_COUNT, ROW_LENGTH), "f4")
    idle, background = np.zeros(LAG_COUNT), np.zeros(PITCH_COUNT, "f4")
    return Evidence(onset_probabilities, sustain_probabilities, onsets, sustains, idle, background)


@compile_internal_kernel(fastmath=True, error_model="numpy", _nrt=False)
def update_evidence(evidence: Evidence, probabilities: np.ndarray, typical_peak: float) -> None:
    """Advance `evidence` by a frame of the network's `probabilities`.

    `typical_peak` is the probability of recent onsets. It is low for soft attacks, which then need
    less to count as evidence.
    """
    onsets, sustains = evidence.onset_probabilities, evidence.sustain_probabilities
    for lag in range(_HISTORY_FRAMES - 1, -1, -1):
        onset_row = probabilities[lag] if lag < LAG_COUNT else onsets[lag - 1]
        sustain_row = sustains[lag - 1] if lag else probabilities[SUSTAIN_OUTPUT]
        for pitch in range(PITCH_COUNT):
            onsets[lag, pitch], sustains[lag, pitch] = onset_row[pitch], sustain_row[pitch]
    base_prior = _ONSET_PRIOR_SCALE * typical_peak**_PEAK_EXPONENT
    log_miss = math.log(_MISS_PROBABILITY)
    for pitch in range(PITCH_COUNT):
        oldest = min(onsets[_HISTORY_FRAMES - 1, pitch], _MAX_BACKGROUND)
        evidence.background[pitch] += _BACKGROUND_RATE * (oldest - evidence.background[pitch])
    for lag in range(FINAL_LAG + 1):
        energy = compute_energy(sustains[lag])
        scale = _SUSTAIN_WEIGHT / math.sqrt(energy + _SILENCE_ENERGY)
        evidence.idle[lag] = _SUSTAIN_BASELINE * scale * math.sqrt(energy)
        for pitch in range(PITCH_COUNT):
            evidence.sustains[lag, MAX_SHIFT + pitch] = scale * sustains[lag, pitch]
            value = peak = onsets[lag, pitch]
            log_ratio = log_miss
            if value > 0.1 * _MISS_PROBABILITY * base_prior:  # else negligible
                for other in range(max(lag - _PEAK_RADIUS, 0), lag + _PEAK_RADIUS + 1):
                    peak = max(peak, onsets[other, pitch])
                prior = base_prior + _BACKGROUND_WEIGHT * evidence.background[pitch]
                ratio = value * (value / peak) * (value / peak) / prior
                log_ratio = math.log(_MISS_PROBABILITY + (1 - _MISS_PROBABILITY) * ratio)
            evidence.onsets[lag, MAX_SHIFT + pitch] = log_ratio


@compile_internal_kernel(fastmath=True, _nrt=False)
def compute_dot(template: np.ndarray, row: np.ndarray, offset: int) -> float:
    """Return the dot product of `template` with `PITCH_COUNT` values of `row` from `offset`."""
    total = np.float32(0)
    for index in range(PITCH_COUNT):
        total += template[index] * row[np.uint64(offset) + np.uint64(index)]
    return float(total)


@compile_internal_kernel(_nrt=False)
def compute_energy(row: np.ndarray) -> float:
    """Return the sum of squares of an unpadded `row`."""
    return compute_dot(row, row, np.int64(0))
