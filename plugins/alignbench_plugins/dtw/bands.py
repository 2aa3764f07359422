"""Bands: the part of the cost matrix that a path may visit."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from alignbench import InputError, check_range

type Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Band:
    """The allowed cells: frame i of x may pair with frames `start[i]` to `stop[i] - 1` of y.

    `columns` is the frame count of y.

    Limits outside the matrix are clipped to it.
    """

    start: np.ndarray
    stop: np.ndarray
    columns: int

    def __post_init__(self) -> None:
        start, stop = np.asarray(self.start), np.asarray(self.stop)
        is_integer = start.dtype.kind in "iu" and stop.dtype.kind in "iu"
        if not (is_integer and start.ndim == 1 and start.shape == stop.shape):
            raise InputError(
                "Band start and stop must be integer arrays with one entry per frame of x; got "
                f"{start.dtype} {start.shape} and {stop.dtype} {stop.shape}."
            )
        start = np.minimum(np.maximum(start.astype(np.int64), 0), self.columns)
        stop = np.minimum(np.maximum(stop.astype(np.int64), start), self.columns)
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "stop", stop)

    @classmethod
    def build_full(cls, shape: Shape) -> Band:
        """Return the band that contains every cell of a matrix of `shape`."""
        rows, columns = shape
        band, start = object.__new__(cls), np.zeros(rows, np.int64)  # needs no validation
        vars(band).update(start=start, stop=start + columns, columns=columns)
        return band

    @property
    def shape(self) -> Shape:
        return len(self.start), self.columns

    @property
    def cells(self) -> int:
        return int((self.stop - self.start).sum())

    @property
    def offsets(self) -> np.ndarray:
        """Row offsets in the flattened band: cell (i, j) has index `offsets[i] + j`."""
        return np.cumsum(self.stop - self.start) - self.stop


def sakoe_chiba(shape: Shape, radius: int) -> Band:
    """Return the connected band within `radius` frames of the corner-to-corner diagonal."""
    rows, columns = shape
    radius = _validate_radius(radius, shape)
    centre = np.rint(np.linspace(0, columns - 1, rows)).astype(np.int64)
    start = centre - radius
    return Band(start, np.maximum(centre + radius + 1, np.append(start[1:], columns)), columns)


def itakura(shape: Shape, slope: float = 2.0) -> Band:
    """Return the parallelogram whose sides leave both corners at `slope` and `1 / slope`."""
    check_range("slope", slope, 1)
    rows, columns = shape
    rows_before = np.arange(rows)
    rows_after = rows_before[::-1]
    lowest = np.maximum(rows_before / slope, columns - 1 - rows_after * slope)
    highest = np.minimum(rows_before * slope, columns - 1 - rows_after / slope)
    # Rounding outwards lets unit steps follow the sides.
    return Band(np.floor(lowest).astype(np.int64), np.ceil(highest).astype(np.int64) + 1, columns)


def band_around(path: ArrayLike, shape: Shape, *, radius: int, scale: float = 1) -> Band:
    """Return the band of a finer matrix within `radius` frames of the coarse `path`.

    `path` is `(n, 2)` and non-decreasing. Its frame k covers the fine frames from `k * scale` up to
    `(k + 1) * scale`. Where it jumps, the band holds the whole rectangle between the two points.
    """
    points = np.asarray(path, dtype=np.float64)
    if points.ndim != 2 or points.shape[1] != 2 or not points.size or not np.isfinite(points).all():
        raise InputError(f"path must be (n, 2) finite frame indices; got shape {points.shape}.")
    if (np.diff(points, axis=0) < 0).any() or not 0 < scale < math.inf:
        raise InputError(f"path must not go backwards and scale must be positive; got {scale=}.")
    rows, columns = shape
    radius = _validate_radius(radius, shape)
    begins = np.floor(points * scale).astype(np.int64)
    ends = np.ceil((points + 1) * scale).astype(np.int64)
    if columns - ends[-1, 1] <= scale:  # fine frames left over when the coarse ones were made
        ends[-1, 1] = columns
    row = np.arange(rows)
    # The first and last points near each row; in a jump, the points on either side of it.
    first = np.minimum(
        np.searchsorted(ends[:, 0], row - radius, side="right"),
        np.searchsorted(begins[:, 0], row - radius, side="right") - 1,
    )
    last = np.maximum(
        np.searchsorted(begins[:, 0], row + radius, side="right") - 1,
        np.searchsorted(ends[:, 0], row + radius, side="right"),
    )
    start = begins[:, 1].take(first, mode="clip") - radius
    stop = ends[:, 1].take(last, mode="clip") + radius
    # A jump in y between neighbouring rows is crossed in the earlier row.
    stop[:-1] = np.maximum(stop[:-1], start[1:])
    return Band(start, stop, columns)


def _validate_radius(radius: object, shape: Shape) -> int:
    if not isinstance(radius, Real) or not float(radius).is_integer() or radius < 0:
        raise InputError(f"radius must be a whole number of frames; got {radius!r}.")
    return min(int(float(radius)), max(shape))
