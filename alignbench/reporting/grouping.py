"""Grouping comparable results into leaderboards."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from alignbench.plugin_api.registry import Registry
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.results.result import Result


def build_leaderboards(
    results: Iterable[Result], registry: Registry | None = None
) -> list[TaskLeaderboard]:
    """Return one leaderboard per task and fingerprint, in order of first appearance."""
    groups = defaultdict(list)
    for result in results:
        task = result.task
        groups[task.name, task.standard, task.fingerprint, task.compute_fingerprint()].append(
            result
        )
    registry = registry or Registry.installed()
    tables = [TaskLeaderboard(group, registry) for group in groups.values()]
    name_counts = Counter(table.task.name for table in tables if table.task.standard)
    for table in tables:
        task = table.task
        if task.fingerprint != (expected := task.compute_fingerprint()):
            table.title += f" (altered {task.fingerprint[:4]}{expected[:4]})"
        elif not task.standard:
            table.title += f" (variant {task.fingerprint[:8]})"
        elif name_counts[task.name] > 1:
            table.title += f" ({task.fingerprint[:8]})"
    return tables
