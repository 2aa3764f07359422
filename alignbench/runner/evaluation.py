"""Evaluation of one entrant configuration on one task: its jobs, outcomes and result."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

lazy import cloudpickle

from alignbench.cases import TIMING_PREFIX, Case, Prediction
from alignbench.core.redaction import redact_text
from alignbench.core.result_schema import CaseResult, get_condition_name
from alignbench.plugin_api.computation_cache import ComputationCache
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench.plugin_api.environments.target import get_resolution
from alignbench.plugin_api.external_program import is_one_shot_program
from alignbench.plugin_api.registry import Registry
from alignbench.plugin_api.source_files import get_module_name
from alignbench.plugin_api.source_hash import (
    compute_source_hash,
    drop_stale_bytecode,
    resolve_data_files,
)
from alignbench.results.result import Result
from alignbench.runner.execution.messages import EntrantReference, Job, Outcome, WorkerConfig
from alignbench.runner.path_store import store_paths
from alignbench.runner.plan import Plan, get_plugin_parameters
from alignbench.runner.prediction_store import PredictionStore
from alignbench.runner.provenance import build_entrant_record, build_provenance
from alignbench.runner.scoring import finalize_scores, score_case, summarise_cases

_MAX_MESSAGE_LENGTH, _MAX_LOG_LENGTH = 500, 4000
_MAX_UNREDACTED_LENGTH = 100_000  # the final truncation follows redaction, which needs whole paths


@dataclass(frozen=True)
class RunOptions:
    """Options common to all evaluations of a run. A limit of `None` selects the default."""

    run_id: str
    timeout_seconds: float | None
    memory_mib: float | None
    use_cache: bool = True
    """If false, the shared cache is neither read nor written."""
    recompute: bool = False
    """If true, only audio is cached: features and predictions are recomputed and not stored."""
    thread_count: int = 1


def build_worker_config(
    config: EntrantConfig,
    kind: str,
    registry: Registry,
    run_id: str,
    key: str,
    *,
    use_cache: bool = True,
    thread_count: int = 1,
) -> tuple[WorkerConfig, EntrantReference]:
    """Return the worker configuration and the reference by which a worker loads `config`.

    A registered entrant is referenced by name; any other is pickled.
    """
    entrant: Any = config.entrant.name
    if registry.entrants.get(entrant) is not config.entrant:
        entrant = cloudpickle.dumps(config.entrant)
    drop_stale_bytecode(config.entrant.target)
    package = get_module_name(config.entrant.target).partition(".")[0]
    if package == "alignbench":  # a proxy, whose process would count towards others' memory limits
        package = f"alignbench:{config.entrant.name}"
    worker_config = WorkerConfig(
        run_id,
        package,
        tuple(map(str, registry.plugin_files)),
        tuple(sys.path),
        use_cache,
        thread_count,
    )
    return worker_config, EntrantReference(
        kind,
        entrant,
        dict(config.params),
        compute_source_hash(config.entrant),
        key,
        get_resolution(config.entrant),
        tuple(map(str, resolve_data_files(config.entrant))),
    )


class Evaluation:
    """The state of one entrant configuration on one task during a run."""

    def __init__(
        self,
        plan: Plan,
        config: EntrantConfig,
        command: Sequence[str],
        options: RunOptions,
        cache: ComputationCache,
    ) -> None:
        self.plan, self.config, self._command, self._options = plan, config, command, options
        self.record = build_entrant_record(config, plan.registry)
        self.store = PredictionStore(
            plan,
            self.record,
            cache,
            options.run_id,
            cacheable=config.entrant.cacheable,
            thread_count=options.thread_count,
        )
        self._descriptions_by_condition = {
            name: build_worker_config(
                config.select_condition(name),
                plan.task.kind,
                plan.registry,
                options.run_id,
                self.store.get_config_key(name),
                use_cache=options.use_cache,
                thread_count=options.thread_count,
            )
            for name in ("", *config.condition_params)
        }
        self._timeout_seconds = options.timeout_seconds or plan.task.timeout_seconds
        self._case_results: dict[str, CaseResult] = {}
        self.predictions: dict[str, Prediction] | None = None
        """Predictions by case id, collected only if the caller assigns a dictionary."""

    def store_paths(self) -> None:
        """Cache the unredacted path parameters for `verify` and `show` on this machine."""
        definition = self.plan.task.model_dump(mode="json", exclude_defaults=True)
        store_paths(get_plugin_parameters(definition), self.plan.record.fingerprint)
        store_paths(self.config.resolved_params, self.record.file_hashes)

    def build_job(self, case: Case) -> Job:
        case_input = case.input.prepare_for_entrant(self.config.entrant, case.truth)
        descriptions = self._descriptions_by_condition
        return Job(
            *descriptions.get(get_condition_name(case.condition), descriptions[""]),
            case_input,
            self._timeout_seconds,
            self._options.memory_mib,
            warm_up=not is_one_shot_program(self.config.entrant),
            recompute=self._options.recompute,
        )

    def read_cached_outcome(self, key: str) -> Outcome | None:
        """Return the cached outcome under `key` if it is current and within this run's limits."""
        outcome = self.store.read(key, self.store.run_id)
        if outcome is None or outcome.seconds > self._timeout_seconds:
            return None
        return None if outcome.resident_mib > (self._options.memory_mib or math.inf) else outcome

    def add_outcome(self, case: Case, outcome: Outcome) -> None:
        """Score `outcome` and record it for `case`, with its message and log redacted."""
        if self.predictions is not None and outcome.prediction is not None:
            self.predictions[case.id] = outcome.prediction
        self._case_results[case.id] = CaseResult(
            id=case.id,
            piece=case.piece,
            recordings=list(case.recordings),
            condition=case.condition,
            status=outcome.status,
            seconds=round(outcome.seconds, 5),
            peak_mib=round(outcome.peak_mib, 1),
            message=redact_text(outcome.message[:_MAX_UNREDACTED_LENGTH])[:_MAX_MESSAGE_LENGTH],
            log=redact_text(outcome.log[-_MAX_UNREDACTED_LENGTH:])[-_MAX_LOG_LENGTH:],
            scores=score_case(self.plan, case, outcome.prediction),
            timings={
                name.removeprefix(TIMING_PREFIX): round(float(value), 5)
                for name, value in (outcome.prediction or {}).items()
                if name.startswith(TIMING_PREFIX)
            },
        )

    @property
    def is_complete(self) -> bool:
        return len(self._case_results) == len(self.plan.cases)

    def build_result(self) -> Result:
        """Return the result with finalized scores. Requires `is_complete`."""
        cases = [self._case_results[case.id] for case in self.plan.cases]
        finalize_scores(self.plan, [case.scores for case in cases])
        metrics, conditions = summarise_cases(cases, self.plan.metrics)
        return Result(
            format_version=1,
            task=self.plan.record,
            entrant=self.record,
            provenance=build_provenance(
                self._command, self.config, self.store.run_id, self._options.thread_count
            ),
            status=dict(Counter(case.status for case in cases)),
            metrics=metrics,
            conditions=conditions,
            cases=cases,
        )
