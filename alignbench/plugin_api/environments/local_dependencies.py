"""Dependencies at local paths, whose content can change while their version does not."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
lazy from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from alignbench.core.hashing import digest, hash_path

_SOURCE_SUFFIXES = frozenset(
    {".py", ".pyx", ".pxd", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".toml", ".cfg"}
)
_BUILD_DIRECTORY_NAMES = frozenset({"__pycache__", "build", "dist", "target"})


def find_local_dependencies(header: Mapping[str, Any]) -> dict[str, Path]:
    """Return the path of each local dependency of the PEP 723 `header`, and of theirs, by name."""
    paths: dict[str, Path] = {}
    pending = list(_list_paths(header["dependencies"], header, Path()))
    while pending:
        name, path = pending.pop()
        if name not in paths and path.exists():
            paths[name] = path
            try:
                project = tomllib.loads((path / "pyproject.toml").read_text(encoding="utf-8"))
                requirements = project.get("project", {}).get("dependencies", ())
                pending += _list_paths(requirements, project, path)
            except OSError, ValueError:  # an archive, or an invalid project, which uv reports
                continue
    return paths


def hash_local_dependencies(header: Mapping[str, Any]) -> str:
    """Hash the archives and source files of the local dependencies; empty if there are none."""
    hashes = [
        (name, str(file.relative_to(path)), hash_path(file))
        for name, path in find_local_dependencies(header).items()
        for file in (_walk_project(path) if path.is_dir() else [path])
    ]
    return digest(sorted(hashes)) if hashes else ""


def _list_paths(
    requirements: Iterable[str], metadata: Mapping[str, Any], directory: Path
) -> Iterator[tuple[str, Path]]:
    for requirement in map(Requirement, requirements):
        if requirement.url and (url := urlsplit(requirement.url)).scheme in ("", "file"):
            yield requirement.name, directory / unquote(url.path)
    for name, entry in metadata.get("tool", {}).get("uv", {}).get("sources", {}).items():
        for location in entry if isinstance(entry, list | tuple) else [entry]:
            if "path" in location:
                yield name, directory / location["path"]


def _walk_project(root: Path) -> Iterator[Path]:
    """Yield each file in a package, and source code elsewhere, but no build output or result."""
    for directory, subdirectory_names, file_names in os.walk(root):
        subdirectory_names[:] = [
            name
            for name in subdirectory_names
            if name[0] != "."
            and name not in _BUILD_DIRECTORY_NAMES
            and not Path(directory, name, "pyvenv.cfg").exists()
        ]
        relative = Path(directory).relative_to(root)
        is_in_package = any(
            (root / path / "__init__.py").exists() for path in [relative, *relative.parents][:-1]
        )
        for path in (Path(directory, name) for name in file_names if name[0] != "."):
            if (is_in_package or path.suffix in _SOURCE_SUFFIXES) and path.is_file():
                yield path
