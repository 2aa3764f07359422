"""Local alignment with gaps: the highest-scoring monotonic chain of segments.

Unlike warping, it need not use every frame. Only diagonal steps increase the score, so stretching
one segment over another gains nothing, and unmatched frames are omitted.
"""

from typing import NamedTuple

import numpy as np

from alignbench_plugins.dtw import Band
from alignbench_plugins.numerics.jit import compile_kernel


class Chain(NamedTuple):
    segments: list[np.ndarray]
    """Each has shape `(n, 2)`, in frames, with unit steps."""
    score: float


def find_best_chain(
    rewards: np.ndarray,
    band: Band,
    stall_costs: tuple[np.ndarray, np.ndarray],
    gap_cost: float,
    *,
    contiguous: bool = False,
) -> Chain:
    """Return the chain of segments with the maximum score.

    Args:
        rewards: A value per cell of `band`, in row-major order. A diagonal step adds twice its
            cell's reward; any other step adds the reward only if it is negative.
        band: The allowed cells; its limits never decrease.
        stall_costs: Per recording and frame, the cost of a step in that recording alone.
        gap_cost: The cost of a gap of any size. Starting or ending with both recordings adds half
            of it, less the `stall_costs` of the omitted frames.
        contiguous: Allow no gaps.
    """
    if rewards.shape != (band.cells,) or tuple(map(len, stall_costs)) != band.shape:
        raise ValueError(
            f"rewards.shape={rewards.shape} must be {(band.cells,)}, and the lengths of "
            f"stall_costs, {tuple(map(len, stall_costs))}, must be band.shape={band.shape}."
        )
    offsets = band.offsets
    rows, columns = (
        np.array([cost, cost.cumsum() - cost, cost.sum() - cost.cumsum()], float)
        for cost in stall_costs
    )
    costs = np.inf if contiguous else gap_cost, gap_cost / 2
    cells, is_start, score = _compute_chain(
        rewards, band.start, band.stop, offsets, rows, columns, *costs
    )
    row = np.searchsorted(offsets + band.start, cells, side="right") - 1
    points = np.column_stack([row, cells - offsets[row]])[::-1]
    return Chain(np.split(points, np.flatnonzero(is_start[::-1]))[1:], score)


def select_diagonal_cells(segment: np.ndarray) -> np.ndarray:
    """Return the cells of `segment` that are entered by a diagonal step."""
    return segment[np.diff(segment, axis=0, prepend=-1).all(axis=1)]


def encode_cells(cells: np.ndarray) -> np.ndarray:
    """Return a distinct integer key for each of the `(n, 2)` `cells`, for set operations."""
    return cells @ (1 << 32, 1)


def stack_diagonal_cells(segments: list[np.ndarray]) -> np.ndarray:
    """Return the diagonal cells of all `segments`, with shape `(n, 2)` even if there are none."""
    return np.vstack([np.empty((0, 2), int), *map(select_diagonal_cells, segments)])


@compile_kernel(nogil=True)
def _compute_chain(
    rewards: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    gap_cost: float,
    corner_reward: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the chain's cells in reverse order, a segment-start flag for each, and the score.

    `rows` and `columns` hold each frame's stall cost, and the sums before and after that frame.
    """
    width, unreachable = columns.shape[1], -1e30
    # The previous cell, or -2 - cell across a gap, which makes -1 the beginning.
    predecessors = np.empty(len(rewards), np.int32)
    scores = np.full(width, unreachable)
    # The best chain that ends in an earlier row and before each column.
    prefix_score, prefix_cell = np.zeros(width + 1), np.full(width + 1, -1)
    best, best_cell, column_limit = 0.0, -1, 0
    for i in range(len(start)):
        first, row_offset, previous_offset = start[i], offsets[i], offsets[max(i - 1, 0)]
        for j in range(column_limit, stop[i]):
            prefix_score[j + 1], prefix_cell[j + 1] = (
                prefix_score[column_limit],
                prefix_cell[column_limit],
            )
        column_limit = stop[i]
        diagonal = scores[first - 1] if i and first > start[i - 1] else unreachable
        left, row_best, row_best_cell = unreachable, 0.0, -1
        for j in range(first, stop[i]):
            reward, up = rewards[row_offset + j], scores[j]
            score, predecessor = max(corner_reward - rows[1, i] - columns[1, j], 0.0), -1
            if prefix_score[j] - gap_cost > score:
                score, predecessor = prefix_score[j] - gap_cost, -2 - prefix_cell[j]
            if diagonal >= score:
                score, predecessor = diagonal, previous_offset + j - 1
            score += 2 * reward
            vertical = up + min(reward, 0.0) - rows[0, i]
            horizontal = left + min(reward, 0.0) - columns[0, j]
            if vertical > score:
                score, predecessor = vertical, previous_offset + j
            if horizontal > score:
                score, predecessor = horizontal, row_offset + j - 1
            scores[j], predecessors[row_offset + j], diagonal, left = score, predecessor, up, score
            if row_best > prefix_score[j]:
                prefix_score[j], prefix_cell[j] = row_best, row_best_cell
            if score > row_best:
                row_best, row_best_cell = score, row_offset + j
            final_score = score + max(corner_reward - rows[2, i] - columns[2, j], 0.0)
            if final_score > best:
                best, best_cell = final_score, row_offset + j
        if row_best > prefix_score[column_limit]:
            prefix_score[column_limit], prefix_cell[column_limit] = row_best, row_best_cell

    cells, is_start = np.empty(len(start) + width, np.int64), np.empty(len(start) + width, np.bool_)
    count, cell = 0, best_cell
    while cell >= 0:
        cells[count], is_start[count] = cell, predecessors[cell] < 0
        cell = predecessors[cell] if predecessors[cell] >= 0 else -2 - predecessors[cell]
        count += 1
    return cells[:count], is_start[:count], best
