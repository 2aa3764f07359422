"""Access to the datasets and predictions of results, where they exist on this machine."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from alignbench.cases import Prediction
from alignbench.core.errors import AlignbenchError
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.registry import Registry
from alignbench.results.result import Result
from alignbench.runner.entrant_selection import Commands, parse_command
from alignbench.runner.plan import Plan, rebuild_plan
from alignbench.runner.prediction_store import get_archive_path, load_predictions


class Predictions(NamedTuple):
    by_case: dict[str, Prediction]
    is_saved: bool
    """True if read from the result's archive, False if from the local cache."""


class VerificationContext:
    """Loads plans and predictions. Consecutive results of one task reuse its plan."""

    def __init__(
        self, registry: Registry, data: str | Path | None = None, commands: Commands | None = None
    ) -> None:
        self.registry, self.data = registry, data
        self.programs = {name: parse_command(name, item) for name, item in (commands or {}).items()}
        self._cache = ComputationCache.create_persistent(registry)
        self._last_plan: tuple[str, Plan | AlignbenchError] | None = None

    def get_plan(self, result: Result) -> Plan:
        """Return the task's plan on local data; its fingerprint may differ from `result`'s."""
        key = result.task.compute_fingerprint()
        if self._last_plan is None or self._last_plan[0] != key:
            # A standard task reads its data from the default directory, unless `data` names a copy.
            is_dataset_named = str(self.data).partition("=")[0] == result.task.dataset.name
            data = self.data if is_dataset_named or not result.task.standard else None
            try:
                self._last_plan = key, rebuild_plan(result, self.registry, data)
            except AlignbenchError as error:
                self._last_plan = key, error
        if isinstance(self._last_plan[1], AlignbenchError):
            raise self._last_plan[1]
        return self._last_plan[1]

    def get_predictions(self, result: Result, locations: Iterable[Path]) -> Predictions:
        """Return predictions saved near `locations` (files or directories), else cached ones."""
        candidates = (
            directory for path in locations for directory in (path, *path.resolve().parents[:2])
        )
        archive_directory = next(
            (
                directory
                for directory in candidates
                if get_archive_path(result, directory).is_file()
            ),
            None,
        )
        return Predictions(
            load_predictions(result, self.get_plan(result), archive_directory, self._cache),
            archive_directory is not None,
        )
