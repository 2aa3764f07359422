"""A small network that gives each note's onset, its confidence, and whether it was played."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d

from alignbench_plugins.aligners.note_align.note_features import LAGS, NoteWindows

WEIGHTS_FILE = Path(__file__).with_name("note_model.npz")
_TOLERANCE_KERNEL = (0.1, 0.8, 1, 1, 1, 0.8, 0.1)
"""The probability that an onset in each frame is within 50 ms of an estimate in the middle one."""


class Weights(NamedTuple):
    """Matrices of shape `(inputs, outputs)`, and biases."""

    lag_input: np.ndarray
    note_input: np.ndarray
    input_bias: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray


class NoteEstimates(NamedTuple):
    """A value for each row of `windows`."""

    windows: NoteWindows
    frames: np.ndarray
    hit_probabilities: np.ndarray
    """The probability that the onset is within 50 ms of `frames`, if the note was played."""
    omission_probabilities: np.ndarray
    spreads: np.ndarray
    """The standard deviation, in frames, of the posterior's mode."""
    note_features: np.ndarray


@cache
def load_arrays() -> dict[str, np.ndarray]:
    """Return the weights of this network and of the refinement model."""
    with np.load(WEIGHTS_FILE) as archive:
        return dict(archive)


def load_weights() -> Weights:
    return Weights(*(load_arrays()[name] for name in Weights._fields))


def apply_network(
    weights: Weights, lag_features: np.ndarray, note_features: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both hidden layers, `(notes * LAGS, units)`, and probabilities `(notes, LAGS, 2)`.

    Channel 0 is an onset at that lag. The sum of channel 1 is an onset outside `LAGS`. What
    remains to 1 is the probability that the note was not played.
    """
    note_count = note_features.shape[1]
    first = lag_features.reshape(len(lag_features), -1).T @ weights.lag_input
    note_terms = note_features.T @ weights.note_input + weights.input_bias
    first.reshape(note_count, len(LAGS), -1)[:] += note_terms[:, None]
    second = np.maximum(first, 0, out=first) @ weights.hidden
    second += weights.hidden_bias
    logits = np.maximum(second, 0, out=second) @ weights.output + weights.output_bias
    odds = np.exp(logits.clip(-30, 30)).reshape(note_count, len(LAGS), 2)
    return first, second, odds / (1 + odds.sum(axis=(1, 2), keepdims=True))


def estimate_notes(
    weights: Weights, windows: NoteWindows, blocks: Iterable[tuple[np.ndarray, np.ndarray]]
) -> NoteEstimates:
    """Return the estimates of the network for the `blocks` of `generate_note_features`."""
    outputs, note_features = zip(
        *((apply_network(weights, *block)[2], block[1]) for block in blocks), strict=True
    )
    probabilities = np.concatenate(outputs).astype(float)
    posteriors, played = probabilities[..., 0], probabilities.sum(axis=(1, 2))
    hit_probabilities = convolve1d(posteriors, _TOLERANCE_KERNEL, mode="constant")
    best = hit_probabilities.argmax(axis=1)
    mode = posteriors * (np.abs(LAGS - LAGS[best, None]) <= len(_TOLERANCE_KERNEL) // 2)
    mode /= mode.sum(axis=1, keepdims=True)
    lags = mode @ LAGS
    return NoteEstimates(
        windows,
        windows.centres + lags,
        np.minimum(hit_probabilities.max(axis=1) / played, 1),
        np.maximum(1 - played, 0),
        np.sqrt(np.maximum(mode @ LAGS**2 - lags**2, 0)),
        np.hstack(note_features),
    )
