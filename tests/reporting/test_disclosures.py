"""Library versions, development overlap and reimplementation marks in the leaderboard."""

import pytest

from alignbench import compare, leaderboard
from alignbench.reporting import table_model, table_notes
from alignbench.reporting.formats import csv_json, latex, markdown
from alignbench.reporting.grouping import build_leaderboards


@pytest.mark.parametrize(
    "render",
    [csv_json.render_csv, csv_json.render_json, latex.render_document, markdown.render_page],
)
def test_format_shows_library_version_of_new_and_old_results(make_result, render):
    new, old = make_result("new", 0.9, libraries={"alpha": "1.2"}), make_result("old", 0.8)
    old.provenance.packages = {"numpy": "9.9.9", "beta": "3.4"}
    text = render(build_leaderboards([new, old]))
    assert "alpha 1.2" in text and "beta 3.4" in text and "9.9.9" not in text


def test_note_names_only_overlap_that_task_has(make_result):
    overlap = {"effect:reverb": "same rooms", "effect:noise": "same noise", "clicks": "same pieces"}
    results = [
        make_result("trained", 0.9, development_overlap=overlap),
        make_result("independent", 0.8, development_overlap={"origin:rendered": "same renderer"}),
    ]
    for result in results:
        result.task.versions["effect:reverb"] = "1"
    (table,) = build_leaderboards(results)
    assert [table_model.build_name_cell(row).text for row in table.rows] == [
        "trained†",
        "independent",
    ]
    assert "† trained: same rooms; same pieces." in table_notes.generate_notes(table)


def test_installed_declarations_mark_result_that_omits_them(make_result):
    results = [
        make_result(name, rate, origin="rendered")
        for name, rate in [("onset-dtw", 0.9), ("match", 0.8)]
    ]
    (table,) = build_leaderboards(results)
    assert [table_model.build_name_cell(row).text for row in table.rows] == ["onset-dtw†", "match‡"]
    assert table_model.REIMPLEMENTATION_LEGEND in table_notes.generate_notes(table)


def test_note_names_processors_only_if_they_differ(make_result):
    results = [make_result("first", 0.9), make_result("second", 0.8)]
    assert not list(table_notes.describe_processors(build_leaderboards(results)[0].rows))
    results[0].provenance.processor, results[1].provenance.processor = "Fast", "Slow"
    (table,) = build_leaderboards(results)
    assert "(Fast: first; Slow: second)" in " ".join(table_notes.generate_notes(table))
    assert "Fast: first" in leaderboard(results, "latex", columns={"seconds_per_case": "Time"})
    assert "Fast: first" not in leaderboard(results, "latex", columns=["f_measure"])
    assert not compare("first", "second", results=results).notes
