"""Validation of DTW input, and the mapping from distance names to kernel modes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from alignbench import InputError, format_suggestion
from alignbench_plugins.dtw import kernel
from alignbench_plugins.dtw.errors import NotFinite, TooLarge
from alignbench_plugins.numerics.arrays import to_frame_array

MAX_DIMENSIONS = 20_000
_MAX_VALUE = 1e150  # its square still fits a float64
_MODES = {
    "euclidean": kernel.EUCLIDEAN,
    "sqeuclidean": kernel.SQUARED,
    "cosine": kernel.SQUARED,
    "manhattan": kernel.MANHATTAN,
}


def validate_sequence_pair(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return `x` and `y` as finite `(frames, dimensions)` arrays of one dtype.

    Float32 is preserved only if the squared values fit its range.
    """
    (x, x_peak), (y, y_peak) = _validate_sequence(x, "x"), _validate_sequence(y, "y")
    if x.shape[1] != y.shape[1]:
        raise InputError(
            f"x and y must be frames × dimensions, with the same dimensions; got {x.shape} and "
            f"{y.shape}.{' Transpose them.' if len(x) == len(y) else ''}"
        )
    if x.dtype == y.dtype and 1e-9 < max(x_peak, y_peak) < 1e15:
        return x, y
    return x.astype(np.float64, copy=False), y.astype(np.float64, copy=False)


def get_distance_mode(distance: str) -> int:
    if not isinstance(distance, str) or distance not in _MODES:
        raise InputError(
            f"Unknown distance {distance!r}. {format_suggestion(str(distance), _MODES)}"
        )
    return _MODES[distance]


def project_to_sphere(frames: np.ndarray) -> np.ndarray:
    """Return points whose squared Euclidean distances are the cosine distances of `frames`.

    Zero frames map to an extra axis: at distance 0 from each other and 1 from all other frames.
    """
    norms = np.sqrt(2 * np.einsum("ij,ij->i", frames, frames, dtype=np.float64))
    silent = norms == 0
    points = np.empty((len(frames), frames.shape[1] + 1), frames.dtype)
    np.divide(frames, np.where(silent, 1, norms)[:, None], out=points[:, :-1])
    points[:, -1] = silent * np.sqrt(0.5)
    return points


def _validate_sequence(values: ArrayLike, name: str) -> tuple[np.ndarray, float]:
    """Return `values` as validated frames, and their maximum absolute value."""
    frames = to_frame_array(values, name)
    if frames.shape[1] > MAX_DIMENSIONS:
        raise TooLarge(
            f"{name} has {len(frames):,} frames of {frames.shape[1]:,} dimensions, and the limit "
            f"is {MAX_DIMENSIONS:,}. Pass features, not a waveform, with one row for each frame."
        )
    peak = max(float(frames.max()), -float(frames.min()))
    if not math.isfinite(peak):
        frame = np.flatnonzero(~np.isfinite(frames).all(axis=1))[0]
        raise NotFinite(f"{name} has NaN or infinity in frame {frame}.")
    if peak > _MAX_VALUE:
        raise InputError(f"{name} reaches {peak:g}; values must stay under {_MAX_VALUE:g}.")
    return frames, peak
