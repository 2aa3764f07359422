"""Rendering the site's pages in memory and writing them together."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from alignbench.plugin_api.entrant_config import format_parameter
from alignbench.reporting import metric_format, table_model, table_notes
from alignbench.reporting.formats import csv_json, latex, markdown
from alignbench.reporting.leaderboard_rows import LeaderboardRow
from alignbench.reporting.ranking import ORIGIN_LABELS, TaskLeaderboard
from alignbench.reporting.site import case_grid, charts, definitions, manual, plots, reproduction
from alignbench.reporting.site.case_plots import render_case_plots
from alignbench.reporting.site.citation import render_bibtex
from alignbench.reporting.site.documents import Document, render_study
from alignbench.reporting.site.grid_views import build_grid_views
from alignbench.reporting.site.highlights import select_highlights
from alignbench.reporting.site.output_directory import make_slug, replace_site
from alignbench.reporting.site.series_styles import assign_styles
from alignbench.reporting.studies import Study
from alignbench.reporting.worst_cases import RankedCase, select_worst_cases

REPOSITORY_URL_VARIABLE = "ALIGNBENCH_REPOSITORY_URL"
"""The environment variable with the address that the site gives for cloning and citing."""


class RenderedChart(NamedTuple):
    """A chart's inline SVG and the site-relative path of its standalone file."""

    title: str
    description: str
    svg: Markup
    path: str


class EntrantTaskView(NamedTuple):
    """The data that an entrant's page shows for one task."""

    table: TaskLeaderboard
    row: LeaderboardRow
    worst: list[RankedCase]
    case_plots: list[tuple[str, str]]
    """The case id and site-relative PNG path of each plot."""
    confusions: list[RenderedChart]


def build_site(
    tables: Sequence[TaskLeaderboard],
    studies: Sequence[Study],
    sources: Sequence[Path],
    output_directory: Path,
) -> Path:
    """Write the site into `output_directory` and return the path of `index.html`.

    `sources` are result files or directories, near which saved predictions are searched.
    """
    site = _SiteBuilder(tables, has_studies=bool(studies))
    entrants: dict[str, list[EntrantTaskView]] = defaultdict(list)
    for table in tables:
        task_views = site.build_task_views(table, sources)
        site.add_task_pages(table, task_views[0].confusions)
        for task_view in task_views:
            entrants[task_view.row.label].append(task_view)
    for label, task_views in entrants.items():
        task_views.sort(key=lambda view: definitions.get_origin_index(view.table))
        site.add_page(
            f"entrants/{make_slug(label)}.html", "entrant", label=label, task_views=task_views
        )
    reports = [(study, site.add_study_page(study)) for study in studies]
    for path, document in manual.render_manual().items():
        site.add_page(
            path,
            "submit" if path == manual.SUBMISSION_PAGE else "document",
            title=document.headings[0].text,
            category=posixpath.dirname(path),
            document=document,
        )
    site.add_page(
        "index.html",
        "index",
        entrants=entrants,
        reports=reports,
        highlights=select_highlights(tables),
        method_pages=manual.get_method_pages(),
        bibtex=site.bibtex,
    )
    site.add_downloads("leaderboard", tables)
    site.files["alignbench.bib"] = site.bibtex.encode()
    for asset in resources.files(__package__).joinpath("static").iterdir():
        site.files[f"static/{asset.name}"] = asset.read_bytes()
    replace_site(output_directory, site.files)
    return output_directory / "index.html"


class _SiteBuilder:
    """Renders templates into `files`, a mapping from site-relative path to content."""

    def __init__(self, tables: Sequence[TaskLeaderboard], *, has_studies: bool) -> None:
        self.files: dict[str, bytes] = {}
        self.styles = assign_styles([row.label for row in table.rows] for table in tables)
        repository_url = os.environ.get(REPOSITORY_URL_VARIABLE, "")
        self.bibtex = render_bibtex(repository_url)
        self.templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.filters |= {
            "slug": cache(make_slug),
            "settings": _format_settings,
        }
        self.templates.globals |= {
            "tables": tables,
            "has_studies": has_studies,
            "table_model": table_model,
            "table_notes": table_notes,
            "metric_format": metric_format,
            "charts": charts,
            "definitions": definitions,
            "repository_url": repository_url,
            "get_grid_views": cache(build_grid_views),
            "find_method_link": manual.find_method_link,
            "list_fetch_commands": cache(reproduction.list_fetch_commands),
            "list_run_commands": reproduction.list_run_commands,
            "origins": ORIGIN_LABELS,
            "compute_bar_maximum": cache(_compute_bar_maximum),
            "version": metadata.version("alignbench"),
            "updated": max(
                result.provenance.created for table in tables for result in table.results
            )[:10],
        }

    def add_page(self, path: str, template: str, **values: Any) -> None:
        page = self.templates.get_template(f"{template}.html")
        self.files[path] = page.render(root="../" * path.count("/"), **values).encode()

    def add_chart(
        self, table: TaskLeaderboard, chart: charts.Chart | charts.HeatMap
    ) -> RenderedChart:
        """Add the SVG file of `chart` and return its rendered form."""
        svg = self.templates.get_template(chart.template).render(chart=chart)
        path = f"plots/{make_slug(table.title)}.{make_slug(chart.title)}.svg"
        self.files[path] = svg.encode()
        return RenderedChart(chart.title, chart.description, Markup(svg), path)

    def add_downloads(self, stem: str, tables: Sequence[TaskLeaderboard]) -> None:
        """Add `tables` in each text format, at the site-relative path `stem` plus a suffix."""
        self.files |= {
            f"{stem}.csv": csv_json.render_csv(tables).encode(),
            f"{stem}.json": csv_json.render_json(tables).encode(),
            f"{stem}.md": markdown.render_page(tables).encode(),
            f"{stem}.tex": latex.render_document(tables).encode(),
        }

    def add_task_pages(self, table: TaskLeaderboard, confusions: Sequence[RenderedChart]) -> None:
        """Add the task's page, its page of per-case scores, and its downloads."""
        slug = make_slug(table.title)
        conditions = plots.build_condition_heat_map(table)
        cases = case_grid.build_case_grid(table)
        self.add_page(
            f"tasks/{slug}.html",
            "task",
            table=table,
            rendered_charts=[
                self.add_chart(table, chart) for chart in plots.build_charts(table, self.styles)
            ],
            conditions=conditions,
            conditions_file=conditions and self.add_chart(table, conditions).path,
            confusions=confusions,
            has_case_page=cases is not None,
        )
        if cases is not None:
            self.add_page(f"tasks/{slug}.cases.html", "cases", table=table, cases=cases)
        self.add_downloads(f"downloads/{slug}", [table])
        self.files[f"downloads/{slug}.cases.csv"] = csv_json.render_case_csv([table]).encode()

    def add_study_page(self, study: Study) -> Document:
        """Add the report of `study` with its linked files, and return it."""
        document, files = render_study(study)
        directory = f"studies/{make_slug(study.directory.name)}"
        self.files |= {f"{directory}/{name}": content for name, content in files.items()}
        self.add_page(
            f"{directory}/index.html",
            "document",
            title=study.title,
            category="Study",
            document=document,
        )
        return document

    def build_task_views(
        self, table: TaskLeaderboard, sources: Sequence[Path]
    ) -> list[EntrantTaskView]:
        """Add the plots of each row of `table` and return one view per row."""
        worst_by_label = {row.label: select_worst_cases(table, row) for row in table.rows}
        case_plots: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for label, case, png in render_case_plots(table, worst_by_label, sources):
            number = len(case_plots[label]) + 1
            path = f"plots/{make_slug(table.title)}.{make_slug(label)}.{number}.png"
            self.files[path] = png
            case_plots[label].append((case, path))
        return [
            EntrantTaskView(
                table,
                row,
                worst_by_label[row.label],
                case_plots[row.label],
                [
                    self.add_chart(table, chart)
                    for chart in plots.build_confusion_matrices(table, row)
                ],
            )
            for row in table.rows
        ]


def _compute_bar_maximum(table: TaskLeaderboard) -> float:
    """Return the value that corresponds to a full-width bar in `table`."""
    if table.rank_format.is_fraction:
        return 1.0
    return max(row.interval[1] if row.interval else row.value or 0.0 for row in table.rows)


def _format_settings(values: dict[str, Any]) -> list[str]:
    """Return `values` as `key=value` strings in command-line syntax."""
    return [f"{key}={format_parameter(value)}" for key, value in values.items()]
