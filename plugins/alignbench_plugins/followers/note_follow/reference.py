"""A score, a MIDI file or a recording as the chain of states that the follower moves along."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from alignbench import InputError, Notation, Recording
from alignbench_plugins.aligners.note_align.score_states import build_score_states, get_note_spans
from alignbench_plugins.followers.note_follow.front_end import CausalFrontEnd
from alignbench_plugins.notes.causal.architecture import SUSTAIN_OUTPUT
from alignbench_plugins.notes.causal.spectrum import FRAME_SECONDS

_CHORD_EXPONENT = 0.4
"""The notes of a chord are not independent evidence: each weighs the chord's size to minus this."""
_ORNAMENT_LEAD = 0.01
"""How far before its chord's position an ornament is reported, in the unit of the axis."""
_MAX_PROGRESS = 0.9
_ONSET_MARGIN_SECONDS = 0.06
_SAMPLE_RATE = 22_050
_REFERENCE_LAG = 6
_MIN_ONSET_STRENGTH = 0.03
_RECORDING_JUMP_PENALTY = 7.0
"""The states of a recording have wrong pitches, so a similar passage often matches better."""


class Reference(NamedTuple):
    """One row per state. A state begins with the onsets of a chord."""

    positions: np.ndarray
    lengths: np.ndarray
    """The distance to the next state; about 0 within an ornament."""
    spans: np.ndarray
    """How far the reported position may advance before the next state is detected."""
    onsets: np.ndarray
    """Shape `(states, pitches)`: the weight of each pitch's onset evidence."""
    sustains: np.ndarray
    """Shape `(states, pitches)`: unit vectors of the sounding pitches."""
    successors: np.ndarray
    """Shape `(states, 2)`: the next state, and another that a repeat sign allows; -1 for none."""
    tempo: float
    """The prior mean of the log of frames per unit of the axis."""
    tempo_variance: float
    jump_penalty: float = 0.0
    """Subtracted from the log prior of every jump."""


def build_score_reference(notation: Notation) -> Reference:
    """Return the states of a score or a MIDI file."""
    if not len(notation.notes):
        raise InputError("note-follow needs a reference with at least one note; got 0.")
    states = build_score_states(notation, np.empty(0))
    positions = states.positions[np.searchsorted(states.chords, states.chords)]
    is_main = ~notation.notes["is_grace"]
    main_states = states.note_states[is_main]
    sums, counts = (
        np.bincount(states.chords[main_states], weights, states.chords[-1] + 1)
        for weights in (main_states, None)
    )
    is_early = np.arange(len(positions)) < (sums // np.maximum(counts, 1))[states.chords]
    reference = _build_reference(
        positions,
        get_note_spans(notation)[1].max(),
        states.onsets,
        states.sustains,
        is_seconds=notation.axis == "seconds",
    )
    _add_repeat_edges(notation, positions, reference.successors)
    reported = np.maximum(positions - _ORNAMENT_LEAD * is_early, min(positions[0], 0))
    return reference._replace(positions=reported)


def build_recording_reference(recording: Recording) -> Reference:
    """Return a state for each onset that the causal network finds in `recording`."""
    samples = np.pad(recording.audio(_SAMPLE_RATE), (0, _SAMPLE_RATE // 2))
    outputs = [_REFERENCE_LAG, SUSTAIN_OUTPUT]
    frames = np.array(
        [
            frame.probabilities[outputs]
            for frame in CausalFrontEnd(_SAMPLE_RATE).process_block(samples)
        ]
    )
    onsets, sustains = frames[_REFERENCE_LAG - 1 :, 0], frames[:, 1]
    strengths = np.square(onsets).sum(axis=1)
    peaks = find_peaks(np.r_[0, strengths[1:]], height=_MIN_ONSET_STRENGTH, distance=4)[0] - 1
    if not len(peaks):
        raise InputError("note-follow found no note in the reference recording.")
    reference = _build_reference(
        (peaks + 0.5) * FRAME_SECONDS,
        recording.duration,
        np.array([onsets[peak : peak + 3].max(axis=0) for peak in peaks]),
        np.add.reduceat(sustains, peaks + 2),
        is_seconds=True,
    )
    return reference._replace(jump_penalty=_RECORDING_JUMP_PENALTY)


def _build_reference(
    positions: np.ndarray, end: float, onsets: np.ndarray, sustains: np.ndarray, *, is_seconds: bool
) -> Reference:
    lengths = np.diff(positions, append=max(end, positions[-1])).astype(float)
    if is_seconds:
        spans, seconds_per_unit, deviation = np.maximum(lengths - _ONSET_MARGIN_SECONDS, 0), 1, 0.3
    else:
        # The geometric mean of two guesses: 0.8 s per quarter note, and 0.33 s per state. They are
        # slow because a real onset corrects a slow prior, but a false one confirms a fast prior.
        typical_length = np.median(lengths[lengths > 0]) if lengths.any() else 1
        spans, deviation = _MAX_PROGRESS * lengths, 0.6
        seconds_per_unit = np.sqrt(0.8 * 0.33 / typical_length)
    onsets = onsets * (onsets > 0.2 * onsets.max(axis=1, keepdims=True))
    weights = onsets * np.maximum(onsets.sum(axis=1, keepdims=True), 0.1) ** -_CHORD_EXPONENT
    successors = np.full((len(positions), 2), -1)
    successors[:-1, 0] = np.arange(1, len(positions))
    return Reference(
        positions.astype(float),
        lengths,
        spans,
        weights.astype(np.float32),
        (sustains / (np.linalg.norm(sustains, axis=1, keepdims=True) + 1e-9)).astype(np.float32),
        successors,
        float(np.log(seconds_per_unit / FRAME_SECONDS)),
        deviation**2,
    )


def _add_repeat_edges(notation: Notation, positions: np.ndarray, successors: np.ndarray) -> None:
    """Where the unfolding makes a choice, link to the nearest bar that the other choice reaches."""
    if notation.written is None:
        return
    written = notation.bars["written_index"]
    first_states = np.searchsorted(positions, notation.bars["onset_quarter"] - 1e-6)
    for bar, (current, following) in enumerate(pairwise(written)):
        for other in set(notation.written.successors[current]) - {following}:
            matches = np.flatnonzero((written == other) & (first_states < len(positions)))
            if len(matches) and first_states[bar + 1] > 0:
                target = matches[min(int(np.searchsorted(matches, bar + 1)), len(matches) - 1)]
                successors[first_states[bar + 1] - 1, 1] = first_states[target]
