"""The DTW recurrence, vectorised over 16 cells.

The matrix is divided into strips of 16 rows, and an anti-diagonal front sweeps each from left to
right: at time t, lane k holds the cell in row k and column t - k. The cells of a front are
independent, so a front is one vector. Costs are computed just ahead of it into a tile that stays
in the CPU cache, and each comparison between moves is stored as one bit per cell.

Costs come from differences, never from expanded products, so an offset in the data cancels
exactly. They have the features' precision; their sums are always float64.
"""

from typing import NamedTuple

import numpy as np
from numba import config
from numba.core.codegen import get_host_cpu_features

from alignbench_plugins.dtw.bands import Band
from alignbench_plugins.dtw.steps import Steps
from alignbench_plugins.numerics.jit import compile_internal_kernel, compile_kernel
from alignbench_plugins.numerics.simd import (
    LANES,
    add_square,
    allocate_aligned_zeros,
    broadcast_scalar,
    compute_abs,
    compute_sqrt,
    gather_strided,
    load_vector,
    multiply_add,
    pack_mask,
    select_lanes,
    select_minimum,
    shift_lanes,
    store_vector,
)

EUCLIDEAN, SQUARED, MANHATTAN, PRECOMPUTED = range(4)
_FEATURES_OVERRIDE = config.CPU_FEATURES  # type: ignore[attr-defined]
_HAS_AVX512 = "+avx512f" in (
    get_host_cpu_features() if _FEATURES_OVERRIDE is None else _FEATURES_OVERRIDE
)
_TILE_COLUMNS = 4 * LANES
_ROW_STRIDE = _TILE_COLUMNS + LANES + 8  # a front spans 16 earlier columns; 8 spread the cache sets
"""Lane k has its cost of column j at `_MARGIN + k * _ROW_STRIDE + j` of the cost buffer.

The rows overlap: each tile overwrites only columns that the front has passed."""
_ENTRIES, _EXITS, _FRONT = 0, LANES, 2 * LANES
"""Offsets in the scratch array: when each lane enters the band, when it leaves, and its total."""
_MARGIN = 2 * LANES
"""Padding columns on each side of a row of totals, for the ends of a front."""


class Recurrence(NamedTuple):
    """A finished recurrence. `end_costs[j]` is the total of the best path to (last row, j)."""

    end_costs: np.ndarray
    choices: np.ndarray
    strips: np.ndarray
    rows: int
    open_begin: bool

    def trace_path(self, column: int) -> np.ndarray:
        """Return the best path to `column` of the last row, whose total must be finite."""
        path = np.empty((self.rows + column, 2), np.int64)
        first = _trace_path(self.choices, self.strips, self.rows - 1, column, self.open_begin, path)
        return path[first:]


def run_recurrence(
    x: np.ndarray,
    y: np.ndarray | None,
    mode: int,
    band: Band,
    steps: Steps,
    *,
    open_begin: bool,
    keep_path: bool,
) -> Recurrence:
    """Run the recurrence on validated features of one dtype, or on costs `x` if `y` is None."""
    rows, columns = band.shape
    strips = np.empty((-(-rows // LANES), 3), np.int64)
    front_count = _plan_strips(band.start, band.stop, strips)
    comparisons = 4 if (1, 2) in steps.weights or (2, 1) in steps.weights else 2
    choices = np.empty((front_count if keep_path else 0, comparisons), np.uint16)
    totals = np.full((2, columns + 2 * _MARGIN, 2), np.inf)
    workspace = allocate_aligned_zeros(
        (3 * LANES + _MARGIN + columns + LANES * _ROW_STRIDE,), np.float64
    )
    x = np.ascontiguousarray(x).reshape((1, -1) if y is None else x.shape).view()
    x.flags.writeable = False  # so that read-only features need no second compilation
    panels = pack_panels(x[:0, :0] if y is None else y)
    offsets = band.offsets if y is None else band.start
    _sweep_strips(
        *(x, panels, offsets, mode, band.start, band.stop, strips, steps.table, open_begin),
        *(workspace[3 * LANES :], workspace[: 3 * LANES], totals, choices),
    )
    end_costs = totals[(len(strips) - 1) % 2, _MARGIN:-_MARGIN, 0].copy()
    return Recurrence(end_costs, choices, strips, rows, open_begin)


def pack_panels(rows: np.ndarray) -> np.ndarray:
    """Return `(n, d)` `rows` as `(blocks, d, 16)`, one row per lane and zero-padded."""
    full_block_count, remainder = divmod(len(rows), LANES)
    width = rows.shape[1]
    panels = allocate_aligned_zeros((full_block_count + (remainder > 0), width, LANES), rows.dtype)
    panels[:full_block_count] = (
        rows[: full_block_count * LANES].reshape(full_block_count, LANES, width).transpose(0, 2, 1)
    )
    panels[full_block_count:, :, :remainder] = rows[full_block_count * LANES :].T
    return panels


@compile_kernel(nogil=True)
def _plan_strips(start: np.ndarray, stop: np.ndarray, strips: np.ndarray) -> int:
    """Fill `strips` with (start time, end time, `choices` offset); return the front count."""
    front_count = 0
    for strip in range(len(strips)):
        begin = end = 0
        for i in range(strip * LANES, min((strip + 1) * LANES, len(start))):
            if start[i] < stop[i]:
                begin = min(begin, start[i]) if end else start[i]
                end = max(end, stop[i] + i % LANES)
        strips[strip, 0], strips[strip, 1], strips[strip, 2] = begin, end, front_count - begin
        front_count += end - begin
    return front_count


@compile_internal_kernel(forceinline=True)
def _fill_block(
    costs: np.ndarray, x: np.ndarray, panels: np.ndarray, mode: int, top: int, left: int
) -> None:
    """Store the distances of 16 rows from `top` to 16 columns from `left`.

    Euclidean distances in float64 are left squared.
    """
    is_float32 = isinstance(x[0, 0], np.float32)
    # Four rows of float64 sums would fill all 16 AVX2 registers. With two, `c` and `d` are dead.
    group_size = 4 if is_float32 or _HAS_AVX512 else 2
    last_row, dimensions = len(x) - 1, x.shape[1]
    for lane in range(0, min(LANES, len(x) - top), group_size):
        i0, i1 = np.uint64(min(top + lane, last_row)), np.uint64(min(top + lane + 1, last_row))
        i2, i3 = np.uint64(min(top + lane + 2, last_row)), np.uint64(min(top + lane + 3, last_row))
        a = b = c = d = broadcast_scalar(x.dtype.type(0))
        for k in range(np.uint64(dimensions)):
            y = load_vector(panels, left * dimensions + np.int64(k) * LANES)
            # Each difference is summed at once: eight pending ones would spill AVX2 registers.
            if mode == MANHATTAN:
                a = a + compute_abs(y - broadcast_scalar(x[i0, k]))
                b = b + compute_abs(y - broadcast_scalar(x[i1, k]))
                c = c + compute_abs(y - broadcast_scalar(x[i2, k]))
                d = d + compute_abs(y - broadcast_scalar(x[i3, k]))
            else:
                a = add_square(a, y - broadcast_scalar(x[i0, k]))
                b = add_square(b, y - broadcast_scalar(x[i1, k]))
                c = add_square(c, y - broadcast_scalar(x[i2, k]))
                d = add_square(d, y - broadcast_scalar(x[i3, k]))
        if is_float32 and mode == EUCLIDEAN:
            a, b, c, d = compute_sqrt(a), compute_sqrt(b), compute_sqrt(c), compute_sqrt(d)
        index = _MARGIN + lane * _ROW_STRIDE + left
        store_vector(costs, index, a)
        store_vector(costs, index + _ROW_STRIDE, b)
        if group_size == 4:
            store_vector(costs, index + 2 * _ROW_STRIDE, c)
            store_vector(costs, index + 3 * _ROW_STRIDE, d)


@compile_kernel(nogil=True)
def _sweep_strips(
    x: np.ndarray,
    panels: np.ndarray,
    offsets: np.ndarray,
    mode: int,
    start: np.ndarray,
    stop: np.ndarray,
    strips: np.ndarray,
    steps: np.ndarray,
    open_begin: bool,
    costs: np.ndarray,
    scratch: np.ndarray,
    totals: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Fill `choices`, unless it has no rows, and leave the last row's totals in `totals`.

    `panels` is y as (blocks, dimensions, 16). In mode PRECOMPUTED the one row of `x` holds the
    costs, at `offsets`. `totals[s % 2]` starts infinite and receives the last two rows of strip s.
    """
    rows = len(start)
    long_moves, store_choices = choices.shape[1] > 2, len(choices) > 0
    infinity = broadcast_scalar(np.inf)
    weight11, weight01, weight10 = (
        broadcast_scalar(steps[0, 0]),
        broadcast_scalar(steps[1, 0]),
        broadcast_scalar(steps[2, 0]),
    )
    penalised = steps[0, 1] != 0 or steps[1, 1] != 0 or steps[2, 1] != 0
    # Float64 roots are slow, so they are taken here, where the divider is idle.
    take_root = mode == EUCLIDEAN and x.itemsize == 8
    for strip in range(len(strips)):
        top = strip * LANES
        height = min(LANES, rows - top)
        begin, end, base = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        starts_until = 0 if strip else stop[0] if open_begin else min(1, stop[0])
        current, above = strip % 2, 1 - strip % 2
        if strip >= 2:
            for j in range(strips[strip - 2, 0], strips[strip - 2, 1] + _MARGIN):
                totals[current, j, 0] = totals[current, j, 1] = np.inf
        last_entry, first_exit, last_stop = 0, end, 0
        for lane in range(LANES):
            first, after = (start[top + lane], stop[top + lane]) if lane < height else (0, 0)
            scratch[_ENTRIES + lane], scratch[_EXITS + lane] = first + lane - 1, after + lane
            last_entry, first_exit = max(last_entry, first + lane), min(first_exit, after + lane)
            last_stop = max(last_stop, after)

        # `backAB` holds the totals of the cells that lie A rows and B columns back.
        back01 = infinity
        back11 = shift_lanes(totals[above, _MARGIN + begin - 1, 0], infinity)
        back12 = shift_lanes(totals[above, _MARGIN + begin - 2, 0], infinity)
        for left in range(begin & -LANES, end, _TILE_COLUMNS):
            if mode == PRECOMPUTED:
                for lane in range(height):
                    i, index = top + lane, _MARGIN + lane * _ROW_STRIDE
                    for j in range(max(left, start[i]), min(left + _TILE_COLUMNS, stop[i])):
                        costs[np.uint64(index + j)] = x[0, np.uint64(offsets[i] + j)]
            else:
                for j in range(left, min(left + _TILE_COLUMNS, last_stop), LANES):
                    _fill_block(costs, x, panels, mode, top, j)

            for t in range(max(left, begin), min(left + _TILE_COLUMNS, end)):
                row = np.uint64(base + t)
                cost = gather_strided(costs, _MARGIN + t, _ROW_STRIDE - 1)
                if take_root:
                    cost = compute_sqrt(cost)
                if t < last_entry or t >= first_exit:
                    time = broadcast_scalar(np.float64(t))
                    cost = select_lanes(load_vector(scratch, _ENTRIES) < time, cost, infinity)
                    cost = select_lanes(time < load_vector(scratch, _EXITS), cost, infinity)
                back10 = shift_lanes(totals[above, np.uint64(_MARGIN + t), 0], back01)
                best = multiply_add(weight11, cost, back11)
                horizontal = multiply_add(weight01, cost, back01)
                vertical = multiply_add(weight10, cost, back10)
                if penalised:
                    best, horizontal = (
                        best + broadcast_scalar(steps[0, 1]),
                        horizontal + broadcast_scalar(steps[1, 1]),
                    )
                    vertical = vertical + broadcast_scalar(steps[2, 1])
                chose_horizontal, best = horizontal < best, select_minimum(horizontal, best)
                chose_vertical, best = vertical < best, select_minimum(vertical, best)
                if store_choices:
                    choices[row, 0], choices[row, 1] = (
                        pack_mask(chose_horizontal),
                        pack_mask(chose_vertical),
                    )
                if long_moves:
                    back21 = shift_lanes(totals[above, np.uint64(_MARGIN + t - 1), 1], back12)
                    wide = back12 + multiply_add(
                        broadcast_scalar(steps[3, 0]), cost, broadcast_scalar(steps[3, 1])
                    )
                    tall = back21 + multiply_add(
                        broadcast_scalar(steps[4, 0]), cost, broadcast_scalar(steps[4, 1])
                    )
                    chose_wide, best = wide < best, select_minimum(wide, best)
                    chose_tall, best = tall < best, select_minimum(tall, best)
                    if store_choices:
                        choices[row, 2], choices[row, 3] = (
                            pack_mask(chose_wide),
                            pack_mask(chose_tall),
                        )
                store_vector(scratch, _FRONT, best)
                if t < starts_until and t >= start[0]:  # a path starts here, at the plain cost
                    first_cost = costs[_MARGIN + t]
                    scratch[_FRONT] = np.sqrt(first_cost) if take_root else first_cost
                    best = load_vector(scratch, _FRONT)
                column = np.uint64(_MARGIN + t - height + 1)
                totals[current, column, 0] = scratch[np.uint64(_FRONT + height - 1)]
                if long_moves:
                    totals[current, column + np.uint64(1), 1] = scratch[_FRONT + LANES - 2]
                back01, back11, back12 = best, back10, back11


@compile_kernel(nogil=True)
def _trace_path(
    choices: np.ndarray, strips: np.ndarray, i: int, j: int, open_begin: bool, path: np.ndarray
) -> int:
    """Write the path that ends at (i, j) into the end of `path`; return its start index."""
    index, long_moves = len(path) - 1, choices.shape[1] > 2
    path[index, 0], path[index, 1] = i, j
    while i > 0 or (j > 0 and not open_begin):
        strip, lane = np.uint64(i) // np.uint64(LANES), i & (LANES - 1)
        row = np.uint64(strips[strip, 2] + j + lane)
        # The last comparison that selected a move takes precedence.
        if long_moves and choices[row, 3] >> lane & 1:
            i, j = i - 2, j - 1
        elif long_moves and choices[row, 2] >> lane & 1:
            i, j = i - 1, j - 2
        else:
            horizontal, vertical = choices[row, 0] >> lane & 1, choices[row, 1] >> lane & 1
            i, j = i - (vertical | 1 - horizontal), j - (1 - vertical)
        index -= 1
        path[index, 0], path[index, 1] = i, j
    return index
