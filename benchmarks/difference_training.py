"""Fitting one network of the note classifier."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from alignbench.differences.note_classifier import NOTE_KINDS, generate_predictors
from alignbench.differences.note_evidence import compute_presence
from benchmarks.difference_examples import UNLABELLED, LabelledCandidates

_SET_SIZES = 3, 4, 6, 6, 11
_CERTAIN_DEVIATION, _MIN_SAMPLING_PROBABILITY = 8.0, 0.03
"""A negative example is sampled with the square of its presence's deviation over the first."""
_HIDDEN_SIZES = 32, 16
_STEP_COUNT, _BATCH_SIZE, _LEARNING_RATE = 1000, 256, 3e-3
_PENALTY, _NEGATIVE_WEIGHT = 0.03, 3
"""With a weaker penalty, the network is confident about a few masked notes, which set the null."""


def sample_examples(
    candidates: LabelledCandidates, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return predictors and labels from random sets of recordings, with few easy negatives."""
    examples, recording_count = [], len(candidates.values)
    for size in _SET_SIZES:
        order = rng.permutation(recording_count)
        size = min(size, recording_count)
        for columns in np.resize(order, (round(recording_count / size), size)):
            values, labels = candidates.values[columns], candidates.labels[columns]
            presence = compute_presence(values)
            deviations = np.nan_to_num(presence - np.median(presence, axis=0)) / _CERTAIN_DEVIATION
            is_sampled = rng.random(labels.shape) < deviations**2 + _MIN_SAMPLING_PROBABILITY
            is_kept = np.where(labels > 0, (labels != 0).sum(axis=0) == 1, is_sampled)
            is_kept &= (labels != UNLABELLED) & np.isfinite(presence).all(axis=0)
            predictors = generate_predictors(values, candidates.evidence.pitch_indices)
            examples += [
                (rows[mask], targets[mask])
                for rows, targets, mask in zip(predictors, labels, is_kept, strict=True)
            ]
    predictors, labels = map(np.concatenate, zip(*examples, strict=True))
    return predictors, labels


def fit_network(
    examples: Sequence[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return one network's weights, fitted by Adam, in the shapes that `compute_log_odds` takes."""
    predictors, labels = map(np.concatenate, zip(*examples, strict=True))
    mean, scale = predictors.mean(axis=0), predictors.std(axis=0)
    predictors = (predictors - mean) / scale
    targets = (labels[:, None] == 1 + np.arange(len(NOTE_KINDS))).astype(np.float32)
    parameters = [
        array.astype(np.float32)
        for inputs, outputs in pairwise([len(mean), *_HIDDEN_SIZES, len(NOTE_KINDS)])
        for array in (rng.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs))
    ]
    moments = [np.zeros((2, *array.shape), np.float32) for array in parameters]
    batches = rng.integers(len(labels), size=(_STEP_COUNT, _BATCH_SIZE))
    for step, rows in enumerate(batches, 1):
        rate = _LEARNING_RATE * (1 - step / _STEP_COUNT) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = _compute_gradients(parameters, predictors[rows], targets[rows])
        for array, gradient, (first, second) in zip(parameters, gradients, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            array -= rate * first / (np.sqrt(second) + 1e-6)
    parameters[0] /= scale[:, None]
    parameters[1] -= mean @ parameters[0]
    return {f"weights{index}": array[None] for index, array in enumerate(parameters[::2])} | {
        f"bias{index}": array[None, None] for index, array in enumerate(parameters[1::2])
    }


def _compute_gradients(
    parameters: Sequence[np.ndarray], predictors: np.ndarray, targets: np.ndarray
) -> list[np.ndarray]:
    """Return the gradients of the penalised cross-entropy. Weights and biases alternate."""
    activations = [predictors]
    for weights, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        activations.append(np.maximum(activations[-1] @ weights + bias, 0))
    errors = expit(activations[-1] @ parameters[-2] + parameters[-1]) - targets
    errors *= np.where(targets, 1, _NEGATIVE_WEIGHT) / len(targets)
    gradients = []
    for inputs, weights in zip(activations[::-1], parameters[-2::-2], strict=True):
        gradients[:0] = inputs.T @ errors + _PENALTY * weights, errors.sum(axis=0)
        errors = errors @ weights.T * (inputs > 0)
    return gradients
