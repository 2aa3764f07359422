"""Training of the note model: cross-entropy gradients and Adam."""

from collections.abc import Iterator, Sequence

import numpy as np

from alignbench_plugins.aligners.note_align.note_features import LAGS
from alignbench_plugins.aligners.note_align.note_model import Weights, apply_network
from alignbench_plugins.notes.training.optimizer import Adam

_HIDDEN_UNITS = (48, 24)
_BATCH_NOTES = 128
_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.02


def initialize_weights(rng: np.random.Generator, lag_count: int, note_count: int) -> Weights:
    """Return random weights for `lag_count` lag features and `note_count` note features."""
    first, second = _HIDDEN_UNITS
    input_scale = (lag_count + note_count) ** -0.5
    arrays = (
        rng.normal(0, input_scale, (lag_count, first)),
        rng.normal(0, input_scale, (note_count, first)),
        np.full(first, 0.1),
        rng.normal(0, first**-0.5, (first, second)),
        np.full(second, 0.1),
        rng.normal(0, second**-0.5, (second, 2)),
        np.array([0, -4]),
    )
    return Weights(*(array.astype(np.float32) for array in arrays))


def compute_loss_and_gradients(
    weights: Weights, lag_features: np.ndarray, note_features: np.ndarray, true_lags: np.ndarray
) -> tuple[float, Weights]:
    """Return the mean cross-entropy of a batch, and its gradient."""
    first, second, probabilities = apply_network(weights, lag_features, note_features)
    note_count, is_unplayed = len(true_lags), np.isnan(true_lags)
    is_outside = np.abs(true_lags) > LAGS[-1]
    targets = np.zeros_like(probabilities)
    targets[..., 0] = np.fmax(1 - np.abs(LAGS - true_lags[:, None]), 0) * ~is_outside[:, None]
    outside = probabilities[is_outside, :, 1]
    targets[is_outside, :, 1] = outside / outside.sum(axis=1, keepdims=True)
    loss = -(
        np.sum(targets[..., 0] * np.log(probabilities[..., 0]))
        + np.log(outside.sum(axis=1)).sum()
        + np.log(np.maximum(1 - probabilities[is_unplayed].sum(axis=(1, 2)), 1e-7)).sum()
    )
    output_error = (probabilities - targets).reshape(-1, 2) / note_count
    output_error[np.abs(output_error) < 1e-12] = 0  # subnormal floats slow the products down
    second_error = (output_error @ weights.output.T) * (second > 0)
    first_error = (second_error @ weights.hidden.T) * (first > 0)
    note_error = first_error.reshape(note_count, len(LAGS), -1).sum(axis=1)
    return float(loss) / note_count, Weights(
        lag_features.reshape(len(lag_features), -1) @ first_error,
        note_features @ note_error,
        note_error.sum(axis=0),
        first.T @ second_error,
        second_error.sum(axis=0),
        second.T @ output_error,
        output_error.sum(axis=0),
    )


def train_weights(
    rng: np.random.Generator,
    weights: Weights,
    rows: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]],
    steps: int,
) -> Iterator[float]:
    """Update `weights` in place with one batch of `rows` per step, and yield each step's loss."""
    optimizers = [Adam() for _ in weights]
    for step in range(1, steps + 1):
        batch = [rows[index] for index in rng.integers(len(rows), size=_BATCH_NOTES)]
        lag_features, note_features, true_lags = map(np.array, zip(*batch, strict=True))
        loss, gradients = compute_loss_and_gradients(
            weights,
            lag_features.transpose(1, 0, 2).astype(np.float32, "C"),
            note_features.T,
            true_lags,
        )
        rate = _LEARNING_RATE * min(step / 100, 1.005 - step / steps)
        for array, gradient, optimizer in zip(weights, gradients, optimizers, strict=True):
            array[:] -= rate * (optimizer.compute_update(gradient) + _WEIGHT_DECAY * array)
        yield loss
