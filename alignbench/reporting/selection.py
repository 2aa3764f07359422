"""Selecting a task's table and an entrant's result by name, and renaming entrants."""

from collections import Counter
from collections.abc import Mapping, Sequence

from alignbench.core.errors import InputError, format_suggestion
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.results.result import Result

_MIN_FINGERPRINT_LENGTH = 8


def select_table(tables: Sequence[TaskLeaderboard], task: str) -> TaskLeaderboard:
    """Return the table whose title, else whose task name or fingerprint prefix, is `task`."""
    matches = [table for table in tables if table.title == task] or [
        table
        for table in tables
        if table.task.name == task
        or (len(task) >= _MIN_FINGERPRINT_LENGTH and table.task.fingerprint.startswith(task))
    ]
    if not matches:
        names = {table.task.name for table in tables}
        raise InputError(f"There is no result for task {task!r}. {format_suggestion(task, names)}")
    if len(matches) > 1:
        raise InputError(
            f"task={task!r} matches results that are not comparable: "
            f"{', '.join(table.title for table in matches)}. Give the fingerprint as the task."
        )
    return matches[0]


def find_results(table: TaskLeaderboard, entrant: str) -> list[Result]:
    """Return the result labelled `entrant`, else every configuration of the entrant so named."""
    return [result for result in table.results if result.entrant.label == entrant] or [
        result for result in table.results if result.entrant.name == entrant
    ]


def select_result(table: TaskLeaderboard, entrant: str) -> Result:
    """Return the only result of `find_results`."""
    if len(matches := find_results(table, entrant)) == 1:
        return matches[0]
    labels = [result.entrant.label for result in matches or table.results]
    if matches:
        raise InputError(f"{entrant!r} has several configurations. Give one of {labels}.")
    raise InputError(
        f"{table.title} has no result for {entrant!r}. {format_suggestion(entrant, labels)}"
    )


def rename_entrants(
    tables: Sequence[TaskLeaderboard], names: Mapping[str, str]
) -> list[TaskLeaderboard]:
    """Return copies of `tables` in which each label in `names` is replaced by its value."""
    labels = {result.entrant.label for table in tables for result in table.results}
    for label, name in names.items():
        if label not in labels:
            raise InputError(f"No row has the label {label!r}. {format_suggestion(label, labels)}")
        if not name.strip():
            raise InputError(f"The new name of {label!r} is empty.")

    def rename_result(result: Result) -> Result:
        label = names.get(result.entrant.label, result.entrant.label)
        entrant = result.entrant.model_copy(update={"label": label})
        return result.model_copy(update={"entrant": entrant})

    renamed_tables = []
    for table in tables:
        results = list(map(rename_result, table.results))
        [(name, count)] = Counter(result.entrant.label for result in results).most_common(1)
        if count > 1:
            raise InputError(f"{count} rows of {table.title} would have the name {name!r}.")
        renamed = TaskLeaderboard(results, table.registry)
        renamed.title = table.title
        renamed.repeated_labels = [names.get(label, label) for label in table.repeated_labels]
        renamed_tables.append(renamed)
    return renamed_tables
