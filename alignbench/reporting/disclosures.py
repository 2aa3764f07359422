"""What a reader must know about an entrant to judge its row: libraries, origin and training."""

from typing import NamedTuple

from alignbench.core.result_schema import TaskRecord
from alignbench.plugin_api.entrant_config import format_parameter
from alignbench.plugin_api.libraries import NUMERICAL_LIBRARIES
from alignbench.plugin_api.registry import Registry
from alignbench.results.result import Result

_HARNESS_LIBRARIES = {*NUMERICAL_LIBRARIES, "symusic"}  # older results list symusic for any entrant


class Disclosure(NamedTuple):
    libraries: dict[str, str]
    """The version of each library that the entrant names as its own, the main one first."""
    overlap: list[str]
    """Phrases that say what the entrant's development shares with the task."""
    is_reimplementation: bool


def build_disclosure(result: Result, registry: Registry) -> Disclosure:
    """Combine the declarations in `result` with those of the installed entrant of that name.

    The installed ones cover a result that is older than a declaration, or edited to omit it.
    """
    record, task = result.entrant, result.task
    installed = registry.entrants.get(record.name)
    phrases = record.development_overlap | dict(installed.development_overlap if installed else {})
    keys = {task.name, task.dataset.name, f"origin:{task.dataset.origin}", *_list_effect_keys(task)}
    overlap = [phrase for key, phrase in phrases.items() if key in keys]
    if not {task.name, task.dataset.name}.isdisjoint(record.trained_on):
        overlap.insert(0, "developed on this task's data")
    packages = result.provenance.packages
    libraries = record.libraries or {
        name: version for name, version in packages.items() if name not in _HARNESS_LIBRARIES
    }
    is_reimplementation = record.is_reimplementation or bool(
        installed and installed.is_reimplementation
    )
    return Disclosure(libraries, list(dict.fromkeys(overlap)), is_reimplementation)


def format_libraries(libraries: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in libraries.items())


def format_condition_params(condition_params: dict[str, dict[str, object]]) -> str:
    """Format as `key=value,key=value in CONDITION, CONDITION; …`."""
    names_by_params: dict[str, list[str]] = {}
    for name, params in condition_params.items():
        pairs = ",".join(f"{key}={format_parameter(value)}" for key, value in params.items())
        names_by_params.setdefault(pairs, []).append(name)
    return "; ".join(f"{pairs} in {', '.join(names)}" for pairs, names in names_by_params.items())


def _list_effect_keys(task: TaskRecord) -> list[str]:
    return [key for key in task.versions if key.startswith("effect:")]
