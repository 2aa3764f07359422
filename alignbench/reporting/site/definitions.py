"""Definitions of the columns and conditions of a task, from the plugins' own declarations."""

import ast
import inspect
import textwrap
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from alignbench.core.result_schema import TaskRecord, format_condition, get_condition_name
from alignbench.core.task_schema import EffectStep
from alignbench.plugin_api.entrant_config import format_parameter
from alignbench.plugin_api.registry import Registry
from alignbench.reporting.metric_format import MetricFormat
from alignbench.reporting.ranking import TaskLeaderboard

ORIGIN_DESCRIPTIONS = {
    "recorded": "Audio recordings of musicians.",
    "rendered": "Musicians' timing and dynamics, played by a synthesiser: exact ground truth.",
    "times": "Annotated event times of musicians' performances.",
    "generated": "Music and performances that a program generated, for quick offline runs.",
}
"""In the order of the front page."""

_ROLE_LABELS = {"all": "", "first": "First recording: ", "others": "Other recordings: "}


class Column(NamedTuple):
    heading: str
    description: str = ""
    is_higher_better: bool = False
    """Whether the first click on the heading sorts in descending order."""


def get_origin_index(table: TaskLeaderboard) -> int:
    """Return the position of the task's data origin in `ORIGIN_DESCRIPTIONS`."""
    return list(ORIGIN_DESCRIPTIONS).index(table.task.dataset.origin)


def describe_columns(table: TaskLeaderboard) -> dict[str, Column]:
    """Return, by heading, the columns of the task's metric fields and those of every ranking."""
    is_higher_better = table.task.better == "higher"
    columns = [
        Column("Rank"),
        Column("Entrant"),
        Column(
            "95% interval",
            "The confidence interval of the ranking figure, from resampling recordings.",
            is_higher_better,
        ),
        Column("Failed", "The number of cases without a valid answer. They count as misses."),
        Column("Time (s)", "The mean wall time per case, on the machine that ran the entrant."),
        Column("Peak (MiB)", "The most memory that a case added."),
    ]
    for name in dict.fromkeys([table.task.rank_by, *table.field_names]):
        field_format = table.formats[name]
        direction = field_format.field.direction
        if name == table.task.rank_by:
            direction = table.task.better
        description = describe_field(field_format, direction)
        columns.append(Column(field_format.heading, description, direction == "higher"))
    return {column.heading: column for column in columns}


def describe_field(field_format: MetricFormat, direction: str | None) -> str:
    """Return the declared description of a field, followed by which `direction` is better."""
    suffix = f" {direction.capitalize()} is better." if direction else ""
    return (field_format.field.description + suffix).strip()


def describe_kind(table: TaskLeaderboard) -> str:
    """Return the summary of the task's kind, or an empty string if it is not installed."""
    kind = table.registry.kinds.get(table.task.kind)
    return kind.summary if kind else ""


def get_condition_effects(task: TaskRecord) -> dict[str, dict[str, list[EffectStep]]]:
    """Return the effect steps by condition and role; nothing if the kind redefines `conditions`."""
    conditions = task.definition.get("conditions")
    if not isinstance(conditions, dict):
        return {}
    return {
        name: roles
        for name, roles in conditions.items()
        if isinstance(roles, dict) and roles.keys() <= _ROLE_LABELS.keys()
    }


def describe_conditions(table: TaskLeaderboard) -> dict[str, str]:
    """Return a description of each named condition, and of each key of the numeric conditions."""
    descriptions = {}
    for name, steps_by_role in get_condition_effects(table.task).items():
        sentences = [
            label + "; ".join(_describe_effect(step, table.registry) for step in steps)
            for role, label in _ROLE_LABELS.items()
            if (steps := steps_by_role.get(role))
        ] or ["No effect is applied"]
        sentences += [
            f"{key.capitalize()}: {_format_values(value[name])}"
            for key, value in table.task.definition.items()
            if key != "conditions" and isinstance(value, dict) and isinstance(value.get(name), dict)
        ]
        descriptions[name] = ". ".join(sentences) + "."
    conditions = [summary.condition for summary in table.results[-1].conditions]
    for key in dict.fromkeys(key for item in conditions for key in item if key != "condition"):
        if docstring := _find_setting_docstring(table, key):
            descriptions[key] = docstring
    return descriptions


def describe_condition_columns(
    table: TaskLeaderboard, headings: list[str], columns: Mapping[str, Column]
) -> list[Column]:
    """Return a column per heading of the condition grid, which may name a field after a colon."""
    descriptions = describe_conditions(table)
    description_by_heading = {
        format_condition(ranking.condition): " ".join(
            descriptions[key]
            for key in (get_condition_name(ranking.condition), *ranking.condition)
            if key in descriptions
        )
        for ranking in table.by_condition
    }
    described_columns = [columns["Entrant"]]
    for heading in headings[1:]:
        condition, _, field_heading = heading.partition(": ")
        field_column = columns.get(field_heading) or columns[table.rank_format.heading]
        description = description_by_heading.get(condition, "")
        described_columns.append(Column(heading, description, field_column.is_higher_better))
    return described_columns


def _describe_effect(step: EffectStep, registry: Registry) -> str:
    effect = registry.effects.get(step["effect"])
    summary = (effect.summary.rstrip(".") if effect else "") or step["effect"]
    values = _format_values({key: value for key, value in step.items() if key != "effect"})
    return f"{summary} ({values})" if values else summary


def _format_values(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={format_parameter(value)}" for key, value in values.items())


def _find_setting_docstring(table: TaskLeaderboard, condition_key: str) -> str:
    """Return the docstring of the kind's first setting that mentions `condition_key`."""
    kind = table.registry.kinds.get(table.task.kind)
    if kind is None:
        return ""
    try:
        source = textwrap.dedent(inspect.getsource(kind.load().Settings))
    except OSError, TypeError:  # A kind that a notebook defines has no source file.
        return ""
    for statements in pairwise(ast.iter_child_nodes(ast.parse(source).body[0])):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(docstring))):
                if condition_key.removesuffix("s") in f"{name} {docstring}":
                    return docstring
    return ""
