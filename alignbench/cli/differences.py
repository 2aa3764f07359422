"""`alignbench differences`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from alignbench.cli import console
from alignbench.cli.label_options import (
    TierOption,
    TimeColumnsOption,
    TimeUnitOption,
    parse_label_argument,
)
from alignbench.cli.options import PluginsOption, create_algorithm_option
from alignbench.core.errors import InputError
from alignbench.io.output_paths import check_outputs, describe_table
lazy from alignbench.cli.view import serve_view
lazy from alignbench.differences.comparison_plot import plot_comparison
lazy from alignbench.differences.file_comparison import COLUMNS, FileComparison
lazy from alignbench.differences.findings import Comparison, Finding
lazy from alignbench.differences.from_files import compare_files
lazy from alignbench.differences.naming import format_time
lazy from alignbench.differences.plot import plot_differences
lazy from alignbench.io.csv_file import write_csv
lazy from alignbench.io.plotting import describe_figure


def run_differences_command(
    recordings: Annotated[
        list[str],
        typer.Argument(
            metavar="A B... [vs C D...]",
            help="Audio files, and at most one MusicXML or MIDI score for the bar numbers. "
            "The word vs divides two groups.",
        ),
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[RECORDING=]FILE", help="Name the locations by this file's bars or labels."
        ),
    ] = None,
    algorithm: Annotated[
        str | None,
        create_algorithm_option(
            "The aligner. By default, the one that `alignbench align` uses.",
        ),
    ] = None,
    feature: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Compare this feature, such as chroma, instead."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.csv",
            help="Also write the table here, with each finding's time in every recording.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plot the findings (PNG, SVG or PDF).")
    ] = None,
    view: Annotated[
        bool, typer.Option("--view", help="Listen to the findings in the browser.")
    ] = False,
    alpha: Annotated[
        float,
        typer.Option(
            help="The family-wise error rate: the probability of any false starred finding."
        ),
    ] = 0.05,
    window: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="The window over which --feature is averaged, by default 0.25. "
            "Alone, it implies --feature chroma.",
        ),
    ] = None,
    top: Annotated[
        int, typer.Option(min=0, help="List at least this many findings, significant or not.")
    ] = 0,
    permutations: Annotated[
        int, typer.Option(help="The number of permutations of two groups.")
    ] = 9999,
    seed: Annotated[int, typer.Option(min=0, help="The random seed of the permutations.")] = 0,
    time_columns: TimeColumnsOption = None,
    time_unit: TimeUnitOption = None,
    tier: TierOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Find where recordings, or two groups of them, differ in notes, loudness or tempo.

    Without groups, each recording is compared with the rest. If a file is corrupt or is a different
    piece, the others are compared and the exit status is 1.
    """
    if recordings.count("vs") > 1:
        raise InputError("Only two groups can be compared: specify vs once.")
    paths = [Path(argument) for argument in recordings if argument != "vs"]
    label_files = [parse_label_argument(argument) for argument in labels or []]
    label_paths = [item[1] if isinstance(item, tuple) else item for item in label_files]
    outputs = [describe_table(output, "a table of differences", COLUMNS)] if output else []
    if plot:
        outputs.append(describe_figure(plot))
    check_outputs(outputs, [*paths, *label_paths, *(plugins or ())])
    options: dict[str, Any] = {
        "labels": label_files,
        "algorithm": algorithm,
        "plugins": plugins or (),
        "time_columns": time_columns,
        "time_unit": time_unit,
        "tier": tier,
    }
    result = compare_files(
        paths,
        range(recordings.index("vs")) if "vs" in recordings else None,
        feature=feature or (None if window is None else "chroma"),
        alpha=alpha,
        window_seconds=0.25 if window is None else window,
        permutations=permutations,
        seed=seed,
        **options,
    )
    for problem in result.problems:
        console.error_console.print(f"alignbench: {problem}")
    findings = result.comparison.select_findings(top)
    if output:
        write_csv(output, result.generate_rows(findings))
    if plot and result.feature_differences:
        plot_differences(result.feature_differences, result.names, result.bin_names, plot)
    elif plot:
        plot_comparison(result, findings, plot)
    if findings:
        console.output_console.print(_build_table(result, findings))
    console.output_console.print(_format_summary(result.comparison, findings), soft_wrap=True)
    if view:
        serve_view(paths, markers=result.list_markers(findings), **options)
    if result.problems:
        raise typer.Exit(1)


def _build_table(result: FileComparison, findings: Sequence[Finding]) -> Table:
    comparison = result.comparison

    def format_times(finding: Finding) -> str:
        times = map(format_time, finding.recording_seconds[:, finding.recording or 0])
        return "–".join(dict.fromkeys(times))

    def format_p_value(p_value: float) -> str:
        if math.isnan(p_value):
            return ""
        text = f"{p_value:.2g}" if p_value >= 0.001 else "<0.001"
        return text + ("*" if p_value <= comparison.alpha else " ")

    time_heading = f"Time in {result.names[0]}" if comparison.first_group else "Time"
    columns = {
        "Location": list(map(result.describe_location, findings)),
        "Subject": list(map(result.get_subject_name, findings)),
        time_heading: list(map(format_times, findings)),
        "Difference": list(map(result.describe_finding, findings)),
        "p": [format_p_value(finding.p_value) for finding in findings],
        "Effect size": [
            f"{abs(finding.statistic):.1f}" if math.isnan(finding.p_value) else ""
            for finding in findings
        ],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    table = Table(box=None, pad_edge=False)
    for heading in columns:
        justify: Any = "right" if heading in ("p", "Effect size") else "left"
        table.add_column(heading, justify=justify, overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    return table


def _format_summary(comparison: Comparison, findings: Sequence[Finding]) -> str:
    if comparison.is_tested:
        count = sum(finding.p_value <= comparison.alpha for finding in findings)
        has_untested_passages = comparison.first_group is None and bool(comparison.curves)
        noun = "note" if has_untested_passages else "difference"
        count_text = {0: f"No {noun} stands", 1: f"1 {noun} (*) stands"}.get(
            count, f"{count} {noun}s (*) stand"
        )
        variation = "within the groups" if comparison.first_group else "between these recordings"
        text = (
            f"{count_text} out from the usual variation {variation}, "
            f"at p ≤ {comparison.alpha:g} over the whole comparison."
        )
        likely = [item.p_value for item in findings if item.is_notable]
        if max_p_value := max((value for value in likely if value > comparison.alpha), default=0):
            text += (
                f" The notes up to p = {max_p_value:.2g} have a false discovery rate of at most "
                f"{comparison.alpha:g}."
            )
        if has_untested_passages:
            text += (
                " Without groups, loudness and tempo have no significance test: passages are "
                "listed by effect size, and may be ordinary."
            )
        text += "" if findings else " --top 10 lists the strongest."
    else:
        requirement = "larger groups, such as 3 and 4" if comparison.first_group else "three"
        text = (
            "There are too few recordings for a significance test, which needs "
            f"{requirement}. The differences are ranked by effect size, and may be ordinary."
        )
    if comparison.untested_fraction >= 0.02:
        text += (
            f" {comparison.untested_fraction:.0%} of the time is missing from too many recordings "
            "and was not compared."
        )
    return text
