"""A perceptron that corrects each note's onset from the rise of its partials."""

from collections.abc import Mapping

import numpy as np
from scipy.special import logit

from alignbench_plugins.aligners.note_align.note_model import NoteEstimates, load_arrays
from alignbench_plugins.aligners.note_align.partial_features import (
    Waveform,
    compute_partial_features,
)

MAX_SHIFT_FRAMES = 1.75
_LAYER_COUNT = 3
_MAX_TRUSTED_SPREAD_FRAMES = 0.75
"""A wider posterior marks a masked attack, whose correction is scaled down."""


def refine_onsets(estimates: NoteEstimates, waveform: Waveform) -> np.ndarray:
    """Return `estimates.frames`, each corrected by up to `MAX_SHIFT_FRAMES`."""
    shifts = apply_perceptron(load_arrays(), compute_refinement_features(estimates, waveform))
    shifts /= np.maximum(estimates.spreads / _MAX_TRUSTED_SPREAD_FRAMES, 1) ** 2
    return estimates.frames + shifts.clip(-MAX_SHIFT_FRAMES, MAX_SHIFT_FRAMES)


def compute_refinement_features(estimates: NoteEstimates, waveform: Waveform) -> np.ndarray:
    """Return the float32 inputs of the perceptron, shape `(notes, n)`."""
    logits = logit(estimates.omission_probabilities.clip(1e-4, 1 - 1e-4)) / 2 + 2
    columns = [
        compute_partial_features(waveform, estimates.windows, estimates.frames),
        estimates.note_features.T,
        logits,
        np.log(1.01 - estimates.hit_probabilities) + 3,
        estimates.spreads,
        np.tanh((estimates.frames - estimates.windows.centres) / 3),
    ]
    return np.column_stack(columns).astype(np.float32)


def apply_perceptron(arrays: Mapping[str, np.ndarray], values: np.ndarray) -> np.ndarray:
    """Return the linear output of the perceptron in `arrays`, for each row of `values`."""
    for index in range(_LAYER_COUNT):
        inputs = np.maximum(values, 0) if index else values
        values = inputs @ arrays[f"shift_weights{index}"] + arrays[f"shift_bias{index}"]
    return values[:, 0].astype(float)
