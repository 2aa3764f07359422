"""The rows of a leaderboard and their ranking within one condition."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from alignbench.core.result_schema import CaseResult, Condition, Summary
from alignbench.reporting import statistics
from alignbench.reporting.disclosures import Disclosure
from alignbench.results.result import Result


@dataclass(eq=False)
class LeaderboardRow:
    """One entrant's metric values over all cases of a task, or over those of one condition."""

    result: Result
    summary: Summary
    cases: Sequence[CaseResult]
    unranked_reason: str
    """Why the row cannot be ranked, or an empty string."""
    disclosure: Disclosure
    rank: int | None = None
    interval: tuple[float, float] | None = None
    p_value_vs_leader: float | None = None

    @property
    def not_worse_than_leader(self) -> bool | None:
        """Whether the row is not significantly worse than the leader; `None` if untested."""
        p_value = self.p_value_vs_leader
        return None if p_value is None else p_value >= statistics.ALPHA

    @property
    def label(self) -> str:
        return self.result.entrant.label

    @property
    def value(self) -> float | None:
        return self.summary.metrics.get(self.result.task.rank_by)

    @property
    def developed_on_task(self) -> bool:
        return bool(self.disclosure.overlap)

    @property
    def seconds_per_case(self) -> float:
        return self.summary.seconds / max(self.summary.cases, 1)

    @property
    def peak_mib(self) -> float:
        return max((case.peak_mib for case in self.cases), default=0.0)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows sorted by the ranking field, ranked rows first."""

    condition: Condition
    rows: list[LeaderboardRow]
    recording_count: int = 0
    no_inference_reason: str = ""
    """Why there are no intervals and no tests, or an empty string."""
    leader: LeaderboardRow | None = None
    """The rank-1 row that every ranked row is tested against."""
    p_values: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """Ranked rows × ranked rows, or empty without inference."""
    friedman: statistics.FriedmanResult | None = None

    @property
    def ranked_rows(self) -> list[LeaderboardRow]:
        return [row for row in self.rows if row.rank]

    @cached_property
    def beats(self) -> np.ndarray:
        """Whether the row at the first index is significantly better than that at the second."""
        ranks = np.array([row.rank for row in self.rows[: len(self.p_values)]])
        return (ranks[:, None] < ranks) & (self.p_values < statistics.ALPHA)
