"""A cached prediction is reused only if all its inputs are verified to be unchanged."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import alignbench
from alignbench.plugin_api.libraries import get_transitive_versions, get_versions
from alignbench.plugin_api.source_files import find_source_files
from alignbench.plugin_api.source_hash import compute_code_hash
from alignbench.runner.plan import plan_task, rebuild_plan
from alignbench.runner.prediction_store import load_predictions

SOURCE = """
import os, sqlite3, subprocess, time

@alignbench.entrant("model", kind="pairwise", {declaration})
def align_with_model(recordings, weights="none"):
    if recordings[0].duration >= 10:
        with open("calls", "a") as file:
            file.write("x")
        while os.path.exists("stall") and os.path.getsize("calls") > 4:
            time.sleep(0.05)
    return line(recordings, float({expression}))
"""
READ_WEIGHTS_EXPRESSION = "Path('model/weights.txt').read_text()"


@pytest.fixture
def entrant_writer(plugin, working_directory):
    def write_source(expression, declaration="", extra=""):
        source = SOURCE.format(expression=expression, declaration=declaration)
        plugin(f"from pathlib import Path\n{source}\n{extra}")

    (working_directory / "model").mkdir()
    return write_source


@pytest.fixture
def offset_setter(working_directory, monkeypatch):
    """Return a function that writes an offset to a file, the environment and a database."""

    def set_seconds(seconds):
        (working_directory / "model/weights.txt").write_text(str(seconds))
        monkeypatch.setenv("OFFSET", str(seconds))
        with closing(sqlite3.connect(working_directory / "weights.db")) as database:
            database.execute(f"pragma user_version = {round(seconds * 1000)}")

    return set_seconds


def run_model(algorithm="model", **options):
    """Return the result, and the number of its six cases that were computed."""
    Path("calls").write_text("")
    (result,) = alignbench.run(
        "pairwise",
        algorithm,
        plugins="mine.py",
        data="toy",
        settings={"max_recordings": 3},
        jobs=1,
        **options,
    )
    return result, len(Path("calls").read_text())


def get_offset_and_calls(algorithm="model", **options):
    result, call_count = run_model(algorithm, **options)
    return result.metrics["max_error_ms"] / 1000, call_count


def test_undeclared_inputs_are_read_again_on_every_run(entrant_writer, offset_setter):
    query = "sqlite3.connect('weights.db').execute('pragma user_version').fetchone()[0] / 1000"
    child = "subprocess.check_output(['cat', 'model/weights.txt'])"
    entrant_writer(
        f"{query} + float({child}) + float(os.environ['OFFSET']) + float({READ_WEIGHTS_EXPRESSION})"
    )
    for seconds in 0.125, 0.25:
        offset_setter(seconds)
        assert get_offset_and_calls() == (4 * seconds, 6)


@pytest.mark.parametrize(
    "expression, declaration, algorithm",
    [
        (READ_WEIGHTS_EXPRESSION, "data_files='model'", "model"),
        ("os.environ['OFFSET']", "environment_variables='OFFSET'", "model"),
        ("Path(weights).read_text()", "", "model:weights=model/weights.txt"),
        ("Path(weights, 'weights.txt').read_text()", "", "model:weights=model"),
    ],
    ids=["data_files", "environment_variables", "file parameter", "directory parameter"],
)
def test_cacheable_entrant_is_recomputed_only_when_a_declared_input_changes(
    entrant_writer, offset_setter, expression, declaration, algorithm
):
    entrant_writer(expression, f"cacheable=True, {declaration}")
    offset_setter(0.125)
    assert get_offset_and_calls(algorithm) == (0.125, 6)
    assert get_offset_and_calls(algorithm) == (0.125, 0)
    offset_setter(0.25)
    assert get_offset_and_calls(algorithm) == (0.25, 6)


def test_undeclared_feature_makes_a_cacheable_entrant_uncacheable(entrant_writer, offset_setter):
    feature = (
        "learned = alignbench.Feature(name='learned', target=lambda recording: "
        f"alignbench.Frames(np.array([[float({READ_WEIGHTS_EXPRESSION})]]), 1))"
    )
    entrant_writer("recordings[0].feature('learned').values.item()", "cacheable=True", feature)
    for seconds in 0.125, 0.25:
        offset_setter(seconds)
        assert get_offset_and_calls() == (seconds, 6)


def test_run_rejects_missing_data_file(entrant_writer):
    entrant_writer("0", "data_files='absent.pt'")
    with pytest.raises(alignbench.InputError, match=r"data_files names .*absent\.pt"):
        run_model()


def test_no_cache_neither_reads_nor_writes(entrant_writer, working_directory):
    entrant_writer("0", "cacheable=True")
    assert get_offset_and_calls(use_cache=False) == (0, 6)
    assert not (working_directory / "cache").exists()
    run_model()
    assert get_offset_and_calls(use_cache=False) == (0, 6)


def test_cached_predictions_are_private_to_their_run(entrant_writer, offset_setter):
    entrant_writer(READ_WEIGHTS_EXPRESSION)
    results = []
    for seconds in 0.125, 0.25:
        offset_setter(seconds)
        results.append(run_model()[0])
    plan = rebuild_plan(results[0], alignbench.Registry(["mine.py"]))
    assert load_predictions(results[0], plan) == {}
    assert [
        prediction["seconds"][0, 1] for prediction in load_predictions(results[1], plan).values()
    ] == [0.25] * 6


@pytest.mark.parametrize("seconds, expected_calls", [(0.125, 2 + 2), (0.25, 2 + 6)])
def test_interrupted_run_resumes_only_after_a_spot_check(
    entrant_writer, offset_setter, working_directory, seconds, expected_calls
):
    entrant_writer(READ_WEIGHTS_EXPRESSION)
    offset_setter(0.125)
    (working_directory / "stall").touch()
    options = ["--data", "toy", "--set", "max_recordings=3", "--plugin", "mine.py", "-a", "model"]
    with subprocess.Popen(
        [sys.executable, "-m", "alignbench", "run", "pairwise", "-j1", *options]
    ) as process:
        while len(list(working_directory.glob("cache/predictions/*/*.npz"))) < 4:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.kill()
    (working_directory / "stall").unlink()
    offset_setter(seconds)
    result, call_count = run_model()
    assert (result.metrics["mean_error_ms"] > 0, call_count) == (True, expected_calls)
    assert {case.scores["transfer"]["max_ms"] for case in result.cases} == {seconds * 1000}
    assert run_model()[1] == 6


def test_code_hash_follows_library_versions_by_module_name(working_directory, monkeypatch):
    assert set(get_versions(["sklearn", "aubio"])) == {"scikit-learn", "aubio-ledfx"}
    assert "joblib" in get_transitive_versions(["scikit-learn"])
    monkeypatch.syspath_prepend(working_directory)
    metadata_directory = working_directory / "tiny_library-1.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "top_level.txt").write_text("tiny")
    entrant = replace(alignbench.Registry.installed().entrants["stretch"], requires=("tiny",))
    hashes = set()
    for version, source in ("1", ""), ("2", ""), ("2", "# edited in place"):
        (working_directory / "tiny.py").write_text(source)
        (metadata_directory / "METADATA").write_text(f"Name: tiny-library\nVersion: {version}\n")
        hashes.add(compute_code_hash(entrant))
    assert len(hashes) == 3


def test_built_ins_are_cacheable_and_independent_of_presentation_code():
    registry = alignbench.Registry.installed()
    specs = [*registry.entrants.values(), *registry.features.values()]
    assert all(spec.cacheable for spec in specs)
    targets = [spec.target for spec in specs] + [
        kind.load().predict for kind in registry.kinds.values()
    ]
    names = {file.name for target in targets for file in find_source_files(target)}
    assert {"recording.py", "merging.py", "decode.py"} <= names
    assert not names & {"plotting.py", "yaml_file.py"}


def test_cache_keys_change_with_a_numerical_library(working_directory, monkeypatch):
    options = {"settings": {"pairs": 1}, "jobs": 1}
    (result,) = alignbench.run("pairwise", "stretch", **options)
    plan = plan_task("pairwise", settings={"pairs": 1})
    assert len(load_predictions(result, plan)) == 1
    monkeypatch.setattr("platform.python_version", lambda: "3.99.0")
    assert load_predictions(result, plan) == {}


def test_recording_key_in_a_worker_is_independent_of_code_and_libraries(plugin):
    """Entrants order and seed by this key, so it must be equal on every installation."""
    plugin_path = plugin("""
        @alignbench.entrant("keys", kind="pairwise")
        def report_keys(recordings):
            raise alignbench.InputError(recordings[0].key)
    """)
    options = {"data": "toy", "settings": {"pairs": 1}}
    (result,) = alignbench.run("pairwise", "keys", plugins=plugin_path, jobs=1, **options)
    (case,) = plan_task("pairwise", alignbench.Registry([plugin_path]), **options).cases
    assert result.cases[0].message == case.input.audio[0].key
