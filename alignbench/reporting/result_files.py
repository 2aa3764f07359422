"""Resolving the result sources passed to `leaderboard` and `verify`."""

import os
from collections.abc import Iterable
from pathlib import Path

from alignbench.core.errors import InputError
from alignbench.results.result import Result, find_result_files, read_result

JSON_PREFIX = '{"leaderboard_version"'

type Source = Result | str | os.PathLike[str]
type Sources = Source | Iterable[Source]


def read_results(sources: Sources) -> list[Result]:
    """Return the results in `sources`."""
    return [
        read_result(source) if isinstance(source, Path) else source
        for source in expand_sources(normalize_sources(sources))
    ]


def normalize_sources(sources: Sources) -> list[Result | Path]:
    """Return `sources` as a list of `Result` and `Path` objects."""
    items = [sources] if isinstance(sources, Result | str | os.PathLike) else sources
    return [source if isinstance(source, Result) else Path(source) for source in items]


def expand_sources(sources: Iterable[Result | Path]) -> list[Result | Path]:
    """Return `sources` without duplicates, with each directory replaced by its result files.

    Raises:
        InputError: `sources` is empty, or a directory contains no result file.
    """
    unique_sources: dict[object, Result | Path] = {}
    for source in sources:
        if isinstance(source, Result):
            unique_sources[id(source)] = source
            continue
        files = [
            path for path in find_result_files(source) if path == source or _is_result_file(path)
        ]
        if not files:
            raise InputError(
                f"{source}: no result files found. `alignbench run --out` writes them."
            )
        unique_sources |= {path.resolve(): path for path in files}
    if not unique_sources:
        raise InputError("results is empty: pass at least one result, file or directory.")
    return list(unique_sources.values())


def _is_result_file(path: Path) -> bool:
    """Return False for hidden files, which archivers add, and for exported leaderboard JSON."""
    if path.name.startswith(".") or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(JSON_PREFIX)) != JSON_PREFIX.encode()
