"""The `entrant` check: a result's label and declarations against the installed entrant."""

import json
import re
from collections.abc import Iterator
from typing import Any

from alignbench.core.redaction import redact_value
from alignbench.core.result_schema import EntrantRecord
from alignbench.core.task_schema import Task
from alignbench.plugin_api.entrant_config import format_parameter
from alignbench.plugin_api.entrant_parsing import parse_entrant
from alignbench.plugin_api.environments.builder import Resolution, validate_resolution
from alignbench.plugin_api.environments.target import pin_environment
from alignbench.plugin_api.parameters import convert_to_json_data
from alignbench.plugin_api.registry import Registry
from alignbench.plugin_api.source_hash import compute_code_hash
from alignbench.plugin_api.specs import Entrant
from alignbench.reporting.verification.consistency import CheckUnavailableError
from alignbench.results.result import Result
from alignbench.runner.entrant_selection import get_condition_params
from alignbench.runner.plan import select_task
from alignbench.runner.provenance import get_entrant_libraries


def check_entrant(result: Result, registry: Registry) -> Iterator[str]:
    """Check that `result` records its entrant's declarations and has a label that matches."""
    record = result.entrant
    label_keys = _parse_label_keys(record)
    if label_keys is None:
        yield (
            f"The row is labelled {record.label!r}, "
            f"but the result records {record.name!r} with other parameters or under another name."
        )
        return
    task = _get_registered_task(result, registry)
    yield from _check_condition_params(result, task, label_keys)
    installed = registry.entrants.get(record.name)
    if installed is None:
        raise CheckUnavailableError(f"The entrant {record.name} is not installed.")
    yield from _check_declarations(result, pin_recorded_environment(installed, record))

    listed_params = None if task is None else _get_listed_params(task, record.name, registry)
    expected = json.loads(
        json.dumps({**installed.params, **(listed_params or {})}, default=convert_to_json_data)
    )
    actual = json.loads(
        json.dumps({**installed.params, **record.params}, default=convert_to_json_data)
    )
    expected, actual = redact_value(expected), redact_value(actual)
    omissions = [
        f"The label {record.label!r} omits {key}={format_parameter(actual[key])}, "
        f"which differs from the default {format_parameter(value)}."
        for key, value in expected.items()
        if key not in label_keys and actual[key] != value
    ]
    if omissions and listed_params is None:
        raise CheckUnavailableError(f"{omissions[0]} The task file may list that value.")
    if omissions and _is_earlier_version(record.version, str(installed.version)):
        raise CheckUnavailableError(
            f"{omissions[0]} Version {record.version} may have had that default."
        )
    yield from omissions


def pin_recorded_environment(entrant: Entrant, record: EntrantRecord) -> Entrant:
    """Return `entrant` with its environment constrained to the validated versions of `record`."""
    if record.environment is None:
        return entrant
    validate_resolution(pins := Resolution(**record.environment.model_dump()))
    return pin_environment(entrant, pins)


def _parse_label_keys(record: EntrantRecord) -> set[str] | None:
    """Return the parameter names in `record.label`, or None if it contradicts the record."""
    if record.label == record.name:
        return set()
    if not record.label.startswith(f"{record.name}:"):
        return None
    pairs = re.sub(r"~[0-9a-f]{6}$", "", record.label.removeprefix(f"{record.name}:"))
    keys, remainder = set(), f"{pairs},"
    for key, value in sorted(record.params.items()):
        if remainder.startswith(pair := f"{key}={format_parameter(value)},"):
            keys.add(key)
            remainder = remainder.removeprefix(pair)
    return None if remainder else keys


def _check_declarations(result: Result, installed: Entrant) -> Iterator[str]:
    """Check `oracle`, `trained_on` and `version`. The editable version exempts nothing."""
    record = result.entrant
    if installed.oracle and not record.oracle:
        yield f"{record.name} is an oracle, and the result does not say so."
    undeclared = {result.task.name, result.task.dataset.name} - set(record.trained_on)
    for name in sorted(undeclared.intersection(installed.trained_on)):
        yield f"{record.name} was developed on {name}, and the result's trained_on omits it."
    if record.version == str(installed.version):
        if record.oracle and not installed.oracle:
            yield f"The result is marked as an oracle's, but {record.name} is not an oracle."
        if record.environment and installed.environment:
            expected = get_entrant_libraries(installed, record.environment.packages)
            if record.libraries != expected:
                yield f"entrant.libraries is {record.libraries}, not {expected} as installed."
    elif installed.environment and not record.environment:
        return  # the code hash would need a build, and cannot equal that of such a result
    elif record.code_hash == compute_code_hash(installed):
        yield (
            f"entrant.version is {record.version}, "
            f"but its code hash is that of {installed.version}."
        )


def _check_condition_params(
    result: Result, task: Task | None, label_keys: set[str]
) -> Iterator[str]:
    """Check that the recorded parameters by condition agree with the label and with `task`.

    A result without any passes, because it may precede the task's.
    """
    record = result.entrant
    if not record.condition_params:
        return
    listed = None if task is None else get_condition_params(task, record.name, label_keys)
    for name, params in record.condition_params.items():
        if keys := sorted(label_keys & params.keys()):
            yield f"The label {record.label!r} sets {keys[0]}, but condition {name} replaces it."
        elif listed is not None and params != (expected := redact_value(listed.get(name, {}))):
            yield (
                f"entrant.condition_params.{name} is {format_parameter(params)}, "
                f"but the task lists {format_parameter(expected)}."
            )


def _get_registered_task(result: Result, registry: Registry) -> Task | None:
    """Return the task whose list of entrants `result` ran with; None if that list is unknown."""
    name, command = result.task.name, result.provenance.command
    overrides_list = any(argument.startswith("entrants=") for argument in command)
    is_registered_variant = command[2:3] == [name] and not overrides_list
    if name not in registry.tasks or not (result.task.standard or is_registered_variant):
        return None
    return select_task(name, registry).task


def _get_listed_params(task: Task, name: str, registry: Registry) -> dict[str, Any]:
    """Return the parameters of the first declaration of the entrant `name`."""
    for declaration in task.entrants:
        if not isinstance(declaration, str):
            if declaration.name == name:
                return declaration.params
        elif declaration.partition(":")[0].strip() == name:
            return parse_entrant(declaration, registry)[1]
    return {}


def _is_earlier_version(recorded: str, installed: str) -> bool:
    """Compare dotted versions. A plain 0 precedes no release, because versions default to 1."""
    try:
        recorded_parts, installed_parts = (
            [int(part) for part in text.split(".")] for text in (recorded, installed)
        )
    except ValueError:
        return recorded != installed and not installed.isdecimal()
    return recorded_parts < installed_parts and (recorded_parts >= [1] or "." in installed)
