"""Specs: the descriptions that plugins register, which reference code without importing it."""

import inspect
import json
import math
import os
import pkgutil
import sys
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from alignbench.core.errors import InputError, format_suggestion
lazy from alignbench.core.numba_cache_lock import install_numba_cache_lock

if TYPE_CHECKING:  # importing it would load NumPy on every command
    from alignbench.core.corpus import DataField

# Arguments that the harness supplies to entrants of any kind, which users therefore cannot set.
SUPPLIED_ARGUMENTS = frozenset({"seed", "anchors", "truth"})

type InputType = Literal["audio", "score"]

_CONSTRAINT_KEYS = ("ge", "gt", "le", "lt", "integer", "nullable")

DECLARED_ENTRANTS_ATTRIBUTE = "__alignbench_entrants__"
"""The module attribute that lists decorated entrants, since two functions may have one name."""
PLUGIN_FILE_ATTRIBUTE = "__alignbench_plugin_file__"
"""The module attribute that marks a module as loaded from a plugin file."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Named plugin code. `target` is the object, or a lazy `"module:object"` reference."""

    name: str
    target: Any
    version: str = "1"
    summary: str = ""
    citation: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    """Every keyword that users may set, with its default as plain JSON data."""
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The allowed values, by parameter name."""
    constraints: Mapping[str, Mapping[str, float | bool]] = field(default_factory=dict)
    """The allowed range of numeric parameters, such as `{"iterations": {"ge": 1}}`.

    The keys are the bounds `ge`, `gt`, `le` and `lt`, and the flags `integer` and `nullable`. A
    constrained value must be finite, and may be `None` only if `nullable` or its default is `None`.
    """
    requires: tuple[str, ...] = ()
    """The required libraries, as top-level module names or distribution names."""
    data_files: tuple[str | os.PathLike[str], ...] = ()
    """Files and directories that the target reads, absolute or relative to its source file."""
    environment_variables: tuple[str, ...] = ()
    """The names of the environment variables that the target's output depends on."""
    cacheable: bool = False
    """Whether the source, the parameters and the three fields above are the target's only inputs,
    so that later runs may reuse its output. Otherwise every run recomputes the output.
    """

    def __post_init__(self) -> None:
        for key in "requires", "data_files", "environment_variables", "trained_on":
            if isinstance(getattr(self, key, None), str | os.PathLike):
                object.__setattr__(self, key, (getattr(self, key),))
        for name, constraint in self.constraints.items():
            for keys, valid_keys in ([name], self.params), (constraint, _CONSTRAINT_KEYS):
                if unknown := [key for key in keys if key not in valid_keys]:
                    hint = format_suggestion(unknown[0], valid_keys)
                    raise InputError(f"{self.name}: unknown constraints key {unknown[0]!r}. {hint}")

    def load(self) -> Any:
        """Import and return the target."""
        target = pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target
        if "numba" in sys.modules:
            install_numba_cache_lock()
        return target


@dataclass(frozen=True, kw_only=True)
class Environment:
    """A Python environment for an entrant, with the meaning of a PEP 723 header's two keys."""

    requires_python: str = ""
    dependencies: tuple[str, ...] = ()
    uv_settings: Mapping[str, Any] = field(default_factory=dict)
    """The header's `[tool.uv]` table, such as `override-dependencies`."""


@dataclass(frozen=True, kw_only=True)
class Entrant(Spec):
    """An algorithm. `kind` determines the signature of its target.

    - `pairwise`, `multiple`: `f(recordings, **params)` returns `(n, K)` seconds or an `Alignment`.
    - `onsets`: `f(recording, **params)` returns seconds.
    - `identification`: `f(**params)` returns a scikit-learn classifier.

    A target with a `seed` argument also receives the case's seed.
    """

    kind: str
    trained_on: tuple[str, ...] = ()
    """The development data. A task or dataset name here marks the entrant's row in that table."""
    development_overlap: Mapping[str, str] = field(default_factory=dict)
    """What the development or training data share with tasks, as phrases for the table's note.

    A key is a task or dataset name, `effect:NAME`, or `origin:rendered` for the built-in renderer.
    """
    is_reimplementation: bool = False
    """Whether someone other than the method's authors wrote it from its description."""
    oracle: bool = False
    """Whether the target receives `truth=`. An oracle is listed but never ranked."""
    takes_anchors: bool = False
    """Whether the target accepts `anchors=`: corresponding seconds, `(m, K)`, NaN where unknown."""
    per_recording_findings: tuple[str, ...] = ()
    """The findings, besides tuning and key, that list one value per recording."""
    environment: Environment | None = None
    """The environment that the target runs in; `None` is that of alignbench itself."""

    def __post_init__(self) -> None:
        if ":" in self.name or self.name != self.name.strip() or not self.name:
            raise InputError(
                f"Invalid entrant name={self.name!r}: a name must be non-empty, "
                "with no colon and no leading or trailing whitespace."
            )
        super().__post_init__()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)


@dataclass(frozen=True, kw_only=True)
class Feature(Spec):
    """A feature extractor: `f(recording, **params)` returns `Frames`."""

    accepts: tuple[InputType, ...] = ("audio",)
    """The types of the first argument: `"audio"` for a `Recording`, `"score"` for a `ScoreInput`.

    For a score, `Frames.hop_seconds` is in the unit of the score's axis.
    """


@dataclass(frozen=True, kw_only=True)
class ScoreRenderer(Spec):
    """A synthesiser: `f(notes, **params)` returns the `Sound` of a note array with seconds."""


@dataclass(frozen=True, kw_only=True)
class Dataset(Spec):
    """A dataset adapter: `f(request, **params)` takes a `DataRequest` and returns a `Corpus`."""

    licence: str = ""
    needs_folder: bool = True
    no_inference_reason: str = ""
    """Why its recordings are not an independent sample, such as "all are by one performer".
    Tables then show the order with this reason, and no intervals or marks.
    """
    download: str | None = None
    """A lazy reference to a function that returns the dataset's `RemoteFile`s."""
    has_checksums: bool = True
    """Whether `RemoteFile.sha256` is known. If not, the URLs must name an immutable version."""
    instructions: str = ""
    """How to obtain the files of a dataset without `download`. `data fetch` prints this text."""


@dataclass(frozen=True, kw_only=True)
class Effect(Spec):
    """An effect: `f(performance, seed, **params)` returns a `Performance` with updated truth."""

    list_files: str | None = None
    """A lazy reference to `f(**params)`, which returns the paths of the files that the effect may
    read, or raises `MissingDataError`. Their content is part of a task's fingerprint.
    """


@dataclass(frozen=True, kw_only=True)
class EntrantTemplate:
    """The Jinja templates from which `alignbench new-plugin` writes an entrant of one kind.

    They receive the variables `name`, `module` and `kind`.
    """

    source: Path
    """The template of the module that defines the entrant."""
    function_name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    test: Path | None = None
    """The template of test functions to add to the contract test."""


@dataclass(frozen=True, kw_only=True)
class TaskKind(Spec):
    """A module that implements `alignbench.cases.KindModule`."""

    accepts: tuple[str, ...]
    """The entrant kinds that tasks of this kind accept."""
    required_fields: Sequence[DataField] = ("audio", "paired_events")
    """The data that adapters are asked for, as `DataRequest.required_fields`."""
    supplied_arguments: tuple[str, ...] = ()
    """The keywords that `predict` passes to entrants, which users therefore cannot set."""
    default_entrant: str = ""
    """The entrant that commands use or suggest when the user names none."""
    default_run_index: int | None = None
    """The position of the task with this kind's name in a run without tasks; `None` omits it."""
    template: EntrantTemplate | None = None


@dataclass(frozen=True)
class MetricField:
    """A summary value of a metric, and how reports display and validate it."""

    name: str
    label: str
    unit: str = ""
    """`"fraction"` is displayed as a percentage; any other unit, such as `"ms"`, as it is."""
    direction: Literal["higher", "lower"] | None = None
    """Which values are better; `None` where neither is, as for a signed error."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Metric(Spec):
    """A module that implements `alignbench.cases.MetricModule`."""

    kinds: tuple[str, ...]
    ranks: Mapping[str, Literal["higher", "lower"]] = field(default_factory=dict)
    """The summary fields that can rank a task, each with the direction that is better."""
    fields: Sequence[MetricField] = ()
    """The summary fields in display order. An undeclared field is displayed as a plain number."""


@dataclass(frozen=True, kw_only=True)
class Command(Spec):
    """A subcommand: a function with Typer annotations, or a `typer.Typer` group."""


@dataclass(frozen=True)
class TaskFile:
    """A task's YAML file. Its stem is the task's name."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem


def entrant(name: str, *, kind: str, **details: Any) -> Callable[[Callable[..., Any]], Entrant]:
    """Return a decorator that declares a function as an entrant.

    Arguments with JSON data as defaults become parameters. `details` are `Entrant` fields.
    """

    def declare_entrant(function: Callable[..., Any]) -> Entrant:
        parameters = get_parameters(function)
        inferred_fields: dict[str, Any] = {
            "summary": (inspect.getdoc(function) or "").partition("\n")[0],
            "takes_anchors": "anchors" in parameters,
            "params": {
                key: parameter.default
                for key, parameter in parameters.items()
                if _is_json_data(parameter.default) and key not in SUPPLIED_ARGUMENTS
            },
        }
        spec = Entrant(name=name, kind=kind, target=function, **(inferred_fields | details))
        getattr(function, "__globals__", {}).setdefault(DECLARED_ENTRANTS_ATTRIBUTE, []).append(
            spec
        )
        return spec

    return declare_entrant


def get_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return the function's parameters, even if its annotations use names that are not imported."""
    return inspect.signature(function, annotation_format=Format.STRING).parameters


def _is_json_data(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except TypeError, ValueError:
        return False
    return True
