"""The search for a path with jumps through two recordings' features, and the score of a path."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alignbench_plugins.aligners.onset_dtw.coarse_features import CoarseFeatures
from alignbench_plugins.aligners.onset_dtw.jump_alignment import find_jump_path
from alignbench_plugins.aligners.onset_dtw.match_significance import build_reward_factors

REUSE_PENALTY = 0.08
"""Per frame that already has another counterpart. It exceeds the difference between two passes."""
PATH_RADIUS = 8
"""Two paths whose columns are this many frames apart, or fewer, match the same music."""
_JUMP_COST = 14.0
_MAX_STRAY_CELLS = 3


@dataclass(frozen=True, eq=False)
class JumpProblem:
    """The rows `x` are read in order, and the columns `y` in any order."""

    x: CoarseFeatures
    y: CoarseFeatures
    stall_weights: np.ndarray
    threshold: float
    """The correlation above which a cell scores positively."""
    factor: int
    """The pooling factor of `x` and `y`."""

    @property
    def jump_cost(self) -> float:
        return _JUMP_COST / math.sqrt(self.factor)

    @cached_property
    def _reward_factors(self) -> tuple[np.ndarray, np.ndarray]:
        return build_reward_factors(self.x, self.y, self.threshold)

    @cached_property
    def _stall_costs(self) -> tuple[np.ndarray, np.ndarray]:
        return self.stall_weights[0] * self.x.novelty, self.stall_weights[1] * self.y.novelty

    def swap_recordings(self) -> JumpProblem:
        return replace(self, x=self.y, y=self.x, stall_weights=self.stall_weights[::-1])

    def find_path(self, guide: Sequence[np.ndarray], penalty: float) -> list[np.ndarray]:
        """Return the best path. A column that `guide` matches to another row costs `penalty`."""
        rows, columns = np.vstack([np.empty((0, 2), int), *guide]).T
        penalties = np.zeros(len(self.y.vectors))
        penalties[columns] = penalty * self.y.presence[columns]
        exempt_columns = np.zeros((len(self.x.vectors), 2), int)
        exempt_columns[rows] = columns[:, None] + (-PATH_RADIUS, PATH_RADIUS + 1)
        return find_jump_path(
            *self._reward_factors, self._stall_costs, self.jump_cost, penalties, exempt_columns
        )

    def find_replacement(
        self, segment: np.ndarray, avoided: Sequence[np.ndarray], penalty: float
    ) -> list[np.ndarray]:
        """Return the best path for the rows of `segment`. A column of `avoided` costs `penalty`."""
        start, stop = segment[0, 0], segment[-1, 0] + 1
        is_avoided = count_matches(avoided, 1, len(self.y.vectors)) > 0
        left, right = self._reward_factors
        path = find_jump_path(
            left[start:stop],
            right,
            (self._stall_costs[0][start:stop], self._stall_costs[1]),
            self.jump_cost,
            penalty * self.y.presence * is_avoided,
            np.zeros((stop - start, 2), int),
        )
        # The reward for a corner pays for a segment of a few cells there.
        return [part + np.array([start, 0]) for part in path if len(part) > _MAX_STRAY_CELLS]

    def score_cells(self, segment: np.ndarray) -> np.ndarray:
        """Return each cell's score, shape `(n, 2)`, divided between the frames that it enters."""
        steps = np.diff(segment, axis=0, prepend=segment[:1] - 1) > 0
        rewards = np.vecdot(*(v[i] for v, i in zip(self._reward_factors, segment.T, strict=True)))
        costs = np.column_stack([c[i] for c, i in zip(self._stall_costs, segment.T, strict=True)])
        stall_scores = np.minimum(rewards, 0)[:, None] - costs
        return np.where(steps.all(axis=1)[:, None], rewards[:, None], stall_scores) * steps

    def score_jumps(self, segments: Sequence[np.ndarray]) -> float:
        """Return the score for the number of `segments`, and for reaching the matrix's corners."""
        start_reward = end_reward = 0.0
        for segment in segments:
            ranges = list(zip(self._stall_costs, segment[0], segment[-1] + 1, strict=True))
            before = sum(costs[:start].sum() for costs, start, _ in ranges)
            after = sum(costs[stop:].sum() for costs, _, stop in ranges)
            start_reward = max(start_reward, self.jump_cost - before)
            end_reward = max(end_reward, self.jump_cost - after)
        return float(start_reward + end_reward - self.jump_cost * len(segments))


def count_matches(segments: Sequence[np.ndarray], axis: int, frame_count: int) -> np.ndarray:
    """Return how many of `segments` span each frame of the recording at index `axis`."""
    counts = np.zeros(frame_count, int)
    for segment in segments:
        counts[segment[0, axis] : segment[-1, axis] + 1] += 1
    return counts
