"""Storage of predictions in the cache and, optionally, in an archive next to the result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from alignbench.cases import Case, CaseInput, Prediction
from alignbench.core.atomic_write import replace_atomically
from alignbench.core.errors import InputError
from alignbench.core.hashing import digest
from alignbench.core.result_schema import EntrantRecord, get_condition_name
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.disk_cache import CacheEntry
from alignbench.results.result import Result
from alignbench.runner.execution.messages import Outcome
from alignbench.runner.plan import Plan


class PredictionStore:
    """Cached predictions of one entrant configuration and task kind. Failures are not stored.

    A prediction is shared with later runs only if the entrant, and every feature and entrant that
    it called, is cacheable. Any other prediction is private to the run id that it was stored with.
    """

    def __init__(
        self,
        plan: Plan,
        entrant: EntrantRecord,
        cache: ComputationCache,
        run_id: str,
        *,
        cacheable: bool = False,
        thread_count: int = 1,
    ) -> None:
        assert cache.cache is not None
        self._computation_cache, self._disk_cache, self._is_oracle = (
            cache,
            cache.cache,
            entrant.oracle,
        )
        self.run_id, self._is_cacheable = run_id, cacheable
        inputs = entrant.name, entrant.code_hash, entrant.params, entrant.file_hashes
        self.key = digest(plan.kind_hash, cache.runtime_hash, inputs, thread_count)
        self._condition_keys = {
            name: digest(self.key, params) for name, params in entrant.condition_params.items()
        }
        self._run_key = digest(self.key, plan.record.fingerprint, *self._condition_keys.items())

    def get_config_key(self, condition_name: str) -> str:
        """Return the hash of the entrant and of its parameters in the condition."""
        return self._condition_keys.get(condition_name, self.key)

    def compute_key(self, case: Case) -> str:
        """Return the cache key of `case`. It covers the ground truth only for an oracle."""
        case_input: CaseInput = case.input
        audio = [self._computation_cache.compute_audio_key(source) for source in case_input.audio]
        truth = case.truth if self._is_oracle else None
        source_keys = [source.key for source in case_input.score_sources] + audio
        config_key = self.get_config_key(get_condition_name(case.condition))
        return digest(config_key, source_keys, dict(case_input.data), case_input.seed, truth)

    def read(self, key: str, run_id: str) -> Outcome | None:
        """Return the outcome under `key` if it is shared and current, or private to `run_id`."""
        cache_entry = self._disk_cache.read_entry("predictions", key)
        if cache_entry is None:
            return None
        owner_run_id = cache_entry.metadata.pop("run_id")
        is_shared = owner_run_id is None and self._is_cacheable
        if owner_run_id == run_id or (
            is_shared and self._computation_cache.is_current(cache_entry.metadata["code"])
        ):
            return Outcome("ok", dict(cache_entry.arrays), **cache_entry.metadata)
        return None

    def is_private(self, key: str, run_id: str) -> bool:
        cache_entry = self._disk_cache.read_entry("predictions", key)
        return cache_entry is not None and cache_entry.metadata["run_id"] == run_id

    def write(self, key: str, outcome: Outcome) -> bool:
        """Store a successful outcome. Return false if the cache cannot be written."""
        if outcome.prediction is None:
            return True
        metadata = {
            field: getattr(outcome, field)
            for field in ("seconds", "peak_mib", "resident_mib", "code")
        }
        metadata["run_id"] = None if self._is_cacheable and outcome.cacheable else self.run_id
        return self._disk_cache.write_entry(
            "predictions", key, CacheEntry(outcome.prediction, metadata)
        )

    def read_active_run(self) -> str | None:
        """Return the id of a run of this configuration on this task that has not finished."""
        cache_entry = self._disk_cache.read_entry("runs", self._run_key)
        return None if cache_entry is None else cache_entry.metadata["run_id"]

    def mark_run_active(self) -> None:
        self._disk_cache.write_entry("runs", self._run_key, CacheEntry({}, {"run_id": self.run_id}))

    def mark_run_finished(self) -> None:
        self._disk_cache.write_entry("runs", self._run_key, CacheEntry({}, {"run_id": None}))

    def has_run(self) -> bool:
        """Return whether a run of this configuration on this task has used the cache."""
        return self._disk_cache.get_path("runs", self._run_key).is_file()


def load_predictions(
    result: Result, plan: Plan, directory: Path | None = None, cache: ComputationCache | None = None
) -> dict[str, Prediction]:
    """Return predictions by case id from the archive in `directory`, else from the cache.

    Calls that share `cache` hash each source file once.
    """
    successful_ids = {case.id for case in result.cases if case.status == "ok"}
    if directory is not None and get_archive_path(result, directory).exists():
        return _read_archive(get_archive_path(result, directory))
    run_id = result.provenance.run_id
    cache = cache or ComputationCache.create_persistent(plan.registry)
    store = PredictionStore(
        plan, result.entrant, cache, run_id, cacheable=True, thread_count=result.provenance.threads
    )
    if not store.has_run():  # a case's key may need costly data, such as detected onsets
        return {}
    outcomes = (
        (case.id, store.read(store.compute_key(case), run_id))
        for case in plan.cases
        if case.id in successful_ids
    )
    return {
        name: outcome.prediction for name, outcome in outcomes if outcome and outcome.prediction
    }


def write_prediction_archive(
    result: Result, predictions: Mapping[str, Prediction], directory: Path
) -> None:
    """Write an archive of `CASE ID/ARRAY` members next to the result file."""
    path = get_archive_path(result, directory)
    arrays: dict[str, Any] = {
        f"{case}/{name}": array
        for case, prediction in sorted(predictions.items())
        for name, array in prediction.items()
    }
    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def get_archive_path(result: Result, directory: Path) -> Path:
    return result.get_path(directory).with_suffix(".npz")


def _read_archive(path: Path) -> dict[str, Prediction]:
    predictions: dict[str, Prediction] = {}
    try:
        with path.open("rb") as file, np.load(file) as archive:
            for member, array in archive.items():
                case_id, _, name = member.rpartition("/")
                if not isinstance(array, np.ndarray):
                    raise ValueError(f"member {member!r} is not an array")
                predictions.setdefault(case_id, {})[name] = array
    except Exception as error:  # zipfile, zlib and NumPy's header parser share no error type
        raise InputError(f"{path}: the predictions cannot be read: {error}.") from None
    return predictions
