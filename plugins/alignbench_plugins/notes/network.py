"""A small convolutional network that predicts note onsets and sustain for every pitch.

The weights are shared across pitch and time. Arrays have shape `(pitches, channels, frames)`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alignbench_plugins.numerics.jit import compile_kernel
from alignbench_plugins.numerics.simd import (
    LANES,
    broadcast_scalar,
    load_vector,
    multiply_add,
    select_lanes,
    store_vector,
)

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
ONSET_CHANNEL, FRAME_CHANNEL = 0, 1
"""The output channels."""


def _build_taps(*, semitones: Iterable[int] = (), frames: Iterable[int] = ()) -> np.ndarray:
    return np.array([(0, 0), *((s, 0) for s in semitones), *((0, f) for f in frames)])


ARCHITECTURE = (
    (_build_taps(semitones=(-1, 1), frames=(-4, -2, -1, 1, 2, 4)), 12),
    (_build_taps(semitones=(-24, -19, -12, -2, 2, 12, 19, 24, 28)), 8),
    (_build_taps(frames=(-12, -8, -5, -2, 2, 5, 8, 12)), 12),
    (_build_taps(semitones=(-24, -19, -12, -1, 1, 12, 19)), 8),
    (_build_taps(frames=(-16, -8, -4, -2, 2, 4, 8, 16)), 8),
    (_build_taps(frames=(-3, -2, -1, 1, 2, 3)), 2),
)
"""Per layer, the (semitone, frame) offsets that it reads, and its number of channels."""
CONTEXT_FRAMES = sum(int(taps[:, 1].max()) for taps, _ in ARCHITECTURE)
"""The input is longer than the output by this many frames at each end."""
MIN_OUTPUT_FRAMES = 2 * LANES
_SPAN_FRAMES = 12 * LANES
"""This many frames of all pitches fit the L2 cache."""


class Layer(NamedTuple):
    taps: np.ndarray
    weights: np.ndarray
    """Shape `(taps, outputs, inputs)`."""
    bias: np.ndarray
    """Shape `(pitches, outputs)`."""

    @property
    def reach(self) -> int:
        return int(self.taps[:, 1].max())


@cache
def load_trained_layers() -> list[Layer]:
    with np.load(WEIGHTS_FILE) as archive:
        return [
            Layer(taps, archive[f"weights{index}"], archive[f"bias{index}"])
            for index, (taps, _) in enumerate(ARCHITECTURE)
        ]


def save_layers(layers: Sequence[Layer], path: Path) -> None:
    arrays = {f"weights{index}": layer.weights for index, layer in enumerate(layers)}
    arrays |= {f"bias{index}": layer.bias for index, layer in enumerate(layers)}
    np.savez(path, allow_pickle=False, **arrays)


def compute_activations(layers: Sequence[Layer], spectra: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each layer's output: rectified for hidden layers, probabilities for the last."""
    values = spectra
    for layer in layers[:-1]:
        values = apply_layer(values, layer, floor=0)
        yield values
    output = 0.5 * apply_layer(values, layers[-1])
    np.tanh(output, out=output)
    output *= 0.5
    output += 0.5
    yield output


def apply_layer(values: np.ndarray, layer: Layer, floor: float = -np.inf) -> np.ndarray:
    """Apply `layer`, zero-padded in pitch, dropping `layer.reach` frames at each end."""
    taps, outputs, inputs = layer.weights.shape
    pitches, frames = len(layer.bias), values.shape[2] - 2 * layer.reach
    shapes_match = (*values.shape[:2], taps, outputs) == (
        pitches,
        inputs,
        len(layer.taps),
        layer.bias.shape[1],
    )
    if not shapes_match or frames < MIN_OUTPUT_FRAMES:
        raise ValueError(
            f"values.shape={values.shape} is incompatible with "
            f"weights.shape={layer.weights.shape}, or gives fewer than {MIN_OUTPUT_FRAMES} "
            "output frames."
        )
    # In order of pitch, the taps that lie inside the input are a contiguous range.
    order = np.argsort(layer.taps[:, 0], kind="stable")
    semitones, frame_offsets = layer.taps[order].T[..., None]
    offsets = (semitones * inputs + np.arange(inputs)) * values.shape[2] + frame_offsets
    term_ranges = inputs * semitones[:, 0].searchsorted((0, pitches) - np.arange(pitches)[:, None])
    padded_outputs = -(-outputs // 4) * 4
    weights = np.zeros((taps, inputs, padded_outputs), dtype=np.float32)
    bias = np.zeros((pitches, padded_outputs), dtype=np.float32)
    weights[..., :outputs], bias[:, :outputs] = layer.weights[order].mT, layer.bias
    result = np.empty((pitches, padded_outputs, frames), dtype=np.float32)
    _convolve_simd(
        np.ascontiguousarray(values, dtype=np.float32),
        offsets.ravel() + layer.reach,
        term_ranges.view(np.uintp),
        weights.reshape(offsets.size, padded_outputs),
        bias,
        np.float32(floor),
        result,
    )
    return result[:, :outputs]


@compile_kernel(nogil=True)
def _convolve_simd(
    values: np.ndarray,
    offsets: np.ndarray,
    term_ranges: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    floor: np.float32,
    result: np.ndarray,
) -> None:
    """Sum, for each pitch, its range of terms: a row of `weights` times `values` at an offset."""
    # Four outputs by two vectors of frames stay in registers until they are complete.
    pitches, inputs, stride = values.shape
    _, outputs, frames = result.shape
    minimum = broadcast_scalar(floor)
    for index in range(-(-frames // _SPAN_FRAMES) * pitches):
        start, pitch = index // pitches * _SPAN_FRAMES, index % pitches
        for step in range(start, min(start + _SPAN_FRAMES, frames), 2 * LANES):
            frame = min(step, frames - 2 * LANES)
            for group in range(outputs // 4):
                first = 4 * group
                a0 = a1 = broadcast_scalar(bias[pitch, first])
                b0 = b1 = broadcast_scalar(bias[pitch, first + 1])
                c0 = c1 = broadcast_scalar(bias[pitch, first + 2])
                d0 = d1 = broadcast_scalar(bias[pitch, first + 3])
                for term in range(term_ranges[pitch, 0], term_ranges[pitch, 1]):
                    offset = pitch * inputs * stride + frame + offsets[term]
                    x0, x1 = load_vector(values, offset), load_vector(values, offset + LANES)
                    a = broadcast_scalar(weights[term, first])
                    b = broadcast_scalar(weights[term, first + 1])
                    c = broadcast_scalar(weights[term, first + 2])
                    d = broadcast_scalar(weights[term, first + 3])
                    a0, a1 = multiply_add(a, x0, a0), multiply_add(a, x1, a1)
                    b0, b1 = multiply_add(b, x0, b0), multiply_add(b, x1, b1)
                    c0, c1 = multiply_add(c, x0, c0), multiply_add(c, x1, c1)
                    d0, d1 = multiply_add(d, x0, d0), multiply_add(d, x1, d1)
                offset = (pitch * outputs + first) * frames + frame
                for low, high in ((a0, a1), (b0, b1), (c0, c1), (d0, d1)):
                    store_vector(result, offset, select_lanes(low < minimum, minimum, low))
                    store_vector(
                        result, offset + LANES, select_lanes(high < minimum, minimum, high)
                    )
                    offset += frames
