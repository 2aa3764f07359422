"""The source files that a plugin's target imports, found by parsing rather than importing."""

import ast
import functools
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from alignbench.core.hashing import get_file_stamp

_HARNESS_DIRECTORY = Path(__file__).parents[1]
_AUDIO_SOURCE_FILE = _HARNESS_DIRECTORY / "core" / "audio_source.py"


class _Import(NamedTuple):
    level: int
    """The number of leading dots; 0 for an absolute import."""
    name: str
    """The dotted name of the module, followed by the imported member if there is one."""


def get_module_name(target: Any) -> str:
    """Return the module that defines `target`, an object or a `"module:object"` reference."""
    if isinstance(target, str):
        return target.partition(":")[0]
    while isinstance(target, functools.partial):
        target = target.func
    return target.__name__ if inspect.ismodule(target) else target.__module__


def find_module_file(module: str) -> Path | None:
    """Return the file that defines `module`, or `None` if it has none."""
    top_level = module.partition(".")[0]
    if roots := _find_package_roots(top_level):
        return next(reversed(_find_module_files(module, roots)), None)
    if top_level in sys.modules:
        name = getattr(sys.modules[top_level], "__file__", None)
    else:
        spec = importlib.util.find_spec(top_level)
        name = spec.origin if spec else None
    return Path(name) if name and Path(name).is_file() else None


def find_source_files(target: Any) -> set[Path]:
    """Return the target's module, with its imports from its own package and from alignbench."""
    if hasattr(target, "source_files"):
        return set(target.source_files)
    module = get_module_name(target)
    package = module.partition(".")[0]
    if package == "alignbench":
        return _find_harness_files([module])
    if roots := _find_package_roots(package):
        files = _follow_imports(_find_module_files(module, roots), roots, package)
    else:
        path = find_module_file(module)
        files = find_script_files(path) if path else set()
    names = (item.name for file in files for item in _read_imports(file) if not item.level)
    return files | _find_harness_files(names)


def find_script_files(path: Path) -> set[Path]:
    """Return `path` and, if it is Python, the modules in its directory that it imports."""
    return _follow_imports([path], [path.parent], None)


def _follow_imports(pending: list[Path], roots: list[Path], package: str | None) -> set[Path]:
    files: set[Path] = set()
    while pending:
        if (path := pending.pop()) in files:
            continue
        files.add(path)
        for level, name in _read_imports(path):
            top_level = name.partition(".")[0]
            if level:
                pending += _find_module_files(name, [path.parents[level - 1]])
            elif top_level == package or (package is None and top_level != "alignbench"):
                pending += _find_module_files(name, roots)
    return files


def _find_harness_files(names: Iterable[str]) -> set[Path]:
    """Return the harness modules that define `names`, and those that they import in turn.

    A package's `__init__.py` only re-exports, so just the requested name is followed through it.
    Following all its imports would put plotting and reporting code into every cache key.
    """
    pending, visited, files = list(names), set(), set()
    while pending:
        name = pending.pop()
        if name in visited or not name.startswith("alignbench."):
            continue
        visited.add(name)
        path = _find_harness_module_file(name)
        imports = [item.name for item in _read_imports(path)]
        if path.name == "__init__.py" and name.rpartition(".")[2] != path.parent.name:
            pending += [
                imported
                for imported in imports
                if imported.rpartition(".")[2] == name.rpartition(".")[2]
            ]
        elif path not in files:
            files.add(path)
            pending += imports
            if path == _AUDIO_SOURCE_FILE:  # its callers run the decoder without importing it
                pending.append("alignbench.io.audio.file_audio")
    return files


@functools.cache
def _find_harness_module_file(name: str) -> Path:
    """Return the file that defines `name`. No harness module is added while the harness runs."""
    return _find_module_files(name, [_HARNESS_DIRECTORY.parent])[-1]


def _find_package_roots(top_level: str) -> list[Path]:
    """Return the directories that contain the package `top_level`; none if it is one module."""
    if top_level in sys.modules:
        directories = getattr(sys.modules[top_level], "__path__", None)
    else:
        spec = importlib.util.find_spec(top_level)
        directories = spec and spec.submodule_search_locations
    return [Path(directory).parent for directory in directories or ()]


def _find_module_files(name: str, roots: list[Path]) -> list[Path]:
    """Return the files that importing `name` executes, outermost package first."""
    parts = name.split(".")
    stems = ["/".join([str(root), *parts[: i + 1]]) for root in roots for i in range(len(parts))]
    suffixes = ("/__init__.py", ".py", *importlib.machinery.EXTENSION_SUFFIXES)
    candidates = (stem + suffix for stem in stems for suffix in suffixes)
    return [Path(file) for file in candidates if os.path.isfile(file)]  # noqa: PTH113 - faster


def _read_imports(path: Path) -> list[_Import]:
    return _parse_imports(path, get_file_stamp(path)) if path.suffix == ".py" else []


@functools.cache
def _parse_imports(path: Path, stamp: tuple[int, int]) -> list[_Import]:
    try:
        return list(_collect_imports(ast.parse(path.read_bytes())))
    except SyntaxError:  # the entrant fails with the same error, and failures are not cached
        return []


def _collect_imports(node: ast.AST) -> Iterator[_Import]:
    """Yield each import under `node`, except those under `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from (_Import(0, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        prefix = f"{node.module}." if node.module else ""
        yield from (_Import(node.level, prefix + alias.name) for alias in node.names)
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _collect_imports(child)
