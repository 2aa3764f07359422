"""The leaderboard as one Markdown page, whose bytes depend on the results alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from alignbench.reporting import table_model, table_notes
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.studies import Study


def render_page(tables: Sequence[TaskLeaderboard], studies: Sequence[Study] = ()) -> str:
    """Return the Markdown page for `tables`, with links to `studies`."""
    blocks = [
        "# Leaderboard",
        f"{table_model.RANKING_LEGEND} `alignbench leaderboard` wrote this page.",
    ]
    if studies:
        links = (
            f"[{escape_markdown(study.title)}](studies/{quote(study.directory.name)}/README.md)"
            for study in studies
        )
        blocks += ["Studies:", "\n".join(f"- {link}" for link in links)]
    for table in tables:
        blocks += filter(None, _render_section(table))
    return "\n\n".join(blocks) + "\n"


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown's special characters escaped."""
    return re.sub(r"[\\`*_\[\]|~$&<]", r"\\\g<0>", " ".join(text.split()))


def render_pipe_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], delimiters: Sequence[str] = ()
) -> str:
    """Return a table of Markdown cells. `delimiters` is the row that aligns the columns."""
    lines = [headings, delimiters or ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _render_section(table: TaskLeaderboard) -> Iterator[str]:
    """Yield the Markdown blocks of one task's section."""
    yield f"## {escape_markdown(table.title)}"
    description = escape_markdown(table_notes.describe_task(table))
    yield f"**{description}** {escape_markdown(table.task.summary)}".rstrip()
    yield _render_grid(table_model.build_ranking_grid(table))
    yield "\n".join(f"- {escape_markdown(note)}" for note in table_notes.generate_notes(table))
    for summary, grid, note in (
        ("By condition", table_model.build_condition_grid(table), ""),
        ("Signed error", table_model.build_signed_error_grid(table), ""),
        ("Compute time", table_model.build_timing_grid(table), ""),
        ("Wins", table_model.build_win_grid(table), table_notes.format_friedman_test(table)),
    ):
        if grid:
            yield f"<details><summary>{summary}</summary>"
            yield escape_markdown(f"{grid.caption}. {note}")
            yield _render_grid(grid)
            yield "</details>"
    credit = escape_markdown(table_notes.format_data_credit(table))
    yield f"{credit} Fingerprint: {escape_markdown(table.task.fingerprint[:8])}."


def _render_grid(grid: table_model.Grid) -> str:
    delimiters = [
        "---" if index == grid.name_column else "---:" for index in range(len(grid.headings))
    ]
    rows = (
        [
            f"**{escape_markdown(cell.text)}**" if cell.is_bold else escape_markdown(cell.text)
            for cell in row
        ]
        for row in grid.rows
    )
    return render_pipe_table(
        [escape_markdown(heading) for heading in grid.headings], rows, delimiters
    )
