"""A result file: one JSON document per task and entrant configuration."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
lazy import pandas as pd

from alignbench.core.atomic_write import write_atomically
from alignbench.core.errors import InputError
from alignbench.core.path_types import StrPath
from alignbench.core.result_schema import (
    CaseResult,
    EntrantRecord,
    Provenance,
    Record,
    Status,
    Summary,
    TaskRecord,
    get_result_path,
    summarise_timings,
)
from alignbench.plugin_api.registry import load_registry
lazy from alignbench.results.case_table import list_case_records


class Result(Record):
    """The record of one entrant configuration's evaluation on one task."""

    format_version: Literal[1]
    task: TaskRecord
    entrant: EntrantRecord
    provenance: Provenance
    status: dict[Status, int]
    metrics: dict[str, float]
    """The metric values over all cases."""
    conditions: list[Summary]
    """One summary per condition; a task without conditions has one, with `condition={}`."""
    cases: list[CaseResult]

    def rows(self) -> list[dict[str, Any]]:
        """Return one dictionary per condition, as `alignbench run --json` prints them."""
        names = {"task": self.task.name, "algorithm": self.entrant.label}
        rows = [names | summary.model_dump() for summary in self.conditions]
        for row in rows:
            cases = (case for case in self.cases if case.condition == row["condition"])
            if timings := summarise_timings(cases):
                row["timings"] = timings
        return rows

    def to_frame(self, *, plugins: StrPath | Iterable[StrPath] = ()) -> pd.DataFrame:
        """Return one row per case: its names, condition, status, time, memory and metric values.

        A value is NaN where its field is undefined for the case. Medians over events are stored
        only for whole conditions, and have no column.

        Args:
            plugins: The files that register the task's metrics, if those are not installed.
        """
        registry = load_registry(plugins)
        return pd.DataFrame(list_case_records(self.task, self.entrant, self.cases, registry))

    def get_path(self, directory: StrPath) -> Path:
        """Return the path of this result's file under `directory`."""
        return get_result_path(self.task, self.entrant, Path(directory))

    def save(self, directory: StrPath) -> Path:
        """Write this result under `directory` atomically, and return the file's path."""
        path = self.get_path(directory)
        write_atomically(path, self.model_dump_json(exclude_defaults=True).encode() + b"\n")
        return path


def read_result(path: StrPath) -> Result:
    """Read the result file at `path`.

    Raises:
        InputError: The file does not match the schema, or has a newer format version.
    """
    path = Path(path)
    try:
        return Result.model_validate_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first_error = error.errors()[0]
        key_path = ".".join(map(str, first_error["loc"]))
        if key_path == "format_version" and isinstance(first_error["input"], int):
            problem = f"format version {first_error['input']} needs a newer alignbench"
        else:
            problem = (
                f"not a result file: {key_path + ': ' if key_path else ''}{first_error['msg']}"
            )
        raise InputError(f"{problem}.", path=path) from None


def find_result_files(location: Path) -> Iterator[Path]:
    """Yield `location` if it is a file, and otherwise the JSON files under it."""
    if not location.exists():
        raise InputError(
            "no such file or directory. `alignbench run` writes results.", path=location
        )
    yield from [location] if location.is_file() else sorted(location.rglob("*.json"))
