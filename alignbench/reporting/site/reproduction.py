"""The commands that reproduce a result on a machine that has only alignbench installed."""

import pkgutil
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from alignbench.core.directories import get_data_directory
from alignbench.core.errors import AlignbenchError
from alignbench.reporting.ranking import TaskLeaderboard
from alignbench.reporting.site.definitions import get_condition_effects
from alignbench.results.result import Result


def list_fetch_commands(table: TaskLeaderboard) -> list[str]:
    """Return a `data fetch` command for the task's dataset and for each that its effects read."""
    name = table.task.dataset.name
    dataset = table.registry.datasets.get(name)
    needs_fetch = name != "folder" and (dataset is None or dataset.needs_folder)
    names = [name] if needs_fetch else []
    return [
        shlex.join(["alignbench", "data", "fetch", item])
        for item in dict.fromkeys([*names, *_generate_effect_datasets(table)])
    ]


def list_run_commands(result: Result) -> list[str]:
    """Return the commands that install the entrant's libraries and repeat its run."""
    entrant = result.entrant
    commands = [result.provenance.command]
    if entrant.libraries and entrant.environment is None:
        pins = (f"{name}=={version}" for name, version in entrant.libraries.items())
        commands.insert(0, ["pip", "install", *pins])
    return [shlex.join(command) for command in commands]


def _generate_effect_datasets(table: TaskLeaderboard) -> Iterator[str]:
    """Yield the datasets that hold the effects' files, or that the error names if one is absent."""
    data_directory = get_data_directory().absolute()
    for steps_by_role in get_condition_effects(table.task).values():
        for step in (step for steps in steps_by_role.values() for step in steps):
            effect = table.registry.effects.get(step["effect"])
            if effect is None or effect.list_files is None:
                continue
            params = {key: step.get(key, default) for key, default in effect.params.items()}
            try:
                paths = [Path(path) for path in pkgutil.resolve_name(effect.list_files)(**params)]
            except AlignbenchError as error:
                yield from re.findall(r"alignbench data fetch ([\w-]+)", str(error))
                continue
            for path in paths:
                yield from (
                    name
                    for name in table.registry.datasets
                    if path.is_relative_to(data_directory / name)
                )
