"""The ranking rule: ranks, the mark against the leader, and their invariance."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from alignbench import Dataset, leaderboard
from alignbench.cases import Observation
from alignbench.metrics import onsets
from alignbench.plugin_api.registry import Registry
from alignbench.reporting import statistics, table_model, table_notes
from alignbench.reporting.case_scores import select_scores
from alignbench.reporting.grouping import build_leaderboards

PUBLISHED_RESULTS = Path(__file__).parents[2] / "leaderboard" / "results"


def copy_result(result, label):
    duplicate = result.model_copy(deep=True)
    duplicate.entrant.label = label
    return duplicate


def set_hits(result, hits):
    for case, hit_count in zip(result.cases, hits, strict=True):
        case.scores["onsets"]["hits"]["50"] = hit_count
    result.metrics = result.conditions[0].metrics = onsets.summarise(
        select_scores(result.cases, "onsets")
    )
    return result


def build_rankings(results):
    (table,) = build_leaderboards(results)
    return [table.overall, *table.by_condition]


def assert_same_inference(before, after):
    """Assert that labels in both rankings have equal order, intervals, marks and pairwise tests."""
    shared = {row.label for row in before.rows} & {row.label for row in after.rows}
    old_indices, new_indices = (
        [index for index, row in enumerate(ranking.rows) if row.label in shared]
        for ranking in (before, after)
    )
    for old_index, new_index in zip(old_indices, new_indices, strict=True):
        expected, actual = before.rows[old_index], after.rows[new_index]
        assert actual.label == expected.label
        assert actual.not_worse_than_leader == expected.not_worse_than_leader
        assert actual.interval == pytest.approx(expected.interval)
        assert actual.p_value_vs_leader == pytest.approx(expected.p_value_vs_leader)
    assert (
        after.beats[np.ix_(new_indices, new_indices)]
        == before.beats[np.ix_(old_indices, old_indices)]
    ).all()


@pytest.fixture(params=range(5))
def close_results(request, make_result):
    """Six entrants whose differences lie on both sides of the significance threshold."""
    hit_rates = np.random.default_rng(request.param).uniform(0.66, 0.72, 6)
    return [
        make_result(f"entrant-{index}", hit_rate, sizes=(2, 4))
        for index, hit_rate in enumerate(hit_rates)
    ]


def test_rank_follows_ranking_field(close_results):
    for ranking in build_rankings(close_results):
        values = [round(row.value, 12) for row in ranking.rows]
        assert values == sorted(values, reverse=True)
        expected = [1 + len({other for other in values if other > value}) for value in values]
        assert [row.rank for row in ranking.rows] == expected
        assert ranking.leader.rank == 1
        assert ranking.leader.not_worse_than_leader


def test_copying_an_entrant_changes_no_rank_or_mark(close_results):
    baseline = build_rankings(close_results)
    for result in close_results:
        extended = build_rankings([copy_result(result, "a-copy"), *close_results])
        for before, after in zip(baseline, extended, strict=True):
            assert_same_inference(before, after)
            ranks = {row.label: row.rank for row in after.rows}
            assert ranks.pop("a-copy") == ranks[result.entrant.label]
            assert ranks == {row.label: row.rank for row in before.rows}


def test_adding_or_removing_non_leaders_changes_no_order_or_mark(close_results, make_result):
    baseline = build_rankings(close_results)
    leaders = {ranking.leader.label for ranking in baseline}
    weaker = [make_result(f"weak-{index}", 0.4 + index / 100, sizes=(2, 4)) for index in range(15)]
    variants = [close_results + weaker] + [
        [result for result in close_results if result is not removed]
        for removed in close_results
        if removed.entrant.label not in leaders
    ]
    for results in variants:
        for before, after in zip(baseline, build_rankings(results), strict=True):
            assert_same_inference(before, after)


def test_leader_among_ties_does_not_depend_on_labels_or_input_order(make_result):
    hits = {"a": [80, 60] * 3, "b": [60, 80] * 3, "c": [79, 59] * 3}
    results = [set_hits(make_result(label, 0.5, pieces=1), hits[label]) for label in hits]
    (before,) = build_rankings(results)
    marks = [(row.rank, row.not_worse_than_leader) for row in before.rows]
    assert marks == [(1, True), (1, True), (2, False)]
    for label in ("0-copy", "z-copy"):
        (after,) = build_rankings([copy_result(results[1], label), *reversed(results)])
        assert after.leader.label == "a"
        assert_same_inference(before, after)


def test_mark_appears_in_every_format(make_result):
    hits = {"first": [80, 60] * 3, "noisy": [50, 86] * 3, "steady": [79, 59] * 3}
    results = [set_hits(make_result(label, 0.5, pieces=1), hits[label]) for label in hits]
    (table,) = json.loads(leaderboard(results, "json"))["tables"]
    expected = [("first", 1, True), ("steady", 2, False), ("noisy", 3, True)]
    columns = ("algorithm", "rank", "not_worse_than_leader")
    assert [tuple(map(row.get, columns)) for row in table["rows"]] == expected
    rows = list(csv.DictReader(io.StringIO(leaderboard(results, "csv"))))
    assert [row["not_worse_than_leader"].lower() for row in rows] == ["true", "false", "true"]
    assert {row["leader"] for row in rows} == {"first"}
    for format, mark in (("terminal", "•"), ("md", "•"), ("latex", r"$\bullet$")):
        text = leaderboard(results, format)
        assert [f"{mark} {score}.0" in text for score in (70, 69, 68)] == [True, False, True]
        legend = "and bold: not" if format == "latex" else "Not"
        assert f"{mark} {legend} significantly worse than the leader" in text


def test_k265_has_ranks_and_no_intervals_or_marks():
    (table,) = json.loads(leaderboard(PUBLISHED_RESULTS / "k265-pairwise", "json"))["tables"]
    ranks = {row["algorithm"]: row["rank"] for row in table["rows"]}
    assert ranks["stretch"] == max(ranks.values()) > 1
    for row in table["rows"]:
        assert row["interval_low"] is row["interval_high"] is row["not_worse_than_leader"] is None
        assert row["no_inference_reason"]
    for format in ("terminal", "md", "latex"):
        text = leaderboard(PUBLISHED_RESULTS / "k265-pairwise", format)
        assert "No intervals or significance marks: " in text
        assert "significantly worse" not in text


@pytest.mark.parametrize("recording_count", [5, 6])
def test_inference_needs_six_recordings(make_result, recording_count):
    options = {"pieces": 1, "recordings": recording_count}
    (table,) = build_leaderboards(
        [make_result("poor", 0.1, **options), make_result("best", 0.9, **options)]
    )
    assert [(row.label, row.rank) for row in table.rows] == [("best", 1), ("poor", 2)]
    supported = recording_count == 6
    assert [row.interval is not None for row in table.rows] == [supported] * 2
    assert (table_model.build_win_grid(table) is not None) == supported
    assert ("at least 6 recordings" in " ".join(table_notes.generate_notes(table))) != supported


def test_condition_with_too_few_recordings_is_named_in_the_notes(make_result):
    result = make_result("a", 0.5, pieces=1, sizes=(2, 4))
    result.cases[-1].recordings = ["take0"]
    (table,) = build_leaderboards([result])
    assert [ranking.rows[0].not_worse_than_leader for ranking in table.by_condition] == [True, None]
    assert "marks for size 4: they need at least 6" in " ".join(table_notes.generate_notes(table))


def test_single_performer_dataset_has_ranks_and_no_inference(mixed_results):
    registry = Registry()
    registry.datasets.add(
        Dataset(name="clicks", target="clicks:load", no_inference_reason="one performer"), "test"
    )
    (table,) = build_leaderboards(mixed_results[:4], registry)
    for ranking in (table.overall, *table.by_condition):
        assert [row.rank for row in ranking.rows] == [1, 2, 2, 3]
        assert {(row.interval, row.not_worse_than_leader) for row in ranking.rows} == {(None, None)}
    assert "one performer" in " ".join(table_notes.generate_notes(table))


@pytest.mark.parametrize(("entrant_count", "maximum_rate"), [(2, 0.04), (5, 0.10), (10, 0.17)])
def test_mark_error_rates_in_simulation(entrant_count, maximum_rate, monkeypatch):
    """Equal entrants rarely lose the mark; one that is 4 standard errors worse rarely has it."""
    monkeypatch.setattr(statistics, "RESAMPLE_COUNT", 300)
    generator = np.random.default_rng(0)
    unmarked_equal, marked_worse = [], []
    for _ in range(1000):
        scores = generator.normal(size=(entrant_count + 1, 20))
        scores[-1] -= 4 * np.sqrt(2 / 20)
        estimates = statistics.compute_estimates(
            [
                [Observation("", (str(index),), value, 1) for index, value in enumerate(row)]
                for row in scores
            ]
        )
        marked = estimates.p_values[estimates.values.argmax()] >= statistics.ALPHA
        unmarked_equal += list(~marked[:-1])
        marked_worse.append(marked[-1])
    rates = np.mean(unmarked_equal), np.mean(marked_worse)
    print(f"{entrant_count} equal entrants: {rates[0]:.1%} unmarked; worse: {rates[1]:.1%} marked")
    assert rates[0] <= maximum_rate
    assert rates[1] <= 0.03
