"""Tests of the documentation's examples, links and generated pages."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import alignbench

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def extract_examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [*filter(extract_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    """Run a page's shell blocks and, as one script, its Python blocks in one directory."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": search_path, "ALIGNBENCH_DATA": str(tmp_path / "no-data")}
    env["PYTHON_CPU_COUNT"] = "1"  # more workers would only repeat the imports
    commands = [
        ["bash", "-ec", code] for language, code in extract_examples(page) if language == "sh"
    ]
    script = "".join(code for language, code in extract_examples(page) if language == "python")
    commands.insert(
        len(commands) if extract_examples(page)[0][0] == "sh" else 0, [sys.executable, "-c", script]
    )
    for command in commands:
        process = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert process.returncode == 0, f"{command[-1]}\n{process.stdout}{process.stderr}"
        assert "cases failed" not in process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("script, page", [("command_line", "commands"), ("api_reference", "api")])
def test_generated_reference_is_current(script, page):
    reference = runpy.run_path(str(ROOT / f"docs/{script}.py"))["render_reference"]()
    assert (ROOT / f"docs/reference/{page}.md").read_text() == reference, "Run `make docs`."


def test_published_results_pass_verification():
    verification = alignbench.verify(ROOT / "leaderboard/results")
    assert verification.ok, verification.problems


def test_published_tables_match_results():
    tables = alignbench.leaderboard(ROOT / "leaderboard/results", "md")
    assert (ROOT / "leaderboard/README.md").read_text() == tables, "Run `make tables`."


def test_site_builds_for_published_task_with_unscored_condition(tmp_path):
    alignbench.leaderboard(ROOT / "leaderboard/results/asap-retrieval", "html", tmp_path)
    assert "note-{}search" in (tmp_path / "downloads/asap-retrieval.tex").read_text()
