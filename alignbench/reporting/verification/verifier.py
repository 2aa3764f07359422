"""`alignbench.verify`: run every applicable check on each result."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from alignbench.core.errors import AlignbenchError, InputError
from alignbench.data.loader import resolve_dataset, resolve_dataset_directory
from alignbench.plugin_api.registry import Registry
from alignbench.reporting.result_files import Sources, expand_sources, normalize_sources
from alignbench.reporting.verification import consistency, declarations, rescoring
from alignbench.reporting.verification.consistency import CheckUnavailableError
from alignbench.reporting.verification.context import VerificationContext
from alignbench.results.result import Result, read_result
from alignbench.runner.entrant_selection import Commands

_CHECKS_WITHOUT_DATA = {
    "fingerprint": consistency.check_fingerprint,
    "task": consistency.check_installed_task,
    "entrant": declarations.check_entrant,
    "completeness": consistency.check_completeness,
    "summaries": consistency.check_summaries,
}


@dataclass
class Verdict:
    """The outcome of each check for one result."""

    name: str
    passed: list[str] = field(default_factory=list)
    problems: dict[str, list[str]] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    """The checks that this machine cannot make, each with the reason."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def run_check(self, name: str, problems: Iterable[str]) -> bool:
        """Consume `problems`, record the outcome under `name`, and return whether it passed."""
        messages: list[str] = []
        try:
            messages.extend(problems)
        except CheckUnavailableError as reason:
            self.unchecked[name] = str(reason)
        except AlignbenchError as error:
            messages.append(str(error))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            messages.append(f"The file's content cannot be used: {error!r}.")
        if messages:
            self.problems[name] = list(dict.fromkeys(messages))
        elif name not in self.unchecked:
            self.passed.append(name)
        return name in self.passed

    def require_checks(self, names: Iterable[str]) -> None:
        """Turn each of `names` that could not be checked into a problem."""
        for name in names:
            if name in self.unchecked:
                reason = self.unchecked.pop(name) or "The dataset is required."
                self.problems[name] = [f"This check was requested and cannot be made. {reason}"]


@dataclass(frozen=True)
class Verification:
    """The verdicts of all results. Truthy if no result has a problem."""

    verdicts: list[Verdict]

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)

    @property
    def problems(self) -> list[str]:
        return [
            f"{verdict.name}: {problem}"
            for verdict in self.verdicts
            for problems in verdict.problems.values()
            for problem in problems
        ]

    def __bool__(self) -> bool:
        return self.ok


def verify(
    results: Sources = "results",
    *,
    data: str | Path | None = None,
    require_data: bool = False,
    rerun: int = 0,
    plugins: Iterable[str | os.PathLike[str]] = (),
    commands: Commands | None = None,
    jobs: int | None = None,
    report: Callable[[Verdict], None] | None = None,
) -> Verification:
    """Check results against themselves, the installed tasks and the available data.

    Args:
        results: What `alignbench.run` returned, result files, or directories of them.
        data: As for `run`, where results were made on other data.
        require_data: Fail a result whose task or data is missing. `data` and `rerun` imply it.
        rerun: How many cases of each result to run again. A result that cannot be run fails.
        plugins: Files that register the results' entrants, metrics or kinds.
        commands: As for `run`: the programs that `rerun` runs for the results with those names.
        jobs: The number of workers for `rerun`.
        report: Called with each verdict as it is reached.
    """
    if rerun < 0:
        raise InputError(f"rerun={rerun} must be a non-negative number of cases.")
    context = VerificationContext(Registry.from_plugin_files(map(Path, plugins)), data, commands)
    if data is not None:
        resolve_dataset_directory(
            *resolve_dataset(data, context.registry)
        )  # raises even if no result uses `data`
    required_checks = ("task", "data", "rerun") if require_data or data is not None or rerun else ()
    verdicts = []
    for source in expand_sources(normalize_sources(results)):
        verdicts.append(_verify_result(source, context, rerun, jobs))
        verdicts[-1].require_checks(required_checks)
        if report:
            report(verdicts[-1])
    return Verification(verdicts)


def _verify_result(
    source: Result | Path, context: VerificationContext, rerun: int, jobs: int | None
) -> Verdict:
    """Check `source`. The checks that need data run only if all other checks pass."""
    if isinstance(source, Result):
        result, name, locations = source, f"{source.task.name}/{source.entrant.label}", []
    else:
        name, locations = str(source), [source]
        try:
            result = read_result(source)
        except InputError as error:
            return Verdict(name, problems={"schema": [str(error).removeprefix(f"{name}: ")]})
    verdict = Verdict(name, passed=["schema"])
    for check_name, check_result in _CHECKS_WITHOUT_DATA.items():
        verdict.run_check(check_name, check_result(result, context.registry))
    if verdict.ok and verdict.run_check("data", rescoring.check_data(result, context)):
        verdict.run_check("predictions", rescoring.check_predictions(result, context, locations))
        if rerun:
            verdict.run_check("rerun", rescoring.check_rerun(result, context, rerun, jobs))
    elif verdict.ok:
        verdict.unchecked |= dict.fromkeys(
            ["predictions", "rerun"] if rerun else ["predictions"], ""
        )
    return verdict
