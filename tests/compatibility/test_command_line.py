"""The released commands, options, programs and environment variables."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).with_name("fixtures")
OPTIONS = json.loads((FIXTURES / "options.json").read_text())


def parse_options(help_text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", help_text))


@pytest.mark.parametrize("name", OPTIONS)
def test_command_keeps_its_options(command, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "300")
    result = command(*name.split(), "--help")
    assert result.status == 0 and parse_options(result.out) >= set(OPTIONS[name])


@pytest.mark.parametrize(
    "module, options",
    [
        ("alignbench_plugins.notes.training", {"-o", "--batches"}),
        ("benchmarks", {"--quick"}),
        ("benchmarks.aligner_accuracy", {"--development"}),
    ],
)
def test_module_is_runnable(module, options):
    command = [sys.executable, "-m", module, "--help"]
    help_text = subprocess.check_output(command, cwd=FIXTURES.parents[2], text=True)
    assert parse_options(help_text) >= options


def test_sonic_visualiser_program_prints_rows_of_seconds():
    recordings = [FIXTURES / "transferred" / name for name in ("a.flac", "b.flac")]
    program = Path(sys.executable).with_name("alignbench-sv")
    lines = subprocess.check_output([program, *recordings], text=True).splitlines()
    reference, other = np.loadtxt(lines, delimiter=",").T
    assert np.interp(3.25, reference, other) == pytest.approx(3.85, abs=0.05)


def test_environment_variables_select_the_directories(cli, tmp_path):
    variables = {"ALIGNBENCH_CACHE": "/my-cache", "ALIGNBENCH_DATA": "/my-data"}
    env = os.environ | {name: f"{tmp_path}{suffix}" for name, suffix in variables.items()}
    env["COLUMNS"] = "300"
    assert "my-cache" in cli("cache", "info", env=env).stdout
    assert "my-data" in cli("data", "check", "asap", env=env, status=1).stderr


def test_installed_plugin_adds_a_command(cli, copy_fixture):
    directory = copy_fixture("outside_kind")
    (metadata := directory / "durations-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: durations\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[alignbench]\ndurations = duration_plugin\n")
    assert cli("greet", "--name", "Clara", cwd=directory).stdout == "hello Clara\n"
