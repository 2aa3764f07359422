import pytest

from alignbench import InputError
from alignbench.reporting import table_model, table_notes
from alignbench.reporting.grouping import build_leaderboards


def get_ranks(ranking):
    return [(row.label, row.rank, row.unranked_reason) for row in ranking.rows]


def update_task(result, **changes):
    result.task = result.task.model_copy(update=changes)
    result.task.fingerprint = result.task.compute_fingerprint()
    return result


def test_ranking_gives_ties_equal_rank_and_skips_oracle_and_incomplete(mixed_results):
    (table,) = build_leaderboards(mixed_results)
    expected = [
        ("best", 1, ""),
        ("twin-a", 2, ""),
        ("twin-b", 2, ""),
        ("poor", 3, ""),
        ("oracle-entrant", None, "oracle"),
        ("unfinished", None, "incomplete"),
    ]
    assert [get_ranks(ranking) for ranking in (table.overall, *table.by_condition)] == [
        expected
    ] * 4
    assert all(row.interval[0] < row.value < row.interval[1] for row in table.rows[:5])
    assert table.rows[5].interval is None


def test_ranking_ignores_unranked_rows_and_input_order(mixed_results):
    full_table, ranked_table = (
        build_leaderboards(mixed_results)[0],
        build_leaderboards(mixed_results[3::-1])[0],
    )
    assert full_table.overall.p_values == pytest.approx(ranked_table.overall.p_values)
    assert (
        table_model.build_ranking_grid(full_table).rows[:4]
        == table_model.build_ranking_grid(ranked_table).rows
    )


def test_ranking_sorts_ascending_if_lower_is_better(mixed_results):
    (table,) = build_leaderboards(
        update_task(result, better="lower") for result in mixed_results[:4]
    )
    assert [row.rank for row in table.rows] == [1, 2, 2, 3]
    assert table.rows[0].label == "poor"
    assert table.overall.friedman.mean_ranks.tolist() == [1, 2.5, 2.5, 4]


def test_ranking_treats_duplicate_case_as_incomplete(mixed_results):
    mixed_results[5].cases.append(mixed_results[5].cases[0])
    assert build_leaderboards(mixed_results)[0].rows[-1].unranked_reason == "incomplete"


def test_build_leaderboards_separates_fingerprints(make_result):
    variant = update_task(make_result("variant", 0.9), standard=False)
    variant.provenance.command += ["--set", "seed=3"]
    recorded = make_result("recorded", 0.9, origin="recorded")
    forged = make_result("forged", 0.9)
    forged.task.definition["seed"] = 3
    tables = build_leaderboards([make_result("plain", 0.5), variant, recorded, forged])
    assert [len(table.rows) for table in tables] == [1, 1, 1, 1]
    assert len({table.title for table in tables}) == 4
    assert "--set seed=3" in next(table_notes.generate_notes(tables[1]))
    assert table_notes.describe_task(tables[2]).startswith("Recorded audio")
    assert "altered" in tables[3].title


@pytest.mark.parametrize(("data", "name"), [("clicks", "a†"), ("taps", "a†"), ("other", "a")])
def test_name_cell_marks_entrant_developed_on_task_or_dataset(make_result, data, name):
    (table,) = build_leaderboards([make_result("a", 0.5, trained_on=[data])])
    assert table_model.build_name_cell(table.rows[0]).text == name


def test_leaderboard_keeps_newest_duplicate_label_and_adds_note(make_result):
    old, new = make_result("a", 0.9), make_result("a", 0.2)
    new.provenance.created = "2026-02-01T00:00:00Z"
    (table,) = build_leaderboards([new, old])
    assert [row.result for row in table.rows] == [new]
    assert "newest" in " ".join(table_notes.generate_notes(table))


def test_table_without_its_metric_has_ranks_and_no_inference(make_result):
    (table,) = build_leaderboards(
        [update_task(make_result("a", 0.5), definition={"metrics": ["gone"]})]
    )
    assert get_ranks(table.overall) == [("a", 1, "")]
    assert (table.rows[0].interval, table.rows[0].not_worse_than_leader) == (None, None)
    assert "no installed metric" in next(table_notes.generate_notes(table))


def test_ranking_reports_label_of_corrupt_scores(mixed_results):
    del mixed_results[0].cases[3].scores["onsets"]["hits"]
    with pytest.raises(InputError, match="taps, poor: the onsets metric cannot read"):
        table_model.build_ranking_grid(build_leaderboards(mixed_results)[0])


def test_win_grid_shows_signed_differences_and_significance(mixed_results):
    grid = table_model.build_win_grid(build_leaderboards(mixed_results)[0])
    assert grid.headings == ["Entrant", "best", "twin-a", "twin-b", "poor"]
    difference = 100 * (
        mixed_results[3].metrics["f_measure"] - mixed_results[2].metrics["f_measure"]
    )
    assert [cell.text for cell in grid.rows[1][:4]] == ["twin-a", f"−{difference:.1f}*", "", "0.0"]
    assert grid.rows[0][2].text == f"+{difference:.1f}*"


def test_by_piece_separates_pieces_of_pooled_metric(make_result):
    result = make_result("a", 0.5, pieces=2)
    for case in result.cases:
        events, total = (10, 10.0) if case.piece == "piece0" else (30, 90.0)
        case.scores = {"deviation": {"events": events, "sums": [total]}}
    result.metrics = {"deviation_mean_frames": 2.5}
    pooled = {"definition": {"metrics": ["deviation"]}, "rank_by": "deviation_mean_frames"}
    (table,) = build_leaderboards([update_task(result, **pooled)])
    assert table.by_piece == {"a": pytest.approx({"piece0": 1, "piece1": 3})}


def test_condition_grid_falls_back_to_available_field(make_result):
    result = make_result("a", 0.5, sizes=(2, 4))
    result.conditions[1].metrics = {"recall": 0.25}
    grid = table_model.build_condition_grid(build_leaderboards([result])[0])
    assert (grid.headings[2], grid.rows[0][2].text) == ("size 4: Recall (%)", "25.0")


def test_ranking_excludes_inconsistent_summary(mixed_results):
    mixed_results[0].metrics["f_measure"] = 0.999
    (table,) = build_leaderboards(mixed_results)
    assert get_ranks(table.overall)[2:4] == [("twin-b", 2, ""), ("poor", None, "inconsistent")]
    assert table.rows[3].interval is None
