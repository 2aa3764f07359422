"""Tests of plugin discovery and source hashing."""

import os
import subprocess
import sys

import pytest

import alignbench
from alignbench.plugin_api.source_hash import compute_code_hash


def install_plugin(directory, name, source):
    """Write a module and its entry point, discoverable if `directory` is on `sys.path`."""
    (directory / f"{name}.py").write_text(source)
    (directory / f"{name}-1.dist-info").mkdir()
    (directory / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (directory / f"{name}-1.dist-info/entry_points.txt").write_text(
        f"[alignbench]\n{name} = {name}\n"
    )


def test_registry_reports_invalid_and_duplicate_plugins_and_loads_others(working_directory, cli):
    declaration = (
        "import alignbench\ne = alignbench.Entrant(name={!r}, kind='pairwise', target='a:b')"
    )
    install_plugin(working_directory, "import_error", "import not_installed")
    install_plugin(working_directory, "system_exit", "raise SystemExit")
    install_plugin(
        working_directory,
        "misspelt",
        "import alignbench\n@alignbench.hookimpl\ndef alignbench_entrant(): pass",
    )
    install_plugin(working_directory, "duplicate", declaration.format("dtw"))
    install_plugin(working_directory, "valid", declaration.format("new-entrant"))
    env = os.environ | {"PYTHONPATH": str(working_directory)}
    list_process = cli("list", "algorithms", env=env)
    assert "new-entrant" in list_process.stdout and "stretch" in list_process.stdout
    assert all(
        name in list_process.stderr
        for name in ("import_error", "system_exit", "misspelt", "duplicate")
    )
    run_process = cli("run", "pairwise", "-a", "dtw", env=env, status=1)
    assert "'dtw' is registered by" in run_process.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "source, message",
    [
        ("\n\nundefined", "line 3: NameError"),
        ("import alignbench\nf = alignbench.entrant('f', kind='pairwize')(len)", "mean 'pairwise'"),
        ("def align(recordings): pass", "registers nothing"),
        ("import alignbench\nf = alignbench.entrant('dtw', kind='pairwise')(len)", "Rename one"),
    ],
)
def test_registry_rejects_invalid_plugin_file(working_directory, source, message):
    (working_directory / "bad.py").write_text(source)
    with pytest.raises(alignbench.InputError, match=message):
        alignbench.Registry(["bad.py"])


@pytest.mark.parametrize("argument", ["list", "--help"])
def test_list_and_help_import_no_slow_libraries(argument):
    command = [sys.executable, "-X", "importtime", "-m", "alignbench", argument]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "sklearn", "scipy", "matplotlib"}
    assert "alignbench.plugin_api.parameter_model" not in imported


def test_code_hash_follows_imports_within_package(working_directory, monkeypatch):
    monkeypatch.syspath_prepend(working_directory)
    files = {
        "__init__.py": "raise RuntimeError('hashing must not import')",
        "main.py": "def align():\n    from .inner import deep\n    import hashed.plain",
        "inner/__init__.py": "",
        "inner/deep.py": "from .. import far",
        "inner/weights.bin": "1",
        "plain.py": "",
        "far.py": "",
        "unrelated.py": "",
    }
    (working_directory / "hashed/inner").mkdir(parents=True)
    for name, text in files.items():
        (working_directory / "hashed" / name).write_text(text)
    entrant = alignbench.Entrant(
        name="e", kind="pairwise", target="hashed.main:align", data_files="inner/weights.bin"
    )
    for name, text in files.items():
        previous_hash = compute_code_hash(entrant)
        (working_directory / "hashed" / name).write_text(f"{text}\n# edited")
        assert (compute_code_hash(entrant) != previous_hash) == (name != "unrelated.py"), name
