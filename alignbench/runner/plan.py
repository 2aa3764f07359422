"""Task planning: selection of a task, generation of its cases, and its fingerprint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from alignbench.cases import Case, KindModule, MetricModule, OptionalKindMembers
from alignbench.core.corpus import Corpus, DataRequest
from alignbench.core.errors import InputError
from alignbench.core.hashing import digest
from alignbench.core.redaction import redact_value
from alignbench.core.result_schema import DatasetRecord, TaskRecord
from alignbench.core.task_schema import Task
from alignbench.data.conditions import apply_condition, get_effect_versions
from alignbench.data.loader import read_corpus, resolve_dataset, resolve_dataset_directory
from alignbench.plugin_api.file_parameters import hash_named_files
from alignbench.plugin_api.registry import Registry
from alignbench.plugin_api.source_hash import compute_code_hash
from alignbench.results.result import Result
from alignbench.runner.execution.memory_limit import get_default_memory_mib
from alignbench.runner.path_store import restore_paths
from alignbench.runner.task_loader import parse_task, read_task, resolve_task_path

_FILE_HASHES_KEY = "files"
"""The key in `TaskRecord.versions` for the content of the files that the definition names."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A task with its cases, its result record and its loaded kind and metric modules."""

    task: Task
    record: TaskRecord
    cases: Sequence[Case]
    kind: KindModule
    metrics: Mapping[str, MetricModule]
    registry: Registry

    @cached_property
    def kind_hash(self) -> str:
        """The hash of the task kind's `predict` and `run_program` code."""
        kind = self.registry.kinds[self.task.kind]
        functions = self.kind.predict, OptionalKindMembers.from_module(self.kind).run_program
        return digest(
            [
                compute_code_hash(replace(kind, target=function))
                for function in functions
                if function is not None
            ]
        )


@dataclass(frozen=True)
class TaskSelection:
    """A validated task and the arguments that selected it. Its dataset is not yet loaded."""

    task: Task
    directory: Path | None
    is_standard: bool
    name: str | Path = ""
    data: str | Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    limits: Mapping[str, float] = field(default_factory=dict)
    """The run's limits that are tighter than the task's own."""
    redacts_paths: bool = True
    """False when planning a stored definition that was saved with its paths."""

    def apply_limits(
        self, timeout_seconds: float | None, memory_mib: float | None
    ) -> TaskSelection:
        """Return this selection as a variant if a limit could fail cases that the task allows."""
        limits = dict(self.limits)
        if timeout_seconds and timeout_seconds < self.task.timeout_seconds:
            limits["timeout_seconds"] = float(timeout_seconds)
        if memory_mib and memory_mib < get_default_memory_mib():
            limits["memory_mib"] = float(memory_mib)
        return replace(self, limits=limits, is_standard=self.is_standard and not limits)


def select_task(
    name: str | Path,
    registry: Registry,
    data: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> TaskSelection:
    """Read the registered task or YAML file `name` and apply `data` and `settings`."""
    dataset, directory = (None, None) if data is None else resolve_dataset(data, registry)
    dataset_name = dataset.name if dataset else None
    task = read_task(resolve_task_path(name, registry), registry, dataset_name, settings)
    is_registered = isinstance(name, str) and name in registry.tasks
    is_standard = is_registered and data is None and not settings
    settings = settings or {}
    limits = {"timeout_seconds": task.timeout_seconds} if "timeout_seconds" in settings else {}
    return TaskSelection(task, directory, is_standard, name, data, settings, limits)


def select_default_tasks(
    registry: Registry, data: str | Path | None, settings: Mapping[str, Any]
) -> list[TaskSelection]:
    """Select the tasks of a run without task arguments.

    Each setting applies to the tasks whose schema has its key. A key in no schema is passed to all
    tasks, so that validation reports it.
    """
    indices = {
        name: kind.default_run_index
        for name, kind in registry.kinds.items()
        if kind.default_run_index is not None
    }
    names = sorted(indices, key=indices.__getitem__)
    keys_by_task = {name: _list_settable_keys(select_task(name, registry).task) for name in names}
    tasks_by_setting = {
        key: [name for name in names if key.partition(".")[0] in keys_by_task[name]]
        for key in settings
    }
    return [
        select_task(
            name,
            registry,
            data,
            {
                key: value
                for key, value in settings.items()
                if name in (tasks_by_setting[key] or names)
            },
        )
        for name in names
    ]


def _list_settable_keys(task: Task) -> set[str]:
    """Return the keys of the task's schema, without `conditions` if it reads no audio."""
    return set(type(task).model_fields) - (set() if task.uses_audio else {"conditions"})


def plan_task(
    name: str | Path,
    registry: Registry | None = None,
    data: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Plan:
    """Return the plan that `run` builds for the registered task or YAML file `name`."""
    registry = registry or Registry.installed()
    return build_plan(select_task(name, registry, data, settings), registry)


def rebuild_plan(
    result: Result, registry: Registry | None = None, data: str | Path | None = None
) -> Plan:
    """Rebuild the plan of `result.task`. The caller must compare the two fingerprints."""
    registry = registry or Registry.installed()
    record = result.task
    parameters = restore_paths(get_plugin_parameters(record.definition), record.fingerprint)
    task = parse_task(record.definition | parameters, registry, f"The task {record.name}")
    dataset, directory = (None, None) if data is None else resolve_dataset(data, registry)
    if dataset and dataset.name not in (task.dataset, "folder"):
        directory = None
    redacts_paths = _FILE_HASHES_KEY in record.versions
    selection = TaskSelection(
        task, directory, record.standard, limits=record.limits, redacts_paths=redacts_paths
    )
    return build_plan(selection, registry, defers_data=True)


def build_plan(selection: TaskSelection, registry: Registry, *, defers_data: bool = False) -> Plan:
    """Load the dataset of `selection`, generate the cases and compute the fingerprint.

    A kind may compute values of `CaseInput.data` on first access. Unless `defers_data`, they are
    read here, so that their errors stop a run before it starts.

    Raises:
        InputError: The dataset is unreadable, there are no cases, or case ids are duplicated.
    """
    task = selection.task
    dataset, kind = registry.datasets[task.dataset], registry.kinds[task.kind]
    metrics, kind_module = [registry.metrics[name] for name in task.metrics], kind.load()
    request = DataRequest(
        folder=resolve_dataset_directory(dataset, selection.directory),
        required_fields=kind.required_fields,
        kind=task.kind,
        piece_patterns=task.pieces,
        recording_patterns=task.recordings,
        max_recordings=task.max_recordings,
    )
    try:
        versions = {
            **get_effect_versions(task, registry),
            **OptionalKindMembers.from_module(kind_module).versions(task, registry),
        }
        corpus = read_corpus(dataset, request, task.dataset_params)
        cases = _build_cases(kind_module, task, corpus, registry)
        for case in () if defers_data else cases:
            dict(case.input.data)
        case_ids = sorted({case.id for case in cases})
        if not cases or len(case_ids) < len(cases):
            raise InputError(
                f"the {len(cases)} cases have only {len(case_ids)} distinct ids."
                if cases
                else "the task has no cases."
            )
    except InputError as error:
        raise InputError(f"{task.name}: {error}") from None

    # Defaults are excluded so that adding a key to the schema changes no fingerprint.
    required_keys = task.model_dump(mode="json", include={"dataset", "metrics", "rank_by"})
    definition = task.model_dump(
        mode="json", exclude=task.NOT_IN_FINGERPRINT, exclude_defaults=True
    )
    parameters = get_plugin_parameters(definition)
    redacted, file_hashes = redact_value(parameters), hash_named_files(parameters, bare_names=False)
    if selection.redacts_paths and (file_hashes or redacted != parameters):
        definition, versions = (
            definition | redacted,
            versions | {_FILE_HASHES_KEY: digest(file_hashes)},
        )
    is_times_only = not task.uses_audio and corpus.origin != "generated"
    record = TaskRecord(
        name=task.name,
        kind=task.kind,
        summary=task.summary,
        fingerprint="",
        standard=selection.is_standard,
        definition=definition | required_keys,
        dataset=DatasetRecord(
            name=dataset.name,
            version=dataset.version,
            origin="times" if is_times_only else corpus.origin,
            transferred=corpus.transferred,
            licence=dataset.licence,
            citation=dataset.citation,
        ),
        versions={
            f"kind:{kind.name}": kind.version,
            **{f"metric:{metric.name}": metric.version for metric in metrics},
            **versions,
        },
        sources_hash=digest([(case.id, case.sources) for case in cases]),
        case_ids_hash=digest(case_ids),
        case_count=len(cases),
        rank_by=task.rank_by,
        limits=dict(selection.limits),
        slow_attack=task.slow_attack,
        better=next(
            metric.ranks[task.rank_by] for metric in metrics if task.rank_by in metric.ranks
        ),
    )
    record.fingerprint = record.compute_fingerprint()
    return Plan(
        task,
        record,
        cases,
        kind_module,
        {metric.name: metric.load() for metric in metrics},
        registry,
    )


def _build_cases(
    kind: KindModule, task: Task, corpus: Corpus, registry: Registry
) -> Sequence[Case]:
    """Return the kind's cases under each of the task's conditions."""
    if task.KIND_APPLIES_CONDITIONS or not task.get_conditions():
        return kind.cases(task, corpus, registry)
    return [
        replace(case, id=f"{name}/{case.id}", condition=case.condition | {"condition": name})
        for name in task.conditions
        for case in kind.cases(task, apply_condition(task, name, corpus, registry), registry)
    ]


def get_plugin_parameters(definition: Mapping[str, Any]) -> dict[str, Any]:
    """Return the task's keys that hold plugins' parameters, and so may hold paths."""
    return {key: definition[key] for key in ("dataset_params", "conditions") if key in definition}
