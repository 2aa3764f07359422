"""End-to-end tests in a clean environment: install, scaffold, install the scaffold and run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.caching import UserProvidedCacheLocator

from tests.support.compilation_caches import link_library_caches

ROOT = Path(__file__).parents[2]
KINDS = ("pairwise", "multiple", "identification", "onsets", "dataset", "feature", "task")


def run_command(*command, cwd, **environment):
    process = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PYTHON_CPU_COUNT": "1"} | environment,  # one worker per run
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def install_packages(install_directory, *requirements):
    run_command(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        "-p",
        "venv",
        *requirements,
        cwd=install_directory,
    )


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    """A directory outside the checkout whose `venv` has alignbench, installed from a git URL."""
    install_directory = tmp_path_factory.mktemp("installation")
    files = run_command(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    )
    for name in filter(None, files.split("\0")):
        if (ROOT / name).is_file():
            (install_directory / "origin" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, install_directory / "origin" / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for git_arguments in ["init"], ["add", "."], ["commit", "-m", "Copy", "--no-gpg-sign"]:
        run_command(*git, *git_arguments, cwd=install_directory / "origin")
    run_command(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=install_directory)
    install_packages(install_directory, f"git+{(install_directory / 'origin').as_uri()}", "pytest")
    shutil.rmtree(install_directory / "origin")
    link_library_caches(install_directory / "venv")
    return install_directory


@pytest.fixture
def shared_kernels(install_directory, tmp_path, monkeypatch):
    """Make the installation use the checkout's Numba cache, which is validated by source hash."""
    (site_packages,) = install_directory.glob("venv/lib/*/site-packages")
    for path in site_packages.glob("alignbench_plugins/**/__init__.py"):
        source_path = ROOT / "plugins" / path.relative_to(site_packages)
        (cache_directory := source_path.with_name("__pycache__")).mkdir(exist_ok=True)
        link_name = UserProvidedCacheLocator.get_suitable_cache_subpath(path)
        (tmp_path / link_name).symlink_to(cache_directory)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


def test_run_without_data_produces_leaderboard(install_directory, shared_kernels, monkeypatch):
    alignbench, empty_directory = (
        install_directory / "venv/bin/alignbench",
        str(install_directory / "empty"),
    )
    command = [alignbench, "run", "--json", "--set", "pairs=6", "--set", "groups={3: 1, 5: 1}"]
    # With the session's cache, the checkout's predictions could hide a missing dependency.
    monkeypatch.setenv("ALIGNBENCH_CACHE", str(install_directory / "cache"))
    rows = json.loads(run_command(*command, cwd=install_directory, ALIGNBENCH_DATA=empty_directory))
    assert {row["task"] for row in rows} == {"pairwise", "multiple", "identification"}
    assert not any(row["failed"] for row in rows)
    accuracy_by_algorithm = {
        row["algorithm"]: row["metrics"]["within_50ms"] for row in rows if row["task"] == "pairwise"
    }
    assert (
        accuracy_by_algorithm["stretch"]
        < accuracy_by_algorithm["dtw"]
        < accuracy_by_algorithm["onset-dtw"]
    )
    run_command(alignbench, "leaderboard", "--format", "html", "-o", "site", cwd=install_directory)
    assert "onset-dtw" in (install_directory / "site/index.html").read_text()


def test_scaffolds_install_and_pass_generated_tests(install_directory, shared_kernels):
    alignbench, names = install_directory / "venv/bin/alignbench", [f"my-{kind}" for kind in KINDS]
    for name, kind in zip(names, KINDS, strict=True):
        run_command(alignbench, "new-plugin", name, "--kind", kind, cwd=install_directory)
    install_packages(install_directory, *(f"./{name}" for name in names))
    assert set(names) <= set(run_command(alignbench, "list", cwd=install_directory).split())
    assert "12 passed" in run_command(
        install_directory / "venv/bin/pytest", *names, cwd=install_directory
    )
    assert "determinism" in run_command(alignbench, "check", "my-pairwise", cwd=install_directory)
    (row,) = json.loads(
        run_command(
            alignbench, "run", "my-task", "-a", "my-pairwise", "--json", cwd=install_directory
        )
    )
    assert (row["cases"], row["failed"]) == (12, 0)


@pytest.mark.parametrize(
    "name, message",
    [("dtw", "is already in use"), ("../up", "cannot name"), ("mine", "exists already")],
)
def test_new_plugin_rejects_invalid_name_without_writing(command, working_directory, name, message):
    (working_directory / "mine").mkdir()
    result = command("new-plugin", name, "--kind", "pairwise")
    assert result.status == 1 and message in result.err
    assert [path.name for path in working_directory.rglob("*")] == ["mine"]


def test_numba_cache_works_with_unwritable_installation(install_directory):
    (package,) = install_directory.glob("venv/lib/*/site-packages/alignbench_plugins/dtw")
    shutil.rmtree(package / "__pycache__", ignore_errors=True)
    (package / "__pycache__").touch()  # file permissions do not apply to root
    script = "from alignbench_plugins.dtw import all_pairs; all_pairs([[0.0], [1.0]])"
    environment = {
        "HOME": str(install_directory),
        "XDG_CACHE_HOME": str(install_directory / "user"),
        "NUMBA_DEBUG_CACHE": "1",
    }
    first_output, second_output = (
        run_command("venv/bin/python", "-c", script, cwd=install_directory, **environment)
        for _ in range(2)
    )
    (package / "__pycache__").unlink()
    assert "data saved" in first_output
    assert "data loaded" in second_output
    assert "data saved" not in second_output
