"""The records that a result file consists of, and the file's path."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote
lazy import statistics

from pydantic import BaseModel, ConfigDict

from alignbench.core.hashing import digest

Condition = dict[str, int | str]
Status = Literal["ok", "error", "invalid", "crash", "timeout", "memory", "output"]


class Record(BaseModel):
    """A model that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class DatasetRecord(Record):
    name: str
    version: str
    origin: Literal["recorded", "rendered", "generated", "times"]
    transferred: bool = False
    licence: str
    citation: str


class TaskRecord(Record):
    name: str
    kind: str
    summary: str
    fingerprint: str
    standard: bool
    """Whether the task is registered and ran without `--set`, other data or tighter limits."""
    definition: dict[str, Any]
    """Every task key that determines the cases or the scores."""
    dataset: DatasetRecord
    versions: dict[str, str]
    """The versions of the task kind, the metrics and the effects."""
    sources_hash: str
    case_ids_hash: str
    case_count: int
    rank_by: str
    better: Literal["higher", "lower"]
    limits: dict[str, float] = {}
    """`timeout_seconds` and `memory_mib`, if the run's limits were tighter than the task's."""
    slow_attack: bool | list[str] = False
    """The conditions whose true onsets are a convention, or true for the whole task."""

    def compute_fingerprint(self) -> str:
        """Return the hash of the fields that must be equal for two results to be comparable."""
        data = self.dataset.name, self.dataset.version, self.dataset.origin
        cases = self.sources_hash, self.case_ids_hash, self.case_count
        ranking = self.standard, self.rank_by, self.better
        limits = [self.limits] if self.limits else []
        return digest(self.definition, data, self.versions, cases, ranking, *limits)


class EnvironmentRecord(Record):
    """The versions in an entrant's own environment."""

    python: str
    packages: dict[str, str]
    commits: dict[str, str] = {}
    """The commit of each package that was installed from a version control system."""


class EntrantRecord(Record):
    label: str
    """The entrant name, followed by any parameters that differ from the task's."""
    name: str
    version: str
    params: dict[str, Any]
    condition_params: dict[str, dict[str, Any]] = {}
    """The parameters that replaced `params` in a condition, by the condition's name."""
    summary: str = ""
    citation: str = ""
    trained_on: list[str] = []
    development_overlap: dict[str, str] = {}
    is_reimplementation: bool = False
    oracle: bool = False
    code_hash: str
    file_hashes: dict[str, list[str]] = {}
    """The content hashes of the files in each parameter. `params` contains the file names."""
    libraries: dict[str, str] = {}
    """The version of each library that the entrant names as its own, for its leaderboard row."""
    environment: EnvironmentRecord | None = None


class Provenance(Record):
    created: str
    command: list[str]
    """The arguments that reproduce this result. Files appear by name only."""
    python: str
    platform: str
    processor: str
    packages: dict[str, str]
    run_id: str = ""
    """Identifies this result's predictions in the cache, unless its entrant is cacheable."""
    threads: int = 1
    """The thread limit of each worker."""


class CaseResult(Record):
    id: str
    piece: str = ""
    recordings: list[str] = []
    condition: Condition = {}
    status: Status
    seconds: float
    """Wall time in one worker, including the original cost of any cached features used."""
    peak_mib: float
    message: str = ""
    log: str = ""
    """The tail of a failed case's output, and its traceback."""
    scores: dict[str, dict[str, Any]]
    """The scores by metric name."""
    timings: dict[str, float] = {}
    """The kind's own time measurements, which depend on the machine and so are not verified."""


class Summary(Record):
    """The case counts, time and metric values of one condition."""

    condition: Condition
    cases: int
    failed: int
    seconds: float
    metrics: dict[str, float]


def summarise_timings(cases: Iterable[CaseResult]) -> dict[str, float]:
    """Return each timing's median over `cases`, or its maximum for a 99th percentile or maximum."""
    values: dict[str, list[float]] = {}
    for case in cases:
        for name, value in case.timings.items():
            values.setdefault(name, []).append(value)
    return {
        name: max(items) if {"p99", "max"} & set(name.split("_")) else statistics.median(items)
        for name, items in values.items()
    }


def get_condition_name(condition: Condition) -> str:
    """Return the key of `condition` in its task's `conditions`, or an empty string."""
    return str(condition.get("condition", ""))


def format_condition(condition: Condition) -> str:
    """Format `condition`: `size 8` for a number, the bare value for a string, `all` if empty."""
    parts = (
        value if isinstance(value, str) else f"{key} {value}" for key, value in condition.items()
    )
    return ", ".join(parts) or "all"


def get_result_path(task: TaskRecord, entrant: EntrantRecord, directory: Path) -> Path:
    """Return a result file's path. Each task variant has a subdirectory, to avoid overwriting."""
    variant = "" if task.standard else f"-{task.fingerprint[:8]}"
    return (
        directory
        / f"{_encode_file_stem(task.name)}{variant}"
        / f"{_encode_file_stem(entrant.label)}.json"
    )


def _encode_file_stem(name: str) -> str:
    """Return a safe file stem that is unique to `name`, even on case-insensitive file systems."""
    stem = quote(name, safe="=,").replace("%3A", "@").lstrip(".")
    return stem if stem == name.lower() and len(stem) < 80 else f"{stem[:80]}-{digest(name)[:6]}"
