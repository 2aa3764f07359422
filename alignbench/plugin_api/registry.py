"""Plugin discovery, and lookup of the specs that plugins register."""

import contextlib
import functools
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import pluggy

from alignbench.core.errors import InputError, format_suggestion
from alignbench.core.path_types import StrPath
from alignbench.plugin_api import hooks, specs
from alignbench.plugin_api.environments.target import bind_environment
from alignbench.plugin_api.file_loader import check_import_conflicts, load_plugin_file

type PluginFiles = StrPath | Iterable[StrPath]


class RegistrySection[T: specs.Spec | specs.TaskFile](Mapping[str, T]):
    """The registered specs of one type. An unknown or duplicate name raises `InputError`."""

    def __init__(self, noun: str, item_type: type[T]) -> None:
        self.noun, self.item_type = noun, item_type
        self._registrations: dict[str, list[tuple[T, str]]] = {}

    def add(self, item: T, plugin: str) -> None:
        registrations = self._registrations.setdefault(item.name, [])
        if not any(item is other for other, _ in registrations):
            registrations.append((item, plugin))

    def get_plugin_name(self, name: str) -> str:
        """Return the entry point or file path of the plugin that registered `name`."""
        return self._registrations[name][0][1]

    def describe_duplicates(self) -> dict[str, str]:
        """Return an error message for each name that is registered more than once."""
        return {
            name: f"The {self.noun} name {name!r} is registered by "
            f"{' and by '.join(plugin for _, plugin in registrations)}. Rename one."
            for name, registrations in self._registrations.items()
            if len(registrations) > 1
        }

    def __getitem__(self, name: str) -> T:
        if name not in self._registrations:
            raise InputError(f"There is no {self.noun} {name!r}. {format_suggestion(name, self)}")
        if len(self._registrations[name]) > 1:
            raise InputError(self.describe_duplicates()[name])
        return self._registrations[name][0][0]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def __contains__(self, name: object) -> bool:
        return name in self._registrations

    def __iter__(self) -> Iterator[str]:
        return (
            name
            for name, registrations in sorted(self._registrations.items())
            if len(registrations) == 1
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Registry:
    """The specs registered by the installed plugins and by `plugin_files`."""

    def __init__(self, plugin_files: Iterable[StrPath] = ()) -> None:
        self.entrants = RegistrySection("algorithm", specs.Entrant)
        self.features = RegistrySection("feature", specs.Feature)
        self.renderers = RegistrySection("renderer", specs.ScoreRenderer)
        self.datasets = RegistrySection("dataset", specs.Dataset)
        self.effects = RegistrySection("effect", specs.Effect)
        self.tasks = RegistrySection("task", specs.TaskFile)
        self.kinds = RegistrySection("task kind", specs.TaskKind)
        self.metrics = RegistrySection("metric", specs.Metric)
        self.commands = RegistrySection("command", specs.Command)
        self._sections: dict[str, RegistrySection[Any]] = dict(vars(self))
        self.plugin_files = tuple(dict.fromkeys(Path(path).resolve() for path in plugin_files))
        self.load_errors: list[str] = []
        """Error messages for installed plugins that failed to load, and for duplicate names."""

        with contextlib.redirect_stdout(sys.stderr):  # reserve standard output for results
            self._register_installed()
            for path in self.plugin_files:
                self._register_file(path)
        if len(self.plugin_files) > 1:
            check_import_conflicts(self.plugin_files)
        for entrant in self.list_file_entrants():
            if entrant.kind not in self.kinds:
                hint = format_suggestion(entrant.kind, self.kinds)
                raise InputError(f"{entrant.name}: there is no kind {entrant.kind!r}. {hint}")

    def _register_installed(self) -> None:
        for entry_point in _find_entry_points():
            try:
                self._register_plugin(entry_point.load(), entry_point.value)
            except (Exception, SystemExit) as error:
                self.load_errors.append(
                    f"The plugin {entry_point.value} failed to load: {_format_exception(error)}"
                )
        self.load_errors += self._list_duplicate_errors()

    @staticmethod
    @functools.cache
    def installed() -> Registry:
        """Return the process-wide registry of the installed plugins."""
        return Registry()

    @staticmethod
    def from_plugin_files(plugin_files: Iterable[StrPath]) -> Registry:
        """Return a registry of the installed plugins and `plugin_files`, which are reloaded."""
        files = list(plugin_files)
        return Registry(files) if files else Registry.installed()

    def list_file_entrants(self) -> list[specs.Entrant]:
        """Return the entrants that `plugin_files` register."""
        files = {str(path) for path in self.plugin_files}
        return [
            entrant
            for name, entrant in self.entrants.items()
            if self.entrants.get_plugin_name(name) in files
        ]

    def _list_duplicate_errors(self) -> list[str]:
        return [
            message
            for section in self._sections.values()
            for message in section.describe_duplicates().values()
        ]

    def _register_file(self, path: Path) -> None:
        if not path.is_file():
            raise InputError("no such plugin file.", path=path)
        try:
            spec_count = self._register_plugin(load_plugin_file(path), str(path))
        except (Exception, SystemExit) as error:
            raise InputError(_format_exception(error, path), path=path) from error
        if not spec_count:
            raise InputError(
                f"{path} registers nothing. Put "
                '@alignbench.entrant("NAME", kind="pairwise") above your function.'
            )
        if duplicate_errors := [
            message for message in self._list_duplicate_errors() if message not in self.load_errors
        ]:
            raise InputError(duplicate_errors[0])

    def _register_plugin(self, plugin: Any, plugin_name: str) -> int:
        """Register all specs of `plugin`, or none if any is invalid, and return their count."""
        manager = pluggy.PluginManager("alignbench")
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        module_values = [
            *vars(plugin).values(),
            *getattr(plugin, specs.DECLARED_ENTRANTS_ATTRIBUTE, ()),
        ]
        pending: list[tuple[RegistrySection[Any], Any]] = []
        for name, section in self._sections.items():
            items = [
                item for group in getattr(manager.hook, f"alignbench_{name}")() for item in group
            ]
            items += [value for value in module_values if type(value) is section.item_type]
            for item in items:
                if not isinstance(item, section.item_type):
                    raise TypeError(
                        f"alignbench_{name} returned a {type(item).__name__}; "
                        f"expected {section.item_type.__name__}"
                    )
                pending.append((section, item))
        bound = {
            id(item): bind_environment(item)
            for section, item in pending
            if section is self.entrants
        }
        for section, item in pending:
            section.add(bound.get(id(item), item), plugin_name)
        return len(pending)


def load_registry(plugins: PluginFiles) -> Registry:
    """Return the installed plugins together with those of one or more files."""
    plugin_files = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    return Registry.from_plugin_files(map(Path, plugin_files))


@functools.cache
def _find_entry_points() -> list[Any]:
    return sorted(entry_points(group="alignbench"), key=lambda entry_point: entry_point.value)


def _format_exception(error: BaseException, path: Path | None = None) -> str:
    """Format `error` with its type and, if it passed through `path`, the line number there."""
    line_numbers = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == str(path)
    ]
    if isinstance(error, InputError) and not line_numbers:
        return str(error)
    return f"{f'line {line_numbers[-1]}: ' if line_numbers else ''}{type(error).__name__}: {error}"
