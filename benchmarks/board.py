"""Leaderboard export and verification, on the demo's results and on many generated results."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import alignbench
from alignbench.metrics import transfer
from alignbench.results.result import Result
from alignbench.runner.scoring import summarise_cases
from benchmarks.measuring import Measurement, measure_min_seconds, measure_subprocess

_COMMAND = (sys.executable, "-m", "alignbench")


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        demo = directory / "demo"
        run_arguments = ("pairwise", "stretch") if quick else ()
        results = alignbench.run(*run_arguments, out=demo, save_predictions=True)
        size = f"demo, {sum(len(result.cases) for result in results)} scored cases"
        yield from _measure_commands(demo, size)
        for format in ("terminal", "md", "csv", "json", "latex", "html"):
            write = partial(alignbench.leaderboard, demo, format, directory / f"board-{format}")
            yield Measurement(
                f"leaderboard(format={format!r})", size, measure_min_seconds(write, 2)
            )
        yield Measurement(
            "verify()", size, measure_min_seconds(partial(alignbench.verify, demo), 2)
        )

        template = next(result for result in results if result.task.name == "pairwise")
        for entrant_count, task_count in [(20, 2)] if quick else [(20, 10), (200, 10)]:
            results_directory = directory / f"crowd-{entrant_count}"
            save_generated_results(template, entrant_count, task_count, results_directory)
            yield from _measure_commands(
                results_directory, f"{entrant_count} entrants × {task_count} tasks × 60 cases"
            )


def save_generated_results(
    template: Result, entrant_count: int, task_count: int, directory: Path
) -> None:
    """Save results with the cases of `template`, random scores and consistent summaries."""
    generator = np.random.default_rng(0)
    result = template.model_copy(deep=True)
    for entrant, hit_rate in enumerate(generator.uniform(0.2, 0.99, entrant_count)):
        result.entrant.label = result.entrant.name = f"entrant-{entrant}"
        for case in result.cases:
            scores = case.scores["transfer"]
            fractions = (hit_rate * generator.uniform(0.9, 1)) ** np.geomspace(
                4, 0.1, len(scores["within"])
            )
            scores["within"] = (scores["answered"] * fractions).astype(int).tolist()
            case.seconds = float(hit_rate**4 * generator.uniform(1, 2))
        result.metrics, result.conditions = summarise_cases(result.cases, {"transfer": transfer})
        for task in range(task_count):
            result.task.name = result.task.definition["name"] = f"task-{task}"
            result.task.fingerprint = result.task.compute_fingerprint()
            result.save(directory)


def _measure_commands(results: Path, size: str) -> Iterator[Measurement]:
    for job, *options in (
        ("leaderboard",),
        ("leaderboard --format html", "-o", results.with_suffix(".site")),
        ("verify",),
    ):
        seconds, peak_mib = measure_subprocess([*_COMMAND, *job.split(), results, *options])
        yield Measurement(f"alignbench {job}", size, seconds, peak_mib=peak_mib)
