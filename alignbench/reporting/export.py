"""`alignbench.leaderboard`: rank results and export the tables in one of `FORMATS`."""

import gc
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from alignbench.core.atomic_write import write_atomically
from alignbench.core.errors import InputError, format_suggestion
from alignbench.plugin_api.registry import PluginFiles, load_registry
from alignbench.reporting.formats import csv_json, latex, markdown, terminal
from alignbench.reporting.grouping import build_leaderboards
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.result_files import Sources, expand_sources, normalize_sources
from alignbench.reporting.selection import rename_entrants, select_table
from alignbench.reporting.studies import Study, find_studies
from alignbench.results.result import Result, read_result
lazy from alignbench.io.output_paths import Output, check_outputs, read_prefix
lazy from alignbench.io.plotting import describe_figure
lazy from alignbench.reporting.formats.pdf import render_figures
lazy from alignbench.reporting.site.build import build_site

_FORMAT_BY_SUFFIX = {
    "": "html",
    ".md": "md",
    ".csv": "csv",
    ".json": "json",
    ".tex": "latex",
    ".pdf": "pdf",
}
FORMATS = ("terminal", *_FORMAT_BY_SUFFIX.values(), "cases")
_FORMATS_BY_OPTION = {
    "names": tuple(name for name in FORMATS if name != "html"),
    "columns": ("latex",),
    "label": ("latex",),
    "chart": ("pdf",),
    "width_mm": ("latex", "pdf"),
}


@contextmanager
def _raise_gc_threshold() -> Iterator[None]:
    """Raise the GC threshold: scanning millions of acyclic objects costs more than parsing them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_raise_gc_threshold()
def leaderboard(
    results: Sources = "results",
    format: str | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    plugins: PluginFiles = (),
    task: str | None = None,
    names: Mapping[str, str] | None = None,
    columns: Sequence[str] | Mapping[str, str] | None = None,
    label: str | None = None,
    chart: str | None = None,
    width_mm: float | None = None,
) -> str | Path:
    """Rank results and write the tables.

    Args:
        results: What `alignbench.run` returned, result files, or directories of them.
        format: One of `FORMATS`. By default the suffix of `output` decides; with no `output` it
            is `terminal`.
        output: The file to replace or, for `html`, the site's directory (by default `site`).
        plugins: One or more files that register a metric or a kind which the results use.
        task: The name or fingerprint of the only task to include.
        names: The row name to show for an entrant's label.
        columns: For `latex`, the columns of a single float, or a heading for each. A column is a
            metric field, a condition, `rank`, `interval`, `failed`, `seconds_per_case` or
            `peak_mib`.
        label: For `latex` with one task, the float's label; by default `tab:TASK`.
        chart: For `pdf`: `ranking` (the default), `conditions` or `tolerance`.
        width_mm: For `latex` and `pdf`, the paper's column width; by default 82.

    Returns:
        The path written (for `html`, that of `index.html`), or the text if there is no `output`.
    """
    path = None if output is None else Path(output)
    format = resolve_format(format, path)
    _check_options(
        format, names=names, columns=columns, label=label, chart=chart, width_mm=width_mm
    )
    width_mm = latex.COLUMN_WIDTH_MM if width_mm is None else width_mm
    if not 50 <= width_mm <= 500:
        raise InputError(f"width_mm={width_mm} must be from 50 to 500.")
    sources = normalize_sources(results)
    locations = [source for source in sources if isinstance(source, Path)]
    result_sources = expand_sources(sources)
    if (
        path
        and path.is_file()
        and any(isinstance(source, Path) and path.samefile(source) for source in result_sources)
    ):
        raise InputError(f"Output {path} is one of the input result files. Choose another path.")
    if path and path.exists() and path.is_dir() != (format == "html"):
        expected_type = "a directory" if format == "html" else "a file"
        raise InputError(f"{path}: format={format!r} requires {expected_type} as output.")
    tables = read_tables(result_sources, plugins, task=task, names=names)
    studies = find_studies(locations)
    if format == "html":
        return build_site(tables, studies, locations, path or Path("site"))
    if format == "pdf":
        if path is None or path.suffix.lower() != ".pdf":
            raise InputError("format='pdf' requires an output whose name ends in .pdf.")
        check_outputs([describe_figure(path)], [])
        write_atomically(path, render_figures(tables, chart or "ranking", width_mm))
        return path
    if format == "latex":
        if label and len(tables) > 1:
            raise InputError(f"label needs one task, but the results have {len(tables)}. Set task.")
        check_outputs([Output(path, "a LaTeX table", _is_latex_export)] if path else [], [])
        keys = [columns] if isinstance(columns, str) else columns or ()
        headings = keys if isinstance(keys, Mapping) else dict.fromkeys(keys, "")
        text = latex.render_document(tables, columns=headings, label=label, width_mm=width_mm)
    else:
        text = _render_text(format, tables, studies)
    if path is None:
        return text
    write_atomically(path, text.encode())
    return path


def _check_options(format: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and format not in (formats := _FORMATS_BY_OPTION[name]):
            raise InputError(f"{name} applies to {', '.join(formats)}; got format={format!r}.")


def _is_latex_export(path: Path) -> bool:
    return read_prefix(path).startswith(latex.HEADER.encode())


def resolve_format(format: str | None, output: Path | None) -> str:
    """Return the validated `format`, or infer one from the suffix of `output` if it is None."""
    if format is None:
        format = "terminal" if output is None else _FORMAT_BY_SUFFIX.get(output.suffix.lower())
        if format is None:
            raise InputError(
                f"{output}: cannot infer the format from the suffix. "
                f"Set format to one of {', '.join(FORMATS)}."
            )
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. {format_suggestion(format, FORMATS)}")
    return format


@_raise_gc_threshold()
def read_tables(
    sources: Iterable[Result | Path],
    plugins: PluginFiles = (),
    *,
    task: str | None = None,
    names: Mapping[str, str] | None = None,
) -> list[TaskLeaderboard]:
    """Return tables sorted by title, standard tasks first, whatever the order of `sources`."""
    registry = load_registry(plugins)
    results = (read_result(source) if isinstance(source, Path) else source for source in sources)
    tables = sorted(
        build_leaderboards(results, registry),
        key=lambda table: (not table.task.standard, table.title),
    )
    if task is not None:
        tables = [select_table(tables, task)]
    return rename_entrants(tables, names) if names else tables


def _render_text(format: str, tables: Sequence[TaskLeaderboard], studies: Sequence[Study]) -> str:
    """Return the leaderboard in `format`, a text format that has no options."""
    if format == "md":
        return markdown.render_page(tables, studies)
    if format == "terminal":
        text = io.StringIO()
        console = Console(
            file=text, width=terminal.WIDTH_COLUMNS, color_system=None, force_jupyter=False
        )
        console.print(
            *(part for table in tables for part in terminal.render_table(table)), sep="\n"
        )
        return text.getvalue()
    return {
        "csv": csv_json.render_csv,
        "cases": csv_json.render_case_csv,
        "json": csv_json.render_json,
    }[format](tables)
