"""An entrant's parameters by condition: selection, caching, reporting and verification."""

import json
import sys
from pathlib import Path

import pytest

import alignbench
from alignbench.plugin_api.registry import Registry
from alignbench.reporting import table_model, table_notes
from alignbench.reporting.grouping import build_leaderboards
from alignbench.reporting.verification import declarations
from alignbench.results.result import read_result
from alignbench.runner.plan import select_task

ENTRANT_SOURCE = """
@alignbench.entrant("offset", kind="pairwise", cacheable=True)
def align_with_offset(recordings, late=0.0, unused=0, weights=""):
    return line(recordings, late)
"""


@pytest.fixture
def run_task(plugin, working_directory):
    """Return a function that runs a task whose two conditions have identical inputs."""
    plugin(ENTRANT_SOURCE)

    def run_with_params(condition_params, algorithm=(), declaration=(), **options):
        name = "program" if declaration else "offset"
        task = {
            "format_version": 1,
            "kind": "pairwise",
            "dataset": "toy",
            "pairs": 2,
            "conditions": {"plain": {}, "special": {}},
            "slow_attack": ["special"],
            "entrants": [{"name": name, "condition_params": condition_params, **dict(declaration)}],
        }
        (working_directory / "task.yaml").write_text(json.dumps(task))
        results = alignbench.run("task.yaml", algorithm, plugins="mine.py", jobs=1, **options)
        return next(result for result in results if result.entrant.name == name)

    return run_with_params


def compute_lag_difference_ms(result):
    plain, special = (summary.metrics["median_signed_error_ms"] for summary in result.conditions)
    return abs(special - plain)


def test_condition_params_reach_entrant_cache_key_table_and_rerun(run_task):
    assert compute_lag_difference_ms(run_task({"special": {"late": 0.0}})) == 0
    result = run_task({"special": {"late": 0.2}})
    assert compute_lag_difference_ms(result) == pytest.approx(200, abs=40)
    assert result.entrant.label == "offset"
    assert result.entrant.condition_params == {"special": {"late": 0.2}}

    (table,) = build_leaderboards([result])
    notes = " ".join(table_notes.generate_notes(table))
    assert "offset ran with late=0.2 in special." in notes
    assert "In special, notes have a slow attack" in notes
    assert table_model.build_signed_error_grid(table).headings == ["Entrant", "plain", "special"]

    assert alignbench.verify([result], plugins=["mine.py"], rerun=4, jobs=1).problems == []
    result.entrant.condition_params = {}
    assert not alignbench.verify([result], plugins=["mine.py"], rerun=4, jobs=1)


def test_condition_params_reach_program_and_its_rerun(run_task, working_directory):
    (working_directory / "program.py").write_text(
        "import json, os\n"
        "late = json.loads(os.environ['ALIGNBENCH_PARAMS']).get('late', 0)\n"
        "print(0, late)\nprint(8, 8 + late)\n"
    )
    command = [sys.executable, "-S", str(working_directory / "program.py")]
    result = run_task({"special": {"late": 0.2}}, "program", {"command": command})
    assert compute_lag_difference_ms(result) == pytest.approx(200, abs=40)
    options = {"plugins": ["mine.py"], "commands": {"program": command}, "jobs": 1}
    assert alignbench.verify([result], rerun=4, **options).problems == []


def test_labelled_parameter_overrides_condition_params(run_task):
    result = run_task({"special": {"late": 0.2, "unused": 1}}, "offset:late=0.1")
    assert result.entrant.condition_params == {"special": {"unused": 1}}
    assert compute_lag_difference_ms(result) == 0


def test_variant_omits_params_of_dropped_condition(run_task):
    result = run_task({"special": {"late": 0.2}}, settings={"conditions": {"plain": {}}})
    assert result.entrant.condition_params == {}


@pytest.mark.parametrize(
    ("condition_params", "message"),
    [
        ({"specail": {"late": 1}}, "no condition 'specail'. Did you mean 'special'"),
        ({"special": {"lat": 1}}, "condition_params.special: .*lat"),
        ({"special": {"late": [1, 2]}}, "condition_params.special: .*(late|sweep)"),
        ({"special": {"weights": "./mine.py"}}, "file parameter must be the same"),
    ],
)
def test_run_rejects_invalid_condition_params(run_task, condition_params, message):
    with pytest.raises(alignbench.InputError, match=message):
        run_task(condition_params)


def test_check_entrant_rejects_condition_params_that_task_does_not_list():
    result = read_result(Path(__file__).parents[2] / "leaderboard/results/vienna-robust/dtw.json")
    registry = Registry.installed()
    declaration = next(
        item
        for item in select_task("vienna-robust", registry).task.entrants
        if getattr(item, "name", "") == "dtw"
    )
    result.entrant.condition_params = dict(declaration.condition_params)
    assert list(declarations.check_entrant(result, registry)) == []
    result.entrant.condition_params["hall"] = {"distance": "manhattan"}
    (problem,) = declarations.check_entrant(result, registry)
    assert "condition_params.hall" in problem
