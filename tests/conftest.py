"""Shared fixtures: an isolated cache directory, real datasets, plugin files and the CLI."""

import functools
import gc
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from alignbench.core.numba_cache_lock import install_numba_cache_lock
from alignbench.io import match_file
from alignbench_datasets.adapters import demo

install_numba_cache_lock()  # pytest-xdist runs tests in several processes
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # imports and Numba allocate many objects and little garbage

_DATA_DIRECTORY = (
    Path(os.environ["ALIGNBENCH_DATA"]).resolve() if os.environ.get("ALIGNBENCH_DATA") else None
)

pytest_plugins = [
    "tests.support.browser",
    "tests.support.environments",
    "tests.support.forked_workers",
    "tests.support.identification",
    "tests.support.memoization",
    "tests.support.user_files",
]


# These take longest, so they start first and the short files fill the end of a parallel run.
_SLOW_PATHS = (
    *("tests/docs/", "tests/plugin_api/test_contract.py", "tests/plugins/aligners/"),
    *("tests/plugins/features/", "tests/player/", "tests/packaging/", "tests/tasks/"),
    *("tests/compatibility/", "tests/aligning/", "tests/cli/", "tests/plugins/", "tests/runner/"),
)


def pytest_collection_modifyitems(items):
    def get_rank(item):
        ranks = (rank for rank, path in enumerate(_SLOW_PATHS) if item.nodeid.startswith(path))
        return next(ranks, len(_SLOW_PATHS))

    items.sort(key=get_rank)


@pytest.fixture(scope="session", autouse=True)
def _isolated_directories(tmp_path_factory, worker_id):
    """Use one new cache for all of pytest-xdist's workers, so that audio is rendered once."""
    base_directory = tmp_path_factory.getbasetemp()
    session_directory = base_directory if worker_id == "master" else base_directory.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALIGNBENCH_CACHE", str(session_directory / "cache"))
        patch.setenv("ALIGNBENCH_DATA", str(_DATA_DIRECTORY or tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _export_warning_filters(pytestconfig):
    """Apply pytest's `filterwarnings` to workers and CLI subprocesses."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONWARNINGS", ",".join(pytestconfig.getini("filterwarnings")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _memoize_real_match_files():
    """Parse each match file of the real data once: many tasks read the same hundreds of files."""
    parse_match = match_file.parse_match
    pickles = {}

    def parse_memoized(path, text):
        if not (_DATA_DIRECTORY and path.is_relative_to(_DATA_DIRECTORY)):
            return parse_match(path, text)
        if (key := (path, hash(text))) not in pickles:
            pickles[key] = pickle.dumps(parse_match(path, text))
        return pickle.loads(pickles[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(match_file, "parse_match", parse_memoized)
        yield


@pytest.fixture(scope="session", autouse=True)
def _memoize_demo_pieces():
    """Generate each piece of the demo once: hundreds of runs and verifications load it."""
    generate_piece = demo._generate_piece
    pickles = {}

    @functools.wraps(generate_piece)
    def generate_memoized(name, renderer, needs_notes):
        if (key := (name, renderer.font, renderer.recipe(), needs_notes)) not in pickles:
            pickles[key] = pickle.dumps(generate_piece(name, renderer, needs_notes))
        return pickle.loads(pickles[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "_generate_piece", generate_memoized)
        yield


@pytest.fixture(scope="session")
def require_program():
    """A function that skips the test if `name` is not on PATH, or fails it in CI."""

    def require_on_path(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on PATH")

    return require_on_path


@pytest.fixture(scope="session")
def real_data():
    """A function that returns a dataset's directory. Missing data skips, or fails in CI."""

    def get_dataset_directory(name):
        if _DATA_DIRECTORY is None or not (_DATA_DIRECTORY / name).is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the {name} dataset")
        return _DATA_DIRECTORY / name

    return get_dataset_directory


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory with a separate, empty cache."""
    monkeypatch.setenv("ALIGNBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def plugin(working_directory):
    """A function that writes a plugin file consisting of `toy.py` followed by `source`."""

    def write_plugin(source="", name="mine.py"):
        toy_source = Path(__file__).with_name("toy.py").read_text()
        (working_directory / name).write_text(f"{toy_source}\n\n{textwrap.dedent(source)}")
        return working_directory / name

    return write_plugin


@pytest.fixture(scope="session")
def cli():
    """A function that runs `alignbench` and asserts exit code `status` and no traceback."""

    def run_cli(*arguments, status=0, **options):
        command = [sys.executable, "-m", "alignbench", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, **options)
        assert process.returncode == status, process.stdout + process.stderr
        assert "Traceback" not in process.stderr
        return process

    return run_cli
