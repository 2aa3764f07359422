"""Rebuilding cases of a result from its data, with their stored predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alignbench.cases import Case, OptionalKindMembers, Prediction
from alignbench.core.audio_source import AudioSource
from alignbench.core.errors import InputError, format_suggestion
from alignbench.core.path_types import StrPath
from alignbench.core.result_schema import CaseResult
from alignbench.kinds.timed_events import TimedEvents
from alignbench.plugin_api.registry import Registry
from alignbench.results.result import Result
from alignbench.runner.plan import rebuild_plan
from alignbench.runner.prediction_store import load_predictions


@dataclass(frozen=True, eq=False)
class LoadedCase:
    result: Result
    kind: Any
    case: Case
    prediction: Prediction | None
    """`None` if the case failed, or if its prediction is neither cached nor saved."""
    has_failed: bool

    def list_audio(self) -> list[tuple[str, AudioSource]]:
        """Return the case's own recordings by name. Further inputs are shared with other cases."""
        audio = self.case.input.audio
        if not audio:
            raise InputError(f"Case {self.case.id} of {self.result.task.name} has no audio.")
        return list(zip(self.case.recordings or ["audio"] * len(audio), audio, strict=False))

    def list_timed_events(self) -> Sequence[TimedEvents]:
        """Return nothing if the kind's predictions are not times in a recording."""
        if not (list_events := OptionalKindMembers.from_module(self.kind).list_timed_events):
            return ()
        if self.prediction is None and not self.has_failed:
            raise InputError(
                f"The prediction for {self.case.id} is neither cached nor saved. "
                "Run the task again with --save-predictions."
            )
        return list(list_events(self.case, self.prediction))


def select_case(result: Result, case_id: str) -> CaseResult:
    cases = {case.id: case for case in result.cases}
    if case_id not in cases:
        suggestion = format_suggestion(case_id, cases)
        raise InputError(f"{result.task.name} has no case {case_id!r}. {suggestion}")
    return cases[case_id]


def load_cases(
    result: Result,
    case_ids: Iterable[str],
    registry: Registry,
    directory: StrPath,
    data: StrPath | None,
) -> list[LoadedCase]:
    """Return the cases with `case_ids`. Saved predictions are in the results `directory`."""
    selected = [select_case(result, case_id) for case_id in case_ids]
    plan = rebuild_plan(result, registry, data if isinstance(data, str | None) else Path(data))
    if plan.record.fingerprint != result.task.fingerprint:
        raise InputError(f"{result.task.name} was run on different data. Specify it with --data.")
    cases = {case.id: case for case in plan.cases}
    predictions = load_predictions(result, plan, Path(directory))
    return [
        LoadedCase(result, plan.kind, cases[item.id], predictions.get(item.id), item.status != "ok")
        for item in selected
    ]
