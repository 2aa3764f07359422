"""Hypotheses of a jump to anywhere in the reference, found with a fixed budget per event.

An event is a frame in which the onset probabilities peak.
"""

import math
from typing import NamedTuple

import numpy as np

from alignbench_plugins.followers.note_follow.evidence import (
    FINAL_LAG,
    MAX_SHIFT,
    PITCH_COUNT,
    ROW_LENGTH,
    Evidence,
    compute_dot,
    compute_energy,
)
from alignbench_plugins.followers.note_follow.hypotheses import Beam, add_hypothesis
from alignbench_plugins.followers.note_follow.reference import Reference
from alignbench_plugins.followers.note_follow.tempo import (
    compute_expected_frames,
    compute_survival,
    update_tempo,
)
from alignbench_plugins.numerics.jit import compile_internal_kernel

_MIN_EVENT_STRENGTH = 0.03
_MIN_EVENT_FRAMES = 3
_INDEXED_PITCH_COUNT = 6
_QUERY_PITCH_COUNT = 3
_CANDIDATES_PER_KEY = 96
_JUMP_LOG_PRIOR = -12.0
_LOST_LOG_PRIOR = -9.0
_MID_START_LOG_PRIOR = -4.0
_MID_START_SLOPE = 0.5
"""Of two equal passages, a start is taken to be in the earlier one."""
_DISTANCE_STATES = 50.0
_JUMP_TEMPO_VARIANCE = 0.08
_SHIFT_PENALTY = 4.0
_ORIGIN_UPDATE_RATE = 0.2
_HEADER = np.dtype(
    [
        ("event_frame", "i8"),  # of the previous event
        ("event_score", "f8"),  # the best log weight just before that event
        ("origin_state", "i8"),  # the last state that was followed with confidence; -1 for none
        ("origin_tempo", "f8"),
        ("query_count", "i8"),
    ]
)


class Relocator(NamedTuple):
    header: np.ndarray
    """One record."""
    key_starts: np.ndarray
    key_states: np.ndarray
    candidates: np.ndarray
    last_queries: np.ndarray
    """Per state, the `query_count` at which it was last a candidate."""
    pitches: np.ndarray
    """The strongest pitch indices of the previous and the current event; negative for none."""
    event_onsets: np.ndarray
    """The onset evidence of the previous event."""
    event_sustains: np.ndarray
    """The sum of the sustain evidence since the previous event."""


def build_relocator(reference: Reference) -> Relocator:
    header = np.zeros(1, _HEADER)
    header["origin_state"] = -1
    key_starts, key_states = build_pair_index(reference.onsets)
    return Relocator(
        header,
        key_starts,
        key_states,
        np.zeros(_QUERY_PITCH_COUNT**2 * _CANDIDATES_PER_KEY, int),
        np.zeros(len(reference.onsets), int),
        np.full((2, _QUERY_PITCH_COUNT), -PITCH_COUNT),
        np.zeros(ROW_LENGTH, np.float32),
        np.zeros(ROW_LENGTH, np.float32),
    )


def build_pair_index(onsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `starts, states`: key k has the states `states[starts[k] : starts[k + 1]]`.

    The key of a pitch q in a state and a pitch p in the state before is p × pitch count + q.
    """
    pitch_count = onsets.shape[1]
    pitches = np.argsort(onsets, axis=1, stable=True)[:, -_INDEXED_PITCH_COUNT:]
    is_played = np.take_along_axis(onsets, pitches, axis=1) > 0
    previous, first, second = np.nonzero(is_played[:-1, :, None] & is_played[1:, None, :])
    keys = pitches[previous, first] * pitch_count + pitches[previous + 1, second]
    order = np.argsort(keys, stable=True)
    return np.searchsorted(keys[order], np.arange(pitch_count**2 + 1)), previous[order] + 1


@compile_internal_kernel(_nrt=False)
def update_origin(relocator: Relocator, state: int, tempo: float) -> None:
    """Record `state` and `tempo` as followed with confidence."""
    header = relocator.header[0]
    rate = 1.0 if header.origin_state < 0 else _ORIGIN_UPDATE_RATE
    header.origin_state = state
    header.origin_tempo += rate * (tempo - header.origin_tempo)


@compile_internal_kernel(_nrt=False)
def detect_event(relocator: Relocator, evidence: Evidence, frame: int) -> bool:
    """Consume row `FINAL_LAG` of `evidence`; return whether the onset strength peaks in it."""
    for column in range(ROW_LENGTH):
        relocator.event_sustains[column] += evidence.sustains[FINAL_LAG, column]
    strength = compute_energy(evidence.onset_probabilities[FINAL_LAG])
    for lag in range(FINAL_LAG - 2, FINAL_LAG):
        if compute_energy(evidence.onset_probabilities[lag]) > strength:
            return False
    # A peak can move by a frame between two estimates, so the frame just after one also counts.
    is_peak = strength > 0.9 * compute_energy(evidence.onset_probabilities[FINAL_LAG + 1])
    is_new = frame - relocator.header[0].event_frame >= _MIN_EVENT_FRAMES
    return is_peak and is_new and strength > _MIN_EVENT_STRENGTH


@compile_internal_kernel(error_model="numpy", _nrt=False)
def add_jumps(
    relocator: Relocator,
    beam: Beam,
    evidence: Evidence,
    reference: Reference,
    current_shift: int,
    is_lost: bool,
    width: float,
) -> None:
    """Add the paths that jumped at the previous event and enter their second state at this one.

    Their weights have the same terms as those in `beam`. None is added below `-width`.
    """
    header, pitches, frame = relocator.header[0], relocator.pitches, beam.header[0].frame
    onsets, frames = evidence.onsets[FINAL_LAG], float(frame - header.event_frame)
    _find_strongest_pitches(evidence.onset_probabilities[FINAL_LAG], pitches[1])
    tempo, variance = header.origin_tempo, _JUMP_TEMPO_VARIANCE
    if header.origin_state < 0:
        tempo, variance = reference.tempo, reference.tempo_variance
    for shift in range(current_shift - is_lost, current_shift + is_lost + 1):
        offset = MAX_SHIFT + shift
        for index in range(_find_candidates(relocator, shift) if abs(shift) <= MAX_SHIFT else 0):
            state = relocator.candidates[index]
            score = (
                header.event_score
                + _compute_jump_prior(state, header.origin_state, len(reference.lengths), is_lost)
                - reference.jump_penalty
                - _SHIFT_PENALTY * abs(shift - current_shift)
                + compute_dot(reference.onsets[state - 1], relocator.event_onsets, offset)
                + compute_dot(reference.sustains[state - 1], relocator.event_sustains, offset)
                + compute_dot(reference.onsets[state], onsets, offset)
            )
            expected_frames = compute_expected_frames(reference.lengths[state - 1], tempo)
            score += math.log(
                compute_survival(frames - 1, expected_frames, variance)
                - compute_survival(frames + 1, expected_frames, variance)
            )
            if score > -width:
                updated = update_tempo(frames, expected_frames, tempo, variance)
                add_hypothesis(beam, score, state, shift, updated, reference.lengths[state])
    header.event_frame, header.event_score = frame, 0
    for column in range(ROW_LENGTH):
        relocator.event_onsets[column], relocator.event_sustains[column] = onsets[column], 0
    for rank in range(_QUERY_PITCH_COUNT):
        pitches[0, rank] = pitches[1, rank]


@compile_internal_kernel(_nrt=False)
def _find_strongest_pitches(probabilities: np.ndarray, pitches: np.ndarray) -> None:
    """Fill `pitches` with the indices of the highest `probabilities`, down to a tenth of them."""
    limit, threshold = np.inf, 0.0
    for rank in range(len(pitches)):
        pitches[rank], best = -PITCH_COUNT, threshold
        for pitch in range(PITCH_COUNT):
            if best < probabilities[pitch] < limit:
                pitches[rank], best = pitch, probabilities[pitch]
        limit, threshold = best, max(threshold, 0.1 * best)


@compile_internal_kernel(error_model="numpy", _nrt=False)
def _find_candidates(relocator: Relocator, shift: int) -> int:
    """Fill `candidates` with distinct states that share a key with `pitches`; return the count."""
    header, count = relocator.header[0], 0
    header.query_count += 1
    for first in relocator.pitches[0]:
        for second in relocator.pitches[1]:
            if min(first, second) < shift or max(first, second) - shift >= PITCH_COUNT:
                continue
            key = (first - shift) * PITCH_COUNT + second - shift
            start, stop = relocator.key_starts[key], relocator.key_starts[key + 1]
            # A long list is sampled, at an offset that changes from event to event.
            step = (stop - start) // _CANDIDATES_PER_KEY + 1
            for index in range(start + header.event_frame % step, stop, step):
                state = relocator.key_states[index]
                if relocator.last_queries[state] != header.query_count:
                    relocator.last_queries[state] = header.query_count
                    relocator.candidates[count] = state
                    count += 1
    return count


@compile_internal_kernel(error_model="numpy")
def _compute_jump_prior(state: int, origin_state: int, state_count: int, is_lost: bool) -> float:
    """Return the log prior of a jump to `state`, or of a start there if `origin_state` is -1."""
    if origin_state < 0:
        return _MID_START_LOG_PRIOR - math.log(state_count) - _MID_START_SLOPE * state / state_count
    distance_penalty = math.log1p(abs(state - origin_state) / _DISTANCE_STATES)
    return (_LOST_LOG_PRIOR if is_lost else _JUMP_LOG_PRIOR) - distance_penalty
