"""The inputs that a run passes to entrants, and the results that it returns."""

import json
import sys

import numpy as np
import pytest

import alignbench
from alignbench.runner.plan import rebuild_plan
from alignbench.runner.prediction_store import load_predictions


def test_run_json_rows_match_saved_results(plugin, cli, working_directory):
    process = cli(
        "run",
        "multiple",
        "--data",
        "toy",
        "--plugin",
        plugin("print('plugin output must not enter the JSON')"),
        "-a",
        "line:late=[0,0.07]",
        "--set",
        "groups={3: 4, 4: 1}",
        "--json",
        "-j1",
    )
    rows = json.loads(process.stdout)
    assert [
        (item["algorithm"], item["condition"], item["cases"], item["failed"]) for item in rows
    ] == [
        (label, {"size": size}, cases, 0)
        for label in ("line:late=0", "line:late=0.07")
        for size, cases in ((3, 4), (4, 1))
    ]
    assert set(rows[0]) == {
        "task",
        "algorithm",
        "condition",
        "cases",
        "failed",
        "seconds",
        "metrics",
    }
    assert rows[0]["metrics"]["within_10ms"] == 1
    assert (
        rows[3]["metrics"]["within_10ms"] == 0.5
    )  # three of the six pairs include the offset column
    saved = [
        alignbench.read_result(path) for path in sorted(working_directory.glob("results/*/*.json"))
    ]
    assert sorted(json.dumps(row) for result in saved for row in result.rows()) == sorted(
        map(json.dumps, rows)
    )


def test_results_are_independent_of_worker_count(plugin, working_directory, monkeypatch):
    plugin_file = plugin("""
        import random, threadpoolctl

        @alignbench.entrant("noisy", kind="pairwise")
        def align_randomly(recordings, seed):
            assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
            assert alignbench.get_thread_count() == 1
            noise = random.random() + np.random.rand() + np.random.default_rng(seed).random()
            return line(recordings, noise + hash("text") % 7 / 10)
    """)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")  # which workers must override
    outputs = []
    for jobs in 1, 3:
        monkeypatch.setenv("ALIGNBENCH_CACHE", str(working_directory / f"cache{jobs}"))
        (result,) = alignbench.run("pairwise", "noisy", plugins=plugin_file, data="toy", jobs=jobs)
        assert result.status == {"ok": 12}
        outputs.append((result.metrics, [(case.id, case.scores) for case in result.cases]))
    assert outputs[0] == outputs[1]
    assert len({scores["transfer"]["max_ms"] for _, scores in outputs[0][1]}) == 12


def test_only_oracle_receives_ground_truth(plugin):
    plugin_file = plugin("""
        import pickle

        @alignbench.entrant("regular", kind="pairwise")
        def inspect_inputs(recordings, **arguments):
            state = [vars(recording) | {"computation_cache": None} for recording in recordings]
            assert not arguments and b"secret" not in pickle.dumps(state)
            assert all(r._source.get_recipe() == r.key for r in recordings)
            return line(recordings)

        @alignbench.entrant("oracle", kind="pairwise", oracle=True)
        def return_truth(recordings, truth):
            return truth
    """)
    regular, oracle = alignbench.run(
        "pairwise", ["regular", "oracle"], plugins=plugin_file, data="toy", jobs=1
    )
    assert regular.status == oracle.status == {"ok": 12}
    assert oracle.entrant.oracle and oracle.metrics["max_error_ms"] == 0


def test_no_match_succeeds_with_all_events_missed(plugin):
    @alignbench.entrant("unmatched", kind="pairwise")
    def raise_no_match(recordings):
        raise alignbench.NoMatch("not the same music")

    (result,) = alignbench.run("pairwise", raise_no_match, plugins=plugin(), data="toy", jobs=1)
    assert result.status == {"ok": 12}
    assert result.metrics["within_1000ms"] == result.metrics["coverage"] == 0
    assert "mean_error_ms" not in result.metrics


def test_unregistered_entrant_recomputes_after_closure_change(plugin):
    def create_entrant(offset_seconds):
        @alignbench.entrant("local", kind="pairwise")
        def align_with_offset(recordings):
            return np.outer([0, 1], [item.duration for item in recordings]) + np.array(
                [0, offset_seconds]
            )

        return align_with_offset

    for offset_seconds in 0.1, 0.2:
        (result,) = alignbench.run(
            "pairwise", create_entrant(offset_seconds), plugins=plugin(), data="toy", jobs=1
        )
        assert result.status == {"ok": 12}
        assert result.metrics["max_error_ms"] == offset_seconds * 1000


def test_save_predictions_writes_and_updates_archive(plugin, working_directory, monkeypatch):
    plugin_file = plugin()
    options = {"plugins": plugin_file, "data": "toy", "jobs": 1, "out": "out"}
    (result,) = alignbench.run("pairwise", "line", save_predictions=True, **options)
    plan = rebuild_plan(result, alignbench.Registry([plugin_file]))
    assert plan.record.fingerprint == result.task.fingerprint
    cached = load_predictions(result, plan)
    monkeypatch.setenv("ALIGNBENCH_CACHE", str(working_directory / "another"))
    assert not load_predictions(result, plan)
    saved = load_predictions(result, plan, working_directory / "out")
    assert len(saved) == 12
    np.testing.assert_equal(saved, cached)
    plugin_file.write_text(plugin_file.read_text().replace("late=0.0", "late=0.5"))
    (rerun,) = alignbench.run("pairwise", "line", **options)
    replaced = load_predictions(rerun, plan, working_directory / "out")
    assert [prediction["seconds"][0, 1] for prediction in replaced.values()] == [0.5] * 12


PROGRAM_SOURCE = """
import sys, wave
assert [name[-6:] for name in sys.argv[1:]] == ["/A.wav", "/B.wav"]
durations = [wave.open(name).getnframes() / wave.open(name).getframerate() for name in sys.argv[1:]]
print("working", file=sys.stderr)
print(0, {offset}, sep=",")
print(durations[0], durations[1] + {offset}, sep=",")
"""


def test_external_program_recomputes_after_edit(plugin, cli, working_directory):
    (working_directory / "my tools").mkdir()
    for offset_seconds in 0.02, 0.03:
        (working_directory / "my tools" / "a;b.py").write_text(
            PROGRAM_SOURCE.format(offset=offset_seconds)
        )
        process = cli(
            "run",
            "pairwise",
            "--data",
            "toy",
            "--set",
            "max_recordings=2",
            "--plugin",
            plugin(),
            "--command",
            f"mine={sys.executable} 'my tools/a;b.py'",
            "--json",
            "-j1",
        )
        (row,) = json.loads(process.stdout)
        assert (row["algorithm"], row["metrics"]["max_error_ms"]) == ("mine", offset_seconds * 1000)
    assert (
        str(working_directory)
        not in next(working_directory.glob("results/*/mine.json")).read_text()
    )


def test_task_file_declares_external_programs(plugin, working_directory):
    (working_directory / "lab").mkdir()
    (working_directory / "lab" / "align.py").write_text(PROGRAM_SOURCE.format(offset=0))
    (working_directory / "lab" / "task.yaml").write_text(f"""
        format_version: 1
        kind: pairwise
        dataset: toy
        pairs: 1
        entrants:
          - name: succeeding
            command: [{sys.executable}, align.py]
            version: '2.1'
            citation: A paper
          - {{name: failing, command: "{sys.executable} -c 'exit(4)'"}}
          - {{name: invalid, command: echo hello}}
    """)
    succeeding, failing, invalid, _ = alignbench.run("lab/task.yaml", plugins=plugin(), jobs=1)
    assert (succeeding.entrant.version, succeeding.entrant.citation) == ("2.1", "A paper")
    assert succeeding.metrics["within_10ms"] == 1
    assert (failing.cases[0].status, failing.cases[0].message) == (
        "error",
        "The program exited with status 4.",
    )
    assert invalid.cases[0].status == "invalid" and "Line 1" in invalid.cases[0].message


def test_show_lists_failures_first_and_plots_predictions(plugin, cli, working_directory):
    plugin_file = plugin("""
        @alignbench.entrant("uneven", kind="pairwise")
        def align_unevenly(recordings):
            durations = [r.duration for r in recordings]
            assert durations != [12, 14], "injected failure"
            return line(recordings, late=float(durations == [10, 16]))
    """)
    cli(
        "run",
        "pairwise",
        "--data",
        "toy",
        "--set",
        "pieces=['*0']",
        "--plugin",
        plugin_file,
        "-a",
        "uneven",
        "-j1",
    )
    output = cli("show", "uneven", "-n", 3, "--plugin", plugin_file, "--plot", "worst.png").stdout
    assert (
        output.index("take-1+secret-take-2: error")
        < output.index("Traceback")
        < output.index("take-0+secret-take-3: within_50ms 0\n")
    )
    assert (working_directory / "worst.png").read_bytes().startswith(b"\x89PNG")
    assert "Did you mean 'uneven'" in cli("show", "unevn", status=1).stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["pairwse"], "Did you mean 'pairwise'"),
        (["pairwise", "-a", "dwt"], "Did you mean 'dtw'"),
        (["pairwise", "-a", "dtw:stepp=x"], "Did you mean 'step'"),
        (["pairwise", "-a", "svm-rbf"], "incompatible with task pairwise"),
        (["pairwise", "--data", "deom"], "Did you mean 'demo'"),
        (["pairwise", "--set", "pair=3"], "Did you mean 'pairs'"),
        (["pairwise", "--set", "pairs"], "NAME=VALUE"),
        (["pairwise", "--command", "x=no-such-program"], "was not found"),
        (["pairwise", "--plugin", "none.py"], "no such plugin file"),
        (["pairwise", "-j", "0"], "jobs=0 must be positive"),
        (["robertson-pairwise"], "alignbench data fetch vienna4x22"),
    ],
)
def test_run_reports_invalid_argument_in_one_line_without_output(
    command, working_directory, monkeypatch, arguments, message
):
    monkeypatch.setenv("ALIGNBENCH_DATA", str(working_directory))
    result = command("run", *arguments)
    (line,) = result.err.splitlines()
    assert result.status == 1 and message in line
    assert not list(working_directory.iterdir())


@pytest.mark.parametrize(
    "script, coverage",
    [
        ("sleep 600 & echo 0,0; echo 10,12", 1),
        (r"printf '0\t0\t\n10\t12\t\n'", 1),
        (r"printf '0 0\r\n\r\n10  12\r\n'", 1),
        (r"printf '0\t0\n5\t6\n\t\n10\t12\n'", 0.5),
        (r"printf '0,0\n5,6\n7,NA\n10,12\n'", 0.5),
    ],
)
def test_external_program_output_accepts_common_formats(plugin, script, coverage):
    options = {"plugins": plugin(), "data": "toy", "settings": {"max_recordings": 2}, "jobs": 1}
    (result,) = alignbench.run("pairwise", commands={"sh": ["sh", "-c", script]}, **options)
    assert result.metrics["within_10ms"] == result.metrics["coverage"] == coverage


def test_default_run_skips_tasks_unsupported_by_dataset(plugin, caplog):
    options = {"plugins": plugin(), "data": "toy", "settings": {"pairs": 3}, "jobs": 1}
    results = alignbench.run(algorithms=["line", "random"], **options)
    assert [(item.task.name, len(item.cases)) for item in results] == [
        ("pairwise", 3),
        ("multiple", 8),
    ]
    assert "Skipped identification" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset a high-water mark")
def test_peak_memory_includes_pages_freed_by_previous_case(plugin):
    plugin_file = plugin("""
        RETAINED = []

        @alignbench.entrant("allocating", kind="pairwise")
        def align_and_allocate(recordings):
            blocks = [np.ones(2**13) for _ in range(1024)]
            RETAINED.append(np.ones(2**13))  # pins the top of the heap
            return line(recordings, 0 * len(blocks))
    """)
    (result,) = alignbench.run("pairwise", "allocating", plugins=plugin_file, data="toy", jobs=1)
    assert all(case.peak_mib > 50 for case in result.cases)
