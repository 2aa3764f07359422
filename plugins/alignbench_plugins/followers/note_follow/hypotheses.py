"""A beam of hypotheses of the state, its onset frame, the tempo and the key."""

import math
from typing import NamedTuple

import numpy as np

from alignbench_plugins.followers.note_follow.tempo import compute_expected_frames
from alignbench_plugins.numerics.jit import compile_internal_kernel

HYPOTHESIS = np.dtype(
    [
        ("score", "f8"),  # the log weight
        ("survival", "f8"),  # the prior probability that the state has lasted until now
        ("tempo", "f8"),
        ("variance", "f8"),
        ("expected_frames", "f8"),
        ("state", "i8"),
        ("frame", "i8"),  # of the state's onset
        ("shift", "i8"),  # semitones by which the performance is above the reference
    ]
)
_TEMPO_BUCKET = 0.3
_STATE_WIDTH = 3.5
"""A hypothesis is dropped at this far below the best one of its own state."""
_IDLE_FLOOR = -14.0
_CAPACITY = 4096
"""Room for a pruned beam, its successors and every candidate of a jump."""
_TABLE_SIZE = 2 * _CAPACITY
_HEADER = np.dtype(
    [
        ("count", "i8"),
        ("frame", "i8"),
        ("idle_score", "f8"),  # the log weight of the reference not being played
        ("generation", "i8"),  # a cell of the hash table is in use if it has this value
    ]
)
_CELL = np.dtype([("generation", "i8"), ("key", "i8"), ("row", "i8")])


class Beam(NamedTuple):
    header: np.ndarray
    """One record."""
    rows: np.ndarray
    table: np.ndarray
    """A hash table from keys to indices of `rows`."""


def allocate_beam() -> Beam:
    return Beam(np.zeros(1, _HEADER), np.zeros(_CAPACITY, HYPOTHESIS), np.zeros(_TABLE_SIZE, _CELL))


@compile_internal_kernel(_nrt=False)
def _find_cell(table: np.ndarray, generation: int, key: int, default_row: int) -> int:
    """Return the cell of `key`, which gets `default_row` if it is new in `generation`."""
    cell = key & (_TABLE_SIZE - 1)
    while table[cell].generation == generation:
        if table[cell].key == key:
            return cell
        cell = (cell + 1) & (_TABLE_SIZE - 1)
    table[cell].generation, table[cell].key, table[cell].row = generation, key, default_row
    return cell


@compile_internal_kernel(error_model="numpy", _nrt=False)
def add_hypothesis(
    beam: Beam, score: float, state: int, shift: int, tempo: tuple[float, float], length: float
) -> None:
    """Add an onset of `state` in the current frame, or merge it with one of a similar tempo.

    `tempo` is a mean and a variance, and `length` is the length of `state`.
    """
    header = beam.header[0]
    if header.count == _CAPACITY:
        return
    key = (state * 1021 + math.floor(tempo[0] / _TEMPO_BUCKET)) * 37 + shift
    index = beam.table[_find_cell(beam.table, header.generation, key, header.count)].row
    row = beam.rows[index]
    if index == header.count:
        header.count += 1
        row.score, row.survival = score, 1
        row.state, row.frame, row.shift = state, header.frame, shift
    else:
        previous = row.score
        row.score = max(previous, score) + math.log1p(math.exp(-abs(previous - score)))
        if score <= previous:
            return
    row.tempo, row.variance = tempo
    row.expected_frames = compute_expected_frames(length, tempo[0])


@compile_internal_kernel(_nrt=False)
def prune_beam(beam: Beam, width: float, max_count: int) -> float:
    """Keep the best `max_count` rows within `width` of the best score; subtract and return that."""
    header, rows, table = beam.header[0], beam.rows, beam.table
    header.generation += 1
    best = header.idle_score
    for index in range(header.count):
        row = rows[index]
        best = max(best, row.score)
        cell = table[_find_cell(table, header.generation, row.state * 37 + row.shift, index)]
        if row.score > rows[cell.row].score:
            cell.row = index
    count = 0
    for index in range(header.count):
        row = rows[index]
        cell = table[_find_cell(table, header.generation, row.state * 37 + row.shift, index)]
        if row.score < rows[cell.row].score - _STATE_WIDTH:
            row.score = -np.inf
        count += row.score > best - width
    header.generation += 1
    lower, upper, tie_count = best - width, best, max_count
    for _ in range(10 if count > max_count else 0):  # bisection
        middle, count = (lower + upper) / 2, 0
        for index in range(header.count):
            count += rows[index].score > middle
        if count > max_count:
            lower = middle
        else:
            upper, tie_count = middle, max_count - count
    count = 0
    for index in range(header.count):
        score = rows[index].score
        is_tie = lower < score <= upper
        if score > upper or (is_tie and tie_count > 0):
            rows[count] = rows[index]
            rows[count].score -= best
            count, tie_count = count + 1, tie_count - is_tie
    header.count, header.idle_score = count, max(header.idle_score - best, _IDLE_FLOOR)
    return best
