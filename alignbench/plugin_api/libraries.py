"""The installed libraries that a plugin requires, and their versions."""

import functools
import importlib.util
import platform
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata

lazy from packaging.requirements import Requirement

NUMERICAL_LIBRARIES = (
    *("alignbench", "numpy", "scipy", "numba", "llvmlite"),
    *("scikit-learn", "soxr", "soundfile", "av"),
)
"""The distributions that every cache key and result records, so no plugin need declare them."""


def get_library_version(distribution: str) -> str:
    """Return the installed version of `distribution`, or an empty string."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def is_importable(name: str) -> bool:
    return name.isidentifier() and importlib.util.find_spec(name) is not None


def is_installed(name: str) -> bool:
    """Return whether `name` is an importable top-level module or an installed distribution."""
    return is_importable(name) or bool(get_library_version(name))


def get_versions(names: Iterable[str]) -> dict[str, str]:
    """Return the version of each distribution that `names` refer to, as modules or by name."""
    distributions = (distribution for name in names for distribution in _find_distributions(name))
    return {name: version for name in distributions if (version := get_library_version(name))}


def get_transitive_versions(names: Iterable[str]) -> dict[str, str]:
    """Return `get_versions(names)` with the versions of all their installed dependencies."""
    versions = get_versions(names)
    pending = list(versions)
    while pending:
        for requirement in map(Requirement, metadata.requires(pending.pop()) or ()):
            is_applicable = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
            name = requirement.name
            if is_applicable and name not in versions and (version := get_library_version(name)):
                versions[name] = version
                pending.append(name)
    return versions


def get_runtime_versions() -> dict[str, str]:
    """Return the versions of Python and of `NUMERICAL_LIBRARIES`."""
    versions = {name: get_library_version(name) for name in NUMERICAL_LIBRARIES}
    return versions | {"python": platform.python_version()}


def _find_distributions(name: str) -> list[str]:
    """Map a module name such as `sklearn` to its distributions, such as `scikit-learn`."""
    if not is_importable(name):
        return [name]
    if name not in _index_distributions(tuple(sys.path)):
        _index_distributions.cache_clear()  # it may have been installed after the index was built
    return _index_distributions(tuple(sys.path)).get(name, [name])


@functools.cache
def _index_distributions(search_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
