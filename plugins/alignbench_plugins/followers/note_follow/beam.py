"""One frame of the beam search: each hypothesis stays in its state or enters a successor."""

import math

import numpy as np

from alignbench_plugins.followers.note_follow.evidence import (
    MAX_SHIFT,
    PITCH_COUNT,
    Evidence,
    compute_dot,
)
from alignbench_plugins.followers.note_follow.hypotheses import Beam, add_hypothesis
from alignbench_plugins.followers.note_follow.reference import Reference
from alignbench_plugins.followers.note_follow.tempo import compute_survival, update_tempo
from alignbench_plugins.numerics.jit import compile_internal_kernel

_REPEAT_LOG_PRIORS = (-1.0, -5.0)
"""Of leaving the unfolding forwards, by skipping a repeat, and backwards."""
_SKIP_LOG_PRIOR = -1.5
"""Of playing an ornament or a very short state together with the next, or not at all."""
_SKIP_FRAMES = 3.0
_MAX_SKIP_PENALTY = 5.0
_START_LOG_PRIOR = -4.0
_START_SHIFTS = np.array([0, -1, 1, -2, 2, -12, 12, -3, 3, -4, 4, -5, 5])
_START_SHIFT_PENALTIES = np.array([0, 4, 5, 7, 7, 7, 9, 9, 9, 9, 9, 9, 9])
_MIN_OVERDUE_HAZARD = 0.01
"""So that a single note is enough evidence to end a long pause."""
_MIN_GAIN = -8.0
"""A successor whose log weight is this far below its parent's is not added."""
_SHARED_FRAMES = 4
"""Within this many frames, two states cannot both take one onset of a pitch as evidence."""


@compile_internal_kernel(error_model="numpy", _nrt=False)
def advance_beam(
    beam: Beam, evidence: Evidence, lag: int, reference: Reference, width: float
) -> None:
    """Update `beam` by row `lag` of `evidence`. No hypothesis is added below `-width`."""
    header, onsets, sustains = beam.header[0], evidence.onsets[lag], evidence.sustains[lag]
    header.frame += 1
    header.idle_score += evidence.idle[lag]
    for index in range(header.count):
        parent = beam.rows[index]
        age, offset = float(header.frame - parent.frame), MAX_SHIFT + parent.shift
        parent.score += compute_dot(reference.sustains[parent.state], sustains, offset)
        survival = compute_survival(age + 0.5, parent.expected_frames, parent.variance)
        stay_probability = min(survival / parent.survival, 1 - 1e-12)
        hazard = max(1 - stay_probability, _MIN_OVERDUE_HAZARD * (age > parent.expected_frames))
        log_hazard = math.log(hazard)
        for branch in range(3):
            state, log_prior = _get_successor(reference, parent.state, parent.tempo, branch)
            if state < 0:
                continue
            weights = reference.onsets[state]
            gain = log_hazard + log_prior + compute_dot(weights, onsets, offset)
            if age < _SHARED_FRAMES and gain > _MIN_GAIN:
                previous_weights = reference.onsets[parent.state]
                gain -= _compute_shared_evidence(weights, previous_weights, onsets[offset:])
            score = parent.score + gain
            if gain > _MIN_GAIN and score > -width:
                tempo = update_tempo(age, parent.expected_frames, parent.tempo, parent.variance)
                add_hypothesis(beam, score, state, parent.shift, tempo, reference.lengths[state])
        parent.survival = survival
        parent.score += math.log(stay_probability)
    for index, shift in enumerate(_START_SHIFTS):
        gain = compute_dot(reference.onsets[0], onsets, MAX_SHIFT + shift)
        score = header.idle_score + _START_LOG_PRIOR - _START_SHIFT_PENALTIES[index] + gain
        if gain > 0 and score > -width:
            tempo = reference.tempo, reference.tempo_variance
            add_hypothesis(beam, score, np.int64(0), shift, tempo, reference.lengths[0])


@compile_internal_kernel(_nrt=False)
def _get_successor(
    reference: Reference, state: int, tempo: float, branch: int
) -> tuple[int, float]:
    """Return a successor of `state`, or -1, and its log prior.

    `branch` is 0 for the next state, 1 for the other choice at a repeat sign, and 2 for a skip.
    """
    successor = reference.successors[state, branch % 2]
    if branch == 0 or successor < 0:
        return successor, 0.0
    if branch == 1:
        return successor, _REPEAT_LOG_PRIORS[int(successor <= state)]
    penalty = min(reference.lengths[successor] * math.exp(tempo) / _SKIP_FRAMES, _MAX_SKIP_PENALTY)
    return reference.successors[successor, 0], _SKIP_LOG_PRIOR - penalty


@compile_internal_kernel(fastmath=True, _nrt=False)
def _compute_shared_evidence(
    weights: np.ndarray, previous_weights: np.ndarray, row: np.ndarray
) -> float:
    """Return the positive terms of `weights` · `row` at the pitches of `previous_weights`."""
    total = zero = np.float32(0)
    for pitch in range(PITCH_COUNT):
        total += weights[pitch] * max(row[pitch], zero) * np.float32(previous_weights[pitch] > zero)
    return float(total)
