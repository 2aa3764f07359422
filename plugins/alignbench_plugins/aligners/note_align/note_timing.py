"""The onset of each note of a played score, its confidence, and whether it was omitted."""

import numpy as np

from alignbench_plugins.aligners.note_align.note_features import (
    build_note_windows,
    generate_note_features,
)
from alignbench_plugins.aligners.note_align.note_model import (
    NoteEstimates,
    estimate_notes,
    load_weights,
)
from alignbench_plugins.aligners.note_align.partial_features import Waveform
from alignbench_plugins.aligners.note_align.refinement import refine_onsets
from alignbench_plugins.aligners.note_align.state_timing import StateTiming, find_compressed_states

_MIN_OMISSION_PROBABILITY = 0.6
_MIN_STATE_OMISSION_PROBABILITY = 0.85
"""Applies to the most probable note of each state, whose omission leaves the state untimed."""
_COMPRESSED_FACTOR = 0.5


def time_notes(
    timing: StateTiming, activations: np.ndarray, evidence: np.ndarray, waveform: Waveform | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each note's onset in fractional frames, NaN if it was not played, and a confidence.

    The confidence is the probability that the onset is within 50 ms or, for NaN, that the note
    was not played. It is 0 outside the played segments.
    """
    windows = build_note_windows(timing)
    blocks = generate_note_features(timing, windows, activations, evidence)
    estimates = estimate_notes(load_weights(), windows, blocks)
    frames = estimates.frames if waveform is None else refine_onsets(estimates, waveform)
    is_omitted, omission = _find_omitted_notes(estimates), estimates.omission_probabilities
    confidence = np.where(is_omitted, omission, (1 - omission) * estimates.hit_probabilities)
    confidence[find_compressed_states(timing)[windows.states] & ~is_omitted] *= _COMPRESSED_FACTOR
    frames = np.where(is_omitted, np.nan, frames.clip(0, len(evidence) - 1))
    return np.r_[frames, np.nan][windows.note_rows], np.r_[confidence, 0][windows.note_rows]


def _find_omitted_notes(estimates: NoteEstimates) -> np.ndarray:
    states, probabilities = estimates.windows.states, estimates.omission_probabilities
    minima = np.ones(states[-1] + 1)
    np.minimum.at(minima, states, probabilities)
    return probabilities > np.where(
        probabilities > minima[states], _MIN_OMISSION_PROBABILITY, _MIN_STATE_OMISSION_PROBABILITY
    )
