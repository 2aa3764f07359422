"""Further segments of a group, from the ranges of its timeline that hold the same music.

The timeline has a range for each pass of a repeat, and for each position of a reordered section. A
recording that is absent from one range is matched there by its frames in the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alignbench.dsp import find_runs
from alignbench_plugins.aligners.consensus.timeline import interpolate_rows

_SAME_LINK_STEPS = 25
_MIN_LINK_ROWS = 50


class Link(NamedTuple):
    """A further pass between two members. It is in frames, because the timeline's steps change."""

    columns: tuple[int, int]
    frames: np.ndarray
    confidence: np.ndarray


def create_links(
    table: np.ndarray, column: int, points: np.ndarray, confidence: np.ndarray
) -> Iterator[Link]:
    """Yield links for `points` of (step in `table`, frame of the recording in `column`)."""
    frames = interpolate_rows(table, points[:, 0])
    is_pending = np.ones(len(points), bool)
    for member in np.argsort(np.isnan(frames).sum(axis=0), stable=True):
        for start, stop in find_runs(is_pending & ~np.isnan(frames[:, member])):
            pairs = np.column_stack([frames[start:stop, member], points[start:stop, 1]])
            yield Link((int(member), column), pairs, confidence[start:stop])
            is_pending[start:stop] = False


def build_other_passes(table: np.ndarray, links: list[Link]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the `(n, K)` frames and the confidence of each segment that `table` omits."""
    return [
        segment
        for steps, confidence in _list_linked_ranges(table, links)
        for segment in _join_ranges(table, steps, confidence)
    ]


def count_repeated_steps(table: np.ndarray, links: list[Link]) -> np.ndarray:
    """Return, per column of `table`, the number of steps whose music it has at an earlier step."""
    is_present = ~np.isnan(table)
    is_repeated = np.zeros_like(is_present)
    for steps, _ in _list_linked_ranges(table, links):
        earlier, later = np.sort(steps).round().astype(int).T
        is_repeated[later] |= is_present[earlier] & is_present[later]
    return is_repeated.sum(axis=0)


def _list_linked_ranges(
    table: np.ndarray, links: list[Link]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the `(n, 2)` steps and the confidence of the parts of `links` that are distinct."""
    known: list[np.ndarray] = []
    for link in sorted(links, key=lambda link: -len(link.frames)):
        steps = np.column_stack(
            [_find_steps(table[:, k], link.frames[:, i]) for i, k in enumerate(link.columns)]
        )
        is_new = np.ones(len(steps), bool)
        for other in known:
            expected = np.interp(steps[:, 0], other[:, 0], other[:, 1], np.inf, np.inf)
            is_new &= np.abs(expected - steps[:, 1]) > _SAME_LINK_STEPS
        for start, stop in find_runs(is_new):
            if stop - start >= _MIN_LINK_ROWS:
                known += [steps[start:stop], steps[start:stop, ::-1]]
                yield steps[start:stop], link.confidence[start:stop]


def _find_steps(column: np.ndarray, frames: np.ndarray) -> np.ndarray:
    steps = np.flatnonzero(~np.isnan(column))
    return np.interp(frames, column[steps], steps)


def _join_ranges(
    table: np.ndarray, steps: np.ndarray, confidence: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield segments that match each recording absent from one range to those present in it."""
    # Every whole step is a row, so that recordings from one range keep the map of `table`.
    rows = np.arange(len(steps))
    positions = np.unique(
        np.concatenate([np.interp(np.arange(len(table)), column, rows) for column in steps.T])
    )
    first, second = (interpolate_rows(table, np.interp(positions, rows, s)) for s in steps.T)
    in_first, in_second = (np.isnan(frames).mean(axis=0) < 0.5 for frames in (first, second))
    confidence = np.interp(positions, rows, confidence)
    if in_first.any() and (in_second & ~in_first).any():
        yield np.where(in_first, first, second), confidence
    if (in_first & in_second).any() and (in_first & ~in_second).any():
        yield np.where(in_first, np.where(in_second, second, first), np.nan), confidence
