"""The leaderboard of one task, from which every output format is rendered."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from alignbench.cases import Observation
from alignbench.core.errors import InputError
from alignbench.core.result_schema import CaseResult, Condition, Summary
from alignbench.metrics.aggregation import compute_mean_over_pieces, compute_piece_means
from alignbench.plugin_api.registry import Registry
from alignbench.reporting import statistics
from alignbench.reporting.case_scores import is_complete, select_scores
from alignbench.reporting.disclosures import build_disclosure
from alignbench.reporting.inference import infer_ranking
from alignbench.reporting.leaderboard_rows import LeaderboardRow, Ranking
from alignbench.reporting.metric_format import MetricFormats
from alignbench.results.result import Result

ORIGIN_LABELS = {
    "rendered": "Audio rendered from real performances",
    "recorded": "Recorded audio",
    "times": "Times of real performances, no audio",
    "generated": "Generated data",
}


class TaskLeaderboard:
    """The leaderboard of results that share a task fingerprint and are therefore comparable."""

    def __init__(self, results: Iterable[Result], registry: Registry) -> None:
        oldest_first = sorted(results, key=lambda result: result.provenance.created)
        counts = Counter(result.entrant.label for result in oldest_first)
        self.results = list({result.entrant.label: result for result in oldest_first}.values())
        self.repeated_labels = sorted(label for label, count in counts.items() if count > 1)
        self.task = self.results[-1].task
        self.title = self.task.name
        self.formats = MetricFormats(self.task, registry)
        self.rank_format = self.formats[self.task.rank_by]
        self.registry = registry

    @cached_property
    def metric(self) -> tuple[str, Any] | None:
        """The name and module of the metric that ranks, if it is installed."""
        for name in self.task.definition.get("metrics", ()):
            spec = self.registry.metrics.get(name)
            if spec and self.task.rank_by in spec.ranks:
                return name, spec.load()
        return None

    @property
    def scored_conditions(self) -> list[Ranking]:
        """`by_condition` without those that have no field, such as a retrieval collection."""
        return [item for item in self.by_condition if any(row.summary.metrics for row in item.rows)]

    @property
    def dataset_no_inference_reason(self) -> str:
        """The installed dataset's reason why it supports no inference; empty if it does."""
        dataset = self.registry.datasets.get(self.task.dataset.name)
        return dataset.no_inference_reason if dataset else ""

    @property
    def origin(self) -> str:
        return ORIGIN_LABELS[self.task.dataset.origin]

    @property
    def variant_options(self) -> list[str]:
        """The command-line options by which a variant differs from the registered task."""
        options = pairwise(self.results[-1].provenance.command)
        return [f"{flag} {value}" for flag, value in options if flag in ("--set", "--data")]

    @cached_property
    def field_names(self) -> list[str]:
        """The fields that any row has: declared ones in display order, then the others."""
        names = dict.fromkeys(name for row in self.rows for name in row.summary.metrics)
        return [name for name in dict.fromkeys([*self.formats, *names]) if name in names]

    @property
    def rows(self) -> list[LeaderboardRow]:
        return self.overall.rows

    @cached_property
    def overall(self) -> Ranking:
        rows = []
        for result in self.results:
            summary = Summary(
                condition={},
                cases=len(result.cases),
                failed=sum(case.status != "ok" for case in result.cases),
                seconds=math.fsum(case.seconds for case in result.cases),
                metrics=result.metrics,
            )
            reason, disclosure = (
                _get_unranked_reason(result),
                build_disclosure(result, self.registry),
            )
            rows.append(LeaderboardRow(result, summary, result.cases, reason, disclosure))
        return self._build_ranking({}, rows)

    @cached_property
    def by_condition(self) -> list[Ranking]:
        """One ranking per condition; empty for fewer than two conditions."""
        groups: dict[str, list[LeaderboardRow]] = defaultdict(list)
        for row in self.rows:
            cases = defaultdict(list)
            for case in row.cases:
                cases[_get_condition_key(case.condition)].append(case)
            for summary in row.result.conditions:
                key = _get_condition_key(summary.condition)
                groups[key].append(
                    LeaderboardRow(
                        row.result, summary, cases[key], row.unranked_reason, row.disclosure
                    )
                )
        if len(groups) < 2:
            return []
        return [self._build_ranking(rows[0].summary.condition, rows) for rows in groups.values()]

    @cached_property
    def by_piece(self) -> dict[str, dict[str, float]]:
        """The ranking field's value by entrant label and piece, from that piece's cases alone."""
        values_by_label: dict[str, dict[str, float]] = {row.label: {} for row in self.rows}
        for row in self.rows if self.metric else ():
            pieces = defaultdict(list)
            for case in row.cases:
                pieces[case.piece].append(case)
            for _, cases in sorted(pieces.items()):
                values_by_label[row.label] |= compute_piece_means(
                    self.collect_observations(row, cases)
                )
        return values_by_label

    def _build_ranking(self, condition: Condition, rows: list[LeaderboardRow]) -> Ranking:
        """Rank and sort `rows` in place, and return them with their intervals and tests."""
        sign = 1 if self.task.better == "higher" else -1
        observed: dict[LeaderboardRow, list[Observation]] = {}
        for row in rows:
            if row.value is None:
                row.unranked_reason = row.unranked_reason or "no score"
            elif self.metric and row.unranked_reason in ("", "oracle"):
                observations = self.collect_observations(row, row.cases)
                if math.isclose(row.value, compute_mean_over_pieces(observations), abs_tol=1e-9):
                    observed[row] = observations
                else:
                    row.unranked_reason = "inconsistent"
        ranked = [row for row in rows if not row.unranked_reason]
        ranks = statistics.compute_dense_ranks([sign * (row.value or 0) for row in ranked])
        for row, rank in zip(ranked, ranks, strict=True):
            row.rank = rank
        rows.sort(key=lambda row: (not row.rank, row.rank or -sign * (row.value or 0), row.label))
        if self.metric is None:
            reason = f"no installed metric ranks by {self.task.rank_by}"
            return Ranking(condition, rows, no_inference_reason=reason)
        return infer_ranking(
            condition,
            rows,
            observed,
            sign,
            self.rank_format,
            no_inference_reason=self.dataset_no_inference_reason,
        )

    def collect_observations(
        self, row: LeaderboardRow, cases: Sequence[CaseResult]
    ) -> list[Observation]:
        """Return the ranking metric's observations for `cases`, which belong to `row`."""
        assert self.metric is not None
        name, module = self.metric
        try:
            return list(module.observations(select_scores(cases, name), self.task.rank_by))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.title}, {row.label}: the {name} metric cannot read the per-case scores "
                f"({error!r}). `alignbench verify` checks a result."
            ) from error


def _get_condition_key(condition: Condition) -> str:
    return repr(sorted(condition.items()))


def _get_unranked_reason(result: Result) -> str:
    if not is_complete(result):
        return "incomplete"
    return "oracle" if result.entrant.oracle else ""
