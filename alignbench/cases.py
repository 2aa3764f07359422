"""Cases, and the protocols of the modules that generate and score them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from alignbench.core.audio_source import AudioSource
from alignbench.core.score_source import ScoreSource
from alignbench.plugin_api.specs import Entrant

# Dataclasses evaluate annotations, so `lazy` imports would load pydantic with this module.
if TYPE_CHECKING:
    from alignbench.core.corpus import Corpus
    from alignbench.core.result_schema import Condition
    from alignbench.core.task_schema import Task
    from alignbench.plugin_api.entrant_config import EntrantConfig
    from alignbench.plugin_api.registry import Registry

type Prediction = dict[str, np.ndarray]
"""An entrant's validated output as named numeric arrays."""

TIMING_PREFIX = "timing_"
"""Marks a prediction's scalar as a measured time, which is reported but never compared.

Reports give its median over cases, or its maximum if the name has the word `max` or `p99`.
"""

type Scores = dict[str, Any]
"""One metric's JSON data for one case, without NaN, sufficient to recompute every summary."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class CaseInput:
    """The part of a case that a worker receives. Its hash is part of the prediction's cache key."""

    audio: Sequence[AudioSource] = ()
    score_sources: Sequence[ScoreSource] = ()
    """The scores and MIDI inputs."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """Arrays and JSON data for the kind's `predict`. For an oracle, `truth` is added."""
    seed: int = 0

    @property
    def items(self) -> list[ScoreSource | AudioSource]:
        """All sources in the order in which the kind's `predict` receives them: scores first."""
        return [*self.score_sources, *self.audio]

    def prepare_for_entrant(self, entrant: Entrant, truth: Any) -> CaseInput:
        """Return the input for `entrant`, which includes `truth` only if it is an oracle."""
        return replace(self, data={**self.data, "truth": truth}) if entrant.oracle else self


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Case:
    """One input for an entrant, with its ground truth."""

    id: str
    """Unique within the task, and the same on every machine."""
    input: CaseInput
    truth: Any
    """The ground truth for the metrics. A worker receives it only for an oracle."""
    ignored: np.ndarray | None = None
    """A mask of the `truth` values that are unknown rather than absent, and so are not scored."""
    occurrences: Sequence[np.ndarray] = ()
    """The segmented ground truth of each recording, as `Performance.get_occurrences` returns it."""
    sources: Sequence[str]
    """The `source_hash` of each performance used, for the task's fingerprint."""
    piece: str = ""
    recordings: Sequence[str] = ()
    condition: Condition = field(default_factory=dict)


def are_predictions_equal(first: Prediction | None, second: Prediction | None) -> bool:
    """Return whether both exist and have identical arrays, timings aside. NaN equals NaN."""
    if first is None or second is None or first.keys() != second.keys():
        return False
    return all(
        np.array_equal(array, second[name], equal_nan=array.dtype.kind == "f")
        for name, array in first.items()
        if not name.startswith(TIMING_PREFIX)
    )


class Scored(NamedTuple):
    """One case's scores, as passed to a metric's `summarise` and `observations`."""

    piece: str
    recordings: Sequence[str]
    scores: Scores


class Observation(NamedTuple):
    """A resampling unit of the bootstrap. A field is the mean over pieces of Σ total / Σ weight."""

    piece: str
    recordings: tuple[str, ...]
    total: float
    weight: float


class Probe(NamedTuple):
    """A small generated input with which `alignbench check` tests an entrant."""

    name: str
    input: CaseInput
    may_refuse: bool = False
    """Whether raising an `AlignbenchError` satisfies the contract, as for silent input."""
    truth: Any = None
    """The ground truth that an oracle receives."""


class KindModule(Protocol):
    """The required members of a task kind's module. See also `OptionalKindMembers`."""

    Settings: type[Task]
    """The task file's schema: a subclass of `Task` with this kind's keys."""

    def cases(self, task: Any, corpus: Corpus, registry: Registry) -> Sequence[Case]:
        """Return the task's cases, deterministically. Raise `InputError` for unsuitable data."""

    def predict(
        self, entry: EntrantConfig, recordings: Sequence[Any], data: Mapping[str, Any]
    ) -> Prediction:
        """Call `entry(...)` in a worker. Raise `InvalidPrediction` if its output is invalid.

        `recordings` has a `ScoreInput` or `Recording` for each of `CaseInput.items`.
        """

    def probes(self) -> Sequence[Probe]:
        """Return the contract's inputs. The first is typical, and is also the warm-up input."""


class MetricModule(Protocol):
    """The required members of a metric's module. See also `OptionalMetricMembers`."""

    def score(self, task: Any, case: Case, prediction: Prediction | None) -> Scores:
        """Score one case. `prediction=None` is a failed case, which counts in the denominator."""

    def summarise(self, cases: Sequence[Scored]) -> dict[str, float]:
        """Return the summary fields, computed from stored scores only; omit undefined fields."""

    def observations(self, cases: Sequence[Scored], field_name: str) -> Iterator[Observation]:
        """Yield the resampling units of `field_name`, the task's `rank_by` field."""


@dataclass(frozen=True)
class _OptionalMembers:
    @classmethod
    def from_module(cls, module: object) -> Self:
        """Return the members that `module` defines, with the defaults for the others."""
        return cls(**{item.name: getattr(module, item.name, item.default) for item in fields(cls)})


@dataclass(frozen=True)
class OptionalKindMembers(_OptionalMembers):
    """The functions that a task kind's module may define, with their defaults."""

    versions: Callable[[Any, Registry], Mapping[str, str]] = lambda task, registry: {}
    """Return the versions of the other plugins that determine the cases, for the fingerprint."""
    review: Callable[[Probe, Prediction], Iterable[str]] = lambda probe, prediction: ()
    """Return error messages about the prediction for the first probe."""
    check_rules: Callable[..., Iterable[tuple[str, str]]] = lambda probe, prediction, run_probe: ()
    """Yield (rule, problem or "") for the kind's own contract rules, given the first probe.

    `run_probe(probe)` returns the prediction for another input, or `None` if the entrant fails.
    """
    run_program: Callable[..., Any] | None = None
    """`run_program(program, *args)` returns a program's output in a Python entrant's format."""
    plot: Callable[[Any, Case, Prediction], None] | None = None
    """`plot(axes, case, prediction)` draws one case on Matplotlib axes."""
    list_timed_events: Callable[[Case, Prediction | None], Iterable[Any]] | None = None
    """Return `alignbench.TimedEvents` per scored recording, for `show --export` and `--view`."""


@dataclass(frozen=True)
class OptionalMetricMembers(_OptionalMembers):
    """The members that a metric's module may define, with their defaults."""

    settle: Callable[[Sequence[Sequence[Scores]]], None] | None = None
    """Replace, in place, each value from `score` that is not JSON data, such as a median's input.

    The argument holds the scores of all cases and then, if there are conditions, of each one.
    """
    confusion: Callable[[Sequence[Scored]], Any] | None = None
    """Return the class names and the confusion matrix, which the site plots instead of cases."""
    OPTIONAL_SCORE_KEYS: Sequence[str] = ()
    """Keys that `score` returns but that earlier results of the same metric version may lack."""
