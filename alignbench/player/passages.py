"""The passages of each recording, from the segments of an alignment.

If only the reference repeats some music, the recording's single pass is in several passages. The
one that gets the labels is *primary*, and the others are *reused*.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from alignbench.aligning.file_alignment import FileAlignment
from alignbench.aligning.pair_runs import list_pair_runs
from alignbench.dsp import find_runs
from alignbench.player.state import (
    POSITION,
    SECONDS,
    is_in_passage,
    map_to_positions,
    map_to_seconds,
)

_JOIN_SECONDS = 0.5
_MIN_PASSAGE_SECONDS = 0.25
_MIN_PART_SECONDS = 1.0  # a shorter overlap is the inexact end of a segment
_UNREFERENCED_ROW_STEP = 4


def extract_passages(
    alignment: FileAlignment, reference: int, column: int, event_positions: np.ndarray
) -> list[np.ndarray]:
    """Return the primary and then the reused passages of `column`, each kind in its time order."""
    if column == reference:
        return [np.array([[0, 0, 1], [*[alignment.durations[column]] * 2, 1]])]
    primary: list[np.ndarray] = []
    reused: list[np.ndarray] = []
    for run in _rank_runs(alignment, reference, column, event_positions):
        for rows in _remove_duplicate_rows(run, primary + reused):
            for part, is_reused in list(_split_at_overlaps(rows, primary)):
                (reused if is_reused else primary).append(part)
    passages = _join_runs(primary) + _join_runs(reused)
    return [x for x in passages if np.ptp(x[:, SECONDS]) >= _MIN_PASSAGE_SECONDS] or passages


def extract_unreferenced_passages(
    alignment: FileAlignment, reference: int, columns: Sequence[int]
) -> list[list[np.ndarray]]:
    """Return, for each of `columns`, the passages that it shares with others but not `reference`.

    Their positions are row indices, which are common to the recordings and unique across segments.
    """
    passages: list[list[np.ndarray]] = [[] for _ in columns]
    offset = 0
    for segment in alignment.segments:
        is_present = np.isfinite(segment.seconds[:, columns])
        is_unreferenced = np.isnan(segment.seconds[:, reference]) & (is_present.sum(axis=1) > 1)
        for recording, column in enumerate(columns):
            for start, stop in find_runs(is_unreferenced & is_present[:, recording]):
                rows = np.r_[start : stop - 1 : _UNREFERENCED_ROW_STEP, stop - 1]
                passages[recording].append(np.c_[offset + rows, segment.seconds[rows, column]])
        offset += len(segment.seconds)
    return passages


def _rank_runs(
    alignment: FileAlignment, reference: int, column: int, event_positions: np.ndarray
) -> list[np.ndarray]:
    """Return the runs in the precedence of label transfer: by their segments' events and length."""
    runs = list_pair_runs(alignment, reference, column)
    sizes = np.zeros((len(alignment.segments), 2))
    for index, rows in runs:
        event_count = is_in_passage(rows, POSITION, event_positions).sum()
        sizes[index] += event_count, np.ptp(rows[:, SECONDS])
    runs.sort(key=lambda run: (-sizes[run.segment_index]).tolist())
    return [np.c_[rows[:, :2].round(5), rows[:, 2].round(3)] for _, rows in runs]


def _remove_duplicate_rows(run: np.ndarray, others: list[np.ndarray]) -> list[np.ndarray]:
    """Return the parts of `run` that are not in `others`; a group's segments may share rows."""
    is_new = np.full(len(run), run[-1, POSITION] > run[0, POSITION])
    for rows in others:
        distances = np.abs(map_to_seconds(rows, run[:, POSITION]) - run[:, SECONDS])
        is_new &= ~is_in_passage(rows, POSITION, run[:, POSITION]) | (distances > _JOIN_SECONDS)
    return [run[start:stop] for start, stop in find_runs(is_new) if stop - start > 1]


def _split_at_overlaps(
    run: np.ndarray, primary: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield the parts of `run`, each with whether one of `primary` has the same seconds."""
    edges = [run[0, SECONDS]]
    for edge in sorted(time for rows in primary for time in rows[[0, -1], SECONDS]):
        if edges[-1] + _MIN_PART_SECONDS < edge < run[-1, SECONDS] - _MIN_PART_SECONDS:
            edges.append(edge)
    inner_edges = np.array(edges[1:])
    confidence = np.interp(inner_edges, run[:, SECONDS], run[:, 2])
    indices = np.searchsorted(run[:, SECONDS], inner_edges)
    new_rows = np.c_[map_to_positions(run, inner_edges), inner_edges, confidence]
    rows = np.insert(run, indices, new_rows.round(5), axis=0)
    for start, end in pairwise([0, *(indices + np.arange(len(indices))), len(rows) - 1]):
        middle = rows[[start, end], SECONDS].mean()
        yield rows[start : end + 1], any(is_in_passage(x, SECONDS, middle) for x in primary)


def _join_runs(runs: list[np.ndarray]) -> list[np.ndarray]:
    """Return `runs` in time order, concatenated across short gaps and overlaps."""
    passages: list[np.ndarray] = []
    for run in sorted(runs, key=lambda run: run[0, SECONDS]):
        for index, rows in enumerate(passages):
            if np.abs(run[0, :2] - rows[-1, :2]).max() <= _JOIN_SECONDS:
                passages[index] = np.vstack([rows, run[(run[:, :2] >= rows[-1, :2]).all(axis=1)]])
                break
        else:
            passages.append(run)
    return passages
