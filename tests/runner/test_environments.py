"""Entrants in their own environments: discovery, building, the protocol, faults, verification."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import alignbench
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.environments import process
from alignbench.plugin_api.environments.builder import build_environment
from alignbench.plugin_api.resident_processes import close_resident_processes
from alignbench.plugin_api.source_hash import compute_source_hash

OPTIONS = {"data": "toy", "settings": {"pieces": ["*0"]}, "jobs": 1}

SOURCE = """
from concurrent.futures import ThreadPoolExecutor
open("events", "a").write("import\\n")

def measure(recording, rate):
    open("events", "a").write(f"measure {recording.duration}\\n")
    return {"seconds": np.array(len(recording.audio(rate)) / rate)}

@alignbench.entrant("foreign", kind="pairwise", cacheable=True)
def align(recordings: list[alignbench.Recording], seed, late=1 / 50):
    assert np.__version__.startswith("1.") and sys.version_info < (3, 13)
    assert os.environ["OMP_NUM_THREADS"] == "2" and os.environ["CUDA_VISIBLE_DEVICES"] == "7"
    assert np.random.random() == np.random.RandomState(seed).random()
    samples, rate = recordings[0].sound()
    assert not samples.flags.writeable and len(samples) / rate == recordings[0].duration
    with ThreadPoolExecutor(2) as pool:
        ends = list(pool.map(lambda r: alignbench.compute_once(r, measure, rate=50), recordings))
    nested = alignbench.align_with("line", recordings, late=late)
    assert isinstance(nested, alignbench.Alignment)
    assert abs(nested.transfer(ends[0]["seconds"]) - ends[1]["seconds"] - late) < 0.05
    return alignbench.Alignment(nested.seconds, findings={"late": late})
"""


def test_foreign_entrant_runs_once_per_worker_and_verifies(
    script_plugin, plugin, working_directory, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    monkeypatch.setattr("alignbench.reporting.verification.rescoring.get_cpu_count", lambda: 2)
    plugins = [plugin(), script_plugin(SOURCE)]
    (result,) = alignbench.run("pairwise", "foreign", plugins=plugins, threads=2, **OPTIONS)
    assert result.status == {"ok": 6}, result.cases[0].log
    assert (result.metrics["within_10ms"], result.metrics["within_25ms"]) == (0, 1)
    events = (working_directory / "events").read_text().splitlines()
    assert events.count("import") == events.count("measure 12.0") == 1
    assert result.entrant.environment.python.startswith("3.12.")
    assert result.entrant.libraries == result.entrant.environment.packages == {"numpy": "1.26.4"}
    assert "://" not in result.model_dump_json()

    options = {"plugins": plugins, "data": "toy", "rerun": 2, "jobs": 1}
    assert alignbench.verify(result, **options).problems == []
    (better,) = alignbench.run("pairwise", "line", plugins=plugins, **OPTIONS)
    forged = better.model_copy(update={"entrant": result.entrant, "provenance": result.provenance})
    monkeypatch.setenv("ALIGNBENCH_CACHE", str(working_directory / "empty"))
    assert list(alignbench.verify(forged, **options).verdicts[0].problems) == ["rerun"]

    for packages in {"numpy": "1.26.4 @ file:///x"}, {"--index-url=x": "1"}:
        result.entrant.environment.packages = packages
        assert "plain version" in alignbench.verify(result, **options).problems[0]


BUILD_BACKEND = """
import zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{wheel_directory}/lag-1-py3-none-any.whl", "w") as wheel:
        wheel.write("lag/__init__.py")
        wheel.writestr("lag-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: lag\\nVersion: 1")
        wheel.writestr("lag-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("lag-1.dist-info/RECORD", "")
    return "lag-1-py3-none-any.whl"
"""


def test_build_environment_reinstalls_edited_local_dependency(
    script_plugin, working_directory, monkeypatch
):
    monkeypatch.setenv("ALIGNBENCH_ENVIRONMENTS", str(working_directory / "environments"))
    monkeypatch.setattr("tests.support.environments.link_library_caches", lambda *_: None)
    (project := working_directory / "project").joinpath("lag").mkdir(parents=True)
    (project / "backend.py").write_text(BUILD_BACKEND)
    (project / "pyproject.toml").write_text(
        'project = {name = "lag", version = "1"}\n'
        'build-system = {requires = [], build-backend = "backend", backend-path = ["."]}\n'
    )
    source = '@alignbench.entrant("foreign", kind="pairwise")\ndef align(recordings): ...'
    script = script_plugin(source, dependencies=("numpy<2", f"lag @ {project.as_uri()}"))
    entrant, hashes = alignbench.Registry([script]).entrants["foreign"], set()
    for text in "SECONDS = 0", "SECONDS = 1":
        (project / "lag/__init__.py").write_text(text)
        (installed,) = entrant.target.build().executable.parents[1].glob("lib/*/*/lag/__init__.py")
        assert installed.read_text() == text
        hashes.add(compute_source_hash(entrant))
    (project / "result.json").write_text("{}")
    assert len(hashes) == 2 and compute_source_hash(entrant) in hashes


FAULTS = """
import subprocess, time

@alignbench.entrant("faulty", kind="pairwise")
def align(recordings):
    durations = [recording.duration for recording in recordings]
    if durations == [10, 12]:
        print("before the error")
        raise KeyError("weights")
    if durations == [10, 14]:
        os.abort()
    if durations == [10, 16]:
        raise alignbench.NoMatch
    if durations == [12, 14]:
        open("pid", "w").write(str(subprocess.Popen(["sleep", "600"]).pid))
    if durations == [12, 16]:
        assert not os.path.exists(f"/proc/{open('pid').read()}")
        np.ones(100 * 2**17).sum()
    if durations == [14, 16]:
        time.sleep(600)
    return [[0, 0], durations]
"""


def test_foreign_faults_fail_only_their_case(script_plugin, plugin, working_directory):
    plugins = [plugin(), script_plugin(FAULTS, python="3.10")]
    (result,) = alignbench.run("pairwise", "faulty", plugins=plugins, timeout=2, **OPTIONS)
    statuses = [case.status for case in result.cases]
    assert statuses == ["error", "crash", "ok", "ok", "ok", "timeout"]
    assert result.cases[0].message == "KeyError: 'weights'"
    assert "before the error" in result.cases[0].log and "foreign.py" in result.cases[0].log
    assert 90 < result.cases[4].peak_mib < 120
    assert not psutil.pid_exists(int((working_directory / "pid").read_text()))


def test_foreign_classifier_and_onset_detector_satisfy_contract(script_plugin):
    source = """
        class Nearest:
            def fit(self, features, labels):
                assert not vars(self)
                self.features, self.labels = features, labels
                return self
            def predict(self, rows):
                return self.labels[((rows[:, None] - self.features) ** 2).sum(2).argmin(1)]

        @alignbench.entrant("nearest", kind="identification")
        def create():
            return Nearest()

        @alignbench.entrant("flux", kind="onsets")
        def detect(recording):
            frames = recording.feature("stft-chroma")
            return frames.seconds[1:-1:4]
    """
    assert alignbench.check_entrants("nearest", "flux", plugins=[script_plugin(source)]) == []


def test_failed_build_skips_only_its_entrant(script_plugin, plugin, caplog):
    plugins = [plugin(), script_plugin(SOURCE, dependencies=["numpy<2", "numpy>2"])]
    results = alignbench.run("pairwise", ["foreign", "line"], plugins=plugins, **OPTIONS)
    assert [result.entrant.name for result in results] == ["line"]
    assert caplog.text.count("The environment of foreign cannot be built") == 1
    with pytest.raises(alignbench.AlignbenchError, match="unsatisfiable"):
        alignbench.run("pairwise", "foreign", plugins=plugins, **OPTIONS)


def test_build_is_locked_resumed_and_pinned(require_python, tmp_path, monkeypatch):
    require_python("3.12")
    monkeypatch.setenv("ALIGNBENCH_ENVIRONMENTS", str(tmp_path))
    environment = alignbench.Environment(
        requires_python="==3.12.*", dependencies=("numpy<2", "six")
    )
    with ThreadPoolExecutor(3) as pool:
        built, *others = pool.map(build_environment, [environment] * 3)
    assert others == [built, built]
    (built.executable.parents[2] / "resolution.json").unlink()  # as after an interruption
    built.executable.unlink()
    assert build_environment(environment) == built and built.executable.exists()
    packages = built.resolution.packages | {"six": "1.16.0"}
    pins = built.resolution._replace(packages=packages | {"idna": "3.7"})
    assert build_environment(environment, pins).resolution.packages == packages


def test_list_neither_imports_nor_builds(script_plugin, cli, working_directory, monkeypatch):
    monkeypatch.setenv("ALIGNBENCH_ENVIRONMENTS", str(working_directory / "environments"))
    path = script_plugin(SOURCE)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert "late=0.02" in cli("list", "algorithms", "--plugin", path).stdout
    assert not {"events", "environments"} & {path.name for path in working_directory.iterdir()}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# ///\n", "", "expected one"),
        ("requires-python", "python", "unknown key 'python'"),
        ("numpy<2", "numpy<<2", "Invalid requires-python or dependencies"),
        ("cacheable=True", "version=sys.version", "must be a literal"),
    ],
)
def test_invalid_script_names_cause(script_plugin, old, new, message):
    path = script_plugin(SOURCE)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(alignbench.InputError, match=message):
        alignbench.Registry([path])


def test_header_that_describes_harness_environment_loads_in_process(plugin):
    path = plugin()
    header = f"# /// script\n# dependencies = {json.dumps(['alignbench', 'numpy'])}\n# ///\n"
    path.write_text(header + path.read_text())
    assert "toy" in alignbench.Registry([path]).datasets


def test_installed_package_runs_without_harness_site_packages(
    require_python, working_directory, monkeypatch
):
    require_python("3.12")
    package = working_directory / "site" / "pinned_method"
    package.mkdir(parents=True)
    (package.parent / "harness_library.py").write_text("")
    (package / "__init__.py").write_text("from alignbench import Entrant, Environment, hookimpl")
    (package / "method.py").write_text(
        "import importlib.util\n"
        "def describe(score):\n"
        "    return score.notes, score.axis, importlib.util.find_spec('harness_library')\n"
    )
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(
        process, "sysconfig", SimpleNamespace(get_path=lambda _: str(package.parent))
    )
    environment = alignbench.Environment(requires_python="==3.12.*", dependencies=("numpy<2",))
    entrant = alignbench.Entrant(
        name="pinned", kind="any", target="pinned_method.method:describe", environment=environment
    )
    notes = np.array([(60, 0.5, "n1")], [("pitch", "i2"), ("onset_sec", "f8"), ("id", "U4")])
    actual = EntrantConfig(entrant)(SimpleNamespace(notes=notes, axis="seconds"))
    close_resident_processes()
    assert actual[0].dtype == notes.dtype and actual[0].tolist() == notes.tolist()
    assert actual[1:] == ("seconds", None)
