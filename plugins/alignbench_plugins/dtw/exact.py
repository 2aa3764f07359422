"""Exact dynamic time warping, from features or from costs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from alignbench import InputError
from alignbench_plugins.dtw import kernel
from alignbench_plugins.dtw.bands import Band, Shape, sakoe_chiba
from alignbench_plugins.dtw.errors import ImpossibleSlope, NoPath, NotFinite, TooLarge
from alignbench_plugins.dtw.sequences import (
    get_distance_mode,
    project_to_sphere,
    validate_sequence_pair,
)
from alignbench_plugins.dtw.steps import Steps, resolve_steps
from alignbench_plugins.numerics.arrays import to_float_array

MAX_CELLS = 4_000_000_000


@dataclass(frozen=True, eq=False)
class Warping:
    """The minimum-cost path through a cost matrix."""

    path: np.ndarray
    """`(n, 2)` frame indices in x and y, from start to end."""
    cost: float
    """The first cell's cost plus that of every move. With unit steps, the sum along the path."""
    end_costs: np.ndarray
    """For each frame of y, the cost of the best path that ends there; infinite if none does."""


def dtw(
    x: ArrayLike,
    y: ArrayLike,
    *,
    step: str | Steps = "symmetric1",
    distance: str = "euclidean",
    band: Band | int | None = None,
    open_begin: bool = False,
    open_end: bool = False,
    max_cells: int = MAX_CELLS,
) -> Warping:
    """Align two sequences of frames × dimensions. A flat sequence has one dimension.

    `step` is a name in `STEPS` or a `Steps`. `distance` is euclidean, sqeuclidean, cosine or
    manhattan. An integer `band` is a Sakoe-Chiba radius in frames. The path covers all of x;
    `open_begin` and `open_end` let it start and end at any frame of y, and together they find x as
    a subsequence of y. Memory is two bits for each cell in the band, or four with long moves.
    """
    recurrence, end = _accumulate_from_features(
        x, y, step, distance, band, open_begin, open_end, max_cells, True
    )
    return _build_warping(recurrence, end)


def dtw_cost(
    x: ArrayLike,
    y: ArrayLike,
    *,
    step: str | Steps = "symmetric1",
    distance: str = "euclidean",
    band: Band | int | None = None,
    open_begin: bool = False,
    open_end: bool = False,
    max_cells: int = MAX_CELLS,
) -> float:
    """Return `dtw(...).cost` without the path, in linear memory."""
    recurrence, end = _accumulate_from_features(
        x, y, step, distance, band, open_begin, open_end, max_cells, False
    )
    return float(recurrence.end_costs[end])


def dtw_from_costs(
    costs: ArrayLike,
    *,
    step: str | Steps = "symmetric1",
    band: Band | int | None = None,
    open_begin: bool = False,
    open_end: bool = False,
) -> Warping:
    """Run `dtw` on precomputed `costs`, which may be negative. Infinity forbids a cell.

    `costs` is the whole matrix or, with a `Band`, may be only its cells, row after row.
    """
    cells, steps = to_float_array(costs, "costs"), resolve_steps(step)
    if cells.ndim == 2 and cells.size:
        shape = len(cells), cells.shape[1]
        band = _resolve_band(band, shape) or Band.build_full(shape)
        if band.cells < cells.size:
            columns = np.arange(band.columns)
            cells = cells[(band.start[:, None] <= columns) & (columns < band.stop[:, None])]
    elif not (isinstance(band, Band) and cells.size and cells.shape == (band.cells,)):
        band_hint = f", or the band's {band.cells:,} cells" if isinstance(band, Band) else ""
        raise InputError(f"costs must be a matrix{band_hint}; got shape {cells.shape}.")
    if not cells.min(initial=0) > -np.inf:
        raise NotFinite("costs has NaN or minus infinity.")
    check_slope(band.shape, steps, open_begin or open_end)
    recurrence = kernel.run_recurrence(
        cells, None, kernel.PRECOMPUTED, band, steps, open_begin=open_begin, keep_path=True
    )
    return _build_warping(recurrence, _find_end_column(recurrence, open_end))


def check_slope(shape: Shape, steps: Steps, is_open: bool) -> None:
    """Raise `ImpossibleSlope` if the steps cannot join sequences of these lengths."""
    rows, columns = shape[0] - 1, shape[1] - 1
    min_slope, max_slope = steps.get_slope_range()
    too_short = rows > 0 and columns < min_slope * rows
    too_long = not is_open and max_slope < np.inf and columns > max_slope * rows
    if too_short or too_long:
        raise ImpossibleSlope(
            f"The step pattern advances {min_slope:g} to {max_slope:g} frames of y per frame of "
            f"x, and cannot join {shape[0]:,} frames to {shape[1]:,}. "
            "Use steps without a slope limit."
        )


def _accumulate_from_features(
    x: ArrayLike,
    y: ArrayLike,
    step: str | Steps,
    distance: str,
    band: Band | int | None,
    open_begin: bool,
    open_end: bool,
    max_cells: int,
    keep_path: bool,
) -> tuple[kernel.Recurrence, int]:
    """Validate the input and run the recurrence. Return it with the path's end column."""
    steps, mode = resolve_steps(step), get_distance_mode(distance)
    x, y = validate_sequence_pair(x, y)
    shape = len(x), len(y)
    band = _resolve_band(band, shape)
    cells = band.cells if band else len(x) * len(y)
    if cells > max_cells:
        raise TooLarge(
            f"{len(x):,} × {len(y):,} frames make {cells:,} cells, and the limit is {max_cells:,}. "
            "Pass features, not a waveform; for long ones use a band or coarse_to_fine."
        )
    check_slope(shape, steps, open_begin or open_end)
    if distance == "cosine":
        x, y = project_to_sphere(x), project_to_sphere(y)
    band = band or Band.build_full(shape)
    recurrence = kernel.run_recurrence(
        x, y, mode, band, steps, open_begin=open_begin, keep_path=keep_path
    )
    return recurrence, _find_end_column(recurrence, open_end)


def _resolve_band(band: Band | int | None, shape: Shape) -> Band | None:
    if band is not None and not isinstance(band, Band):
        return sakoe_chiba(shape, band)
    if band and band.shape != shape:
        raise InputError(f"The band is for {band.shape} frames, but x and y have {shape}.")
    return band


def _find_end_column(recurrence: kernel.Recurrence, open_end: bool) -> int:
    columns = len(recurrence.end_costs)
    end = int(recurrence.end_costs.argmin()) if open_end else columns - 1
    if not math.isfinite(recurrence.end_costs[end]):
        raise NoPath(
            f"No path of the step pattern crosses the {recurrence.rows:,} × {columns:,} cells "
            "within the band at a finite cost. Widen the band."
        )
    return end


def _build_warping(recurrence: kernel.Recurrence, end: int) -> Warping:
    return Warping(
        recurrence.trace_path(end), float(recurrence.end_costs[end]), recurrence.end_costs
    )
