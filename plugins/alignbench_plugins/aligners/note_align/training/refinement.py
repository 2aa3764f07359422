"""Training of the perceptron that corrects each note's onset."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from alignbench_plugins.aligners.note_align.refinement import MAX_SHIFT_FRAMES

_BATCH_NOTES = 256
_EPOCHS_PER_RATE = 3
_LEARNING_RATES = (2e-3, 2e-3, 2e-3, 2e-3, 1e-3, 5e-4, 2e-4, 5e-5)


def train_perceptron(features: np.ndarray, true_shifts: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays for `apply_perceptron`. `true_shifts` is in frames, and NaN if omitted."""
    is_near = np.abs(true_shifts) < MAX_SHIFT_FRAMES
    inputs, targets = features[is_near], true_shifts[is_near].astype(np.float32)
    model = MLPRegressor(
        hidden_layer_sizes=(64, 32),
        alpha=0.02,
        batch_size=_BATCH_NOTES,
        max_iter=_EPOCHS_PER_RATE,
        random_state=np.random.RandomState(0),
        warm_start=True,
        tol=0,
    )
    for rate in _LEARNING_RATES:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(learning_rate_init=rate).fit(inputs, targets)
    arrays = {}
    for index, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        # Weight decay leaves subnormal values, which slow the products down.
        arrays[f"shift_weights{index}"] = weights * (np.abs(weights) > 1e-6)
        arrays[f"shift_bias{index}"] = bias
    return arrays
