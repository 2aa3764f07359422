"""The assignment of reordered sections to the copies of music that is written out twice.

A path with jumps matches each row once, but may match two sections to one copy and leave the other
unmatched. Forbidding that has no dynamic program, so a local search moves one segment at a time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alignbench_plugins.aligners.onset_dtw.jump_problem import (
    PATH_RADIUS,
    REUSE_PENALTY,
    JumpProblem,
    count_matches,
)

ASSIGNED_PENALTY = 0.2
"""Per frame that an assignment matches elsewhere. It outweighs a jump after a few seconds."""
_MAX_SEARCHED_CELLS = 400_000_000
_MAX_SEARCHES = 60
_MIN_CONFLICT_FRAMES = 10
"""At factor 1: the frames that two segments must share before one of them is moved."""
_SECTION_FRAMES = 50
"""At factor 1: reusing this many frames leaves a copy unmatched, which costs one more jump."""
_MIN_GAIN = 0.5
_MAX_COPY_LOSS = 0.15
"""Per row: the loss of correlation up to which other music is a copy of a segment's."""
_TEMPERATURE = 0.5
"""In jump costs: the margin that makes one assignment e times as probable as another."""


class Assignment(NamedTuple):
    segments: list[np.ndarray]
    score: float
    """The path's score, less a penalty for each column that it matches again."""


def search_assignments(
    problem: JumpProblem, guide: Sequence[np.ndarray], anchors: np.ndarray
) -> list[Assignment]:
    """Return the visited assignments that contain the `(m, 2)` cells `anchors`, best first."""
    search = _LocalSearch(problem)
    for initial_guide in [], guide:
        search.resolve_conflicts(search.find_assignment(initial_guide))
    best = None
    while best is None or search.get_best().score > best.score + _MIN_GAIN:
        best = search.get_best()
        for index in range(len(best.segments)):
            search.move_to_copy(best.segments, index)
    valid = [
        assignment
        for assignment in search.visited
        if (_measure_distances(assignment.segments, anchors) <= PATH_RADIUS).all()
    ]
    return sorted(valid, key=lambda assignment: -assignment.score)


def compute_copy_probabilities(
    problem: JumpProblem, assignments: Sequence[Assignment], cells: np.ndarray
) -> np.ndarray:
    """Return the probability that each of the `(n, 2)` `cells` is in the correct copy.

    It compares the best assignment that contains the cell with the best that matches its row
    elsewhere. It is 1 if there is no such pair.
    """
    own_scores, rival_scores = np.full((2, len(cells)), -np.inf)
    for segments, score in assignments:
        distances = _measure_distances(segments, cells)
        own_scores[(distances <= PATH_RADIUS) & (own_scores < score)] = score
        rival_scores[(distances > PATH_RADIUS) & (rival_scores < score)] = score
    has_pair = np.isfinite(own_scores) & np.isfinite(rival_scores)
    margins = np.subtract(own_scores, rival_scores, np.full(len(cells), np.inf), where=has_pair)
    return 0.5 + 0.5 * np.tanh(margins.clip(0) / (2 * _TEMPERATURE * problem.jump_cost))


def _measure_distances(segments: list[np.ndarray], cells: np.ndarray) -> np.ndarray:
    """Return the distance in columns from each of `cells` to `segments`; NaN in unmatched rows."""
    distances = np.full(len(cells), np.nan)
    for segment in segments:
        columns = np.interp(cells[:, 0], segment[:, 0], segment[:, 1], np.nan, np.nan)
        distances = np.fmin(distances, np.abs(columns - cells[:, 1]))
    return distances


class _LocalSearch:
    def __init__(self, problem: JumpProblem) -> None:
        self.visited: list[Assignment] = []
        self._problem = problem
        cell_count = len(problem.x.vectors) * len(problem.y.vectors)
        self._remaining_searches = min(_MAX_SEARCHED_CELLS // cell_count, _MAX_SEARCHES)

    def get_best(self) -> Assignment:
        return max(self.visited, key=lambda assignment: assignment.score)

    def find_assignment(self, guide: Sequence[np.ndarray]) -> Assignment:
        """Return the best path that avoids the columns that `guide` matches to other rows."""
        self._remaining_searches -= 1
        return self._add_assignment(self._problem.find_path(guide, ASSIGNED_PENALTY))

    def resolve_conflicts(self, assignment: Assignment) -> None:
        """Move segments off the columns that they share, while that raises the score."""
        while True:
            segments = assignment.segments
            candidates = [
                self.find_assignment(segments[:index] + segments[index + 1 :])
                for index in self._find_conflicts(segments)
                if self._remaining_searches > 0
            ]
            best = max(candidates, key=lambda candidate: candidate.score, default=assignment)
            if best.score < assignment.score + _MIN_GAIN:
                return
            assignment = best

    def move_to_copy(self, segments: list[np.ndarray], index: int) -> None:
        """Move `segments[index]` to a copy of its music, if any, and displace that copy's match."""
        if self._remaining_searches <= 0:
            return
        segment, others = segments[index], segments[:index] + segments[index + 1 :]
        replacement = self._problem.find_replacement(segment, [segment], penalty=1)
        loss = self._score_cells([segment]) - self._score_cells(replacement)
        if loss > 2 * _MAX_COPY_LOSS * np.ptp(segment[:, 0]):
            return
        self._add_assignment([*others, *replacement])
        conflicts = self._find_conflicts([*others, *replacement])
        moved = [*replacement, *(s for k, s in enumerate(others) if k not in conflicts)]
        for displaced in (s for k, s in enumerate(others) if k in conflicts):
            moved += self._problem.find_replacement(displaced, moved, ASSIGNED_PENALTY)
        self._add_assignment(moved)
        self.find_assignment(moved)  # joins the parts that are now contiguous

    def _find_conflicts(self, segments: list[np.ndarray]) -> list[int]:
        """Return the indices of the segments that share columns with another."""
        shared = self._count_reuse(segments).clip(max=1) * self._problem.factor
        return [
            index
            for index, segment in enumerate(segments)
            if shared[segment[0, 1] : segment[-1, 1] + 1].sum() >= _MIN_CONFLICT_FRAMES
        ]

    def _add_assignment(self, segments: list[np.ndarray]) -> Assignment:
        score = self._score_cells(segments) + self._problem.score_jumps(segments)
        reuse = self._count_reuse(segments).sum()
        omission = min(reuse * self._problem.factor / _SECTION_FRAMES, 1)
        score -= 2 * REUSE_PENALTY * reuse + omission * self._problem.jump_cost
        self.visited.append(Assignment(segments, float(score)))
        return self.visited[-1]

    def _score_cells(self, segments: list[np.ndarray]) -> float:
        return float(sum(self._problem.score_cells(segment).sum() for segment in segments))

    def _count_reuse(self, segments: list[np.ndarray]) -> np.ndarray:
        """Return each column's number of matches beyond the first, weighted by its presence."""
        presence = self._problem.y.presence
        return (count_matches(segments, 1, len(presence)) - 1).clip(0) * presence
