"""Building of environments with uv. Each is reused until a local dependency changes."""

import fcntl
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
lazy from uv import find_uv_bin

from alignbench.core.atomic_write import write_atomically
from alignbench.core.directories import get_cache_directory
from alignbench.core.errors import AlignbenchError, InputError
from alignbench.core.hashing import digest
from alignbench.plugin_api.environments.local_dependencies import (
    find_local_dependencies,
    hash_local_dependencies,
)
from alignbench.plugin_api.specs import Environment

_SUPPORTED_PYTHON = ">=3.10"
_BUILD_TIMEOUT_SECONDS = 3600
_MAX_ERROR_LENGTH = 1500
_NAME_PATTERN = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")
_VERSION_PATTERN = re.compile(r"[0-9][A-Za-z0-9.!+]*")
_PYTHON_PATTERN = re.compile(r"3\.[0-9]{2}\.[0-9]+[a-z0-9+]*")


class EnvironmentBuildError(AlignbenchError):
    """An entrant's environment cannot be built on this machine."""


class Resolution(NamedTuple):
    """What an environment contains. It has no address of an index or a repository."""

    python: str
    packages: dict[str, str]
    """The version of every distribution, by normalised name."""
    commits: dict[str, str]
    """The commit of each distribution that was installed from a version control system."""


class BuiltEnvironment(NamedTuple):
    executable: Path
    resolution: Resolution
    local_hash: str
    """The content hash of the dependencies at local paths; empty if there are none."""


def get_environments_directory() -> Path:
    """Return the directory that contains one subdirectory per built environment."""
    default = get_cache_directory() / "environments"
    return Path(os.environ.get("ALIGNBENCH_ENVIRONMENTS") or default).expanduser().absolute()


def list_requirements(environment: Environment) -> list[Requirement]:
    """Return the declared requirements without alignbench, which the shim replaces.

    Raises:
        InputError: `requires_python` or a dependency has invalid syntax.
    """
    dependencies = environment.dependencies
    try:
        SpecifierSet(environment.requires_python)
        requirements = [
            Requirement(text)
            for text in ([dependencies] if isinstance(dependencies, str) else dependencies)
        ]
    except (InvalidRequirement, InvalidSpecifier) as error:
        raise InputError(f"Invalid requires-python or dependencies: {error}") from None
    return [item for item in requirements if canonicalize_name(item.name) != "alignbench"]


def validate_resolution(resolution: Resolution) -> None:
    """Raise `InputError` unless `resolution`, which may be untrusted, has only plain versions."""
    if not _PYTHON_PATTERN.fullmatch(resolution.python):
        raise InputError(f"environment.python={resolution.python!r:.80} is not a Python version.")
    for name, version in resolution.packages.items():
        if not (_NAME_PATTERN.fullmatch(name) and _VERSION_PATTERN.fullmatch(version)):
            raise InputError(
                f"environment.packages has {name!r:.80}: {version!r:.80}; "
                "expected a distribution name and a plain version."
            )


def build_environment(environment: Environment, pins: Resolution | None = None) -> BuiltEnvironment:
    """Return the built `environment`, building it if necessary.

    `pins` selects the minor version of Python and constrains the packages. It installs nothing that
    `environment` does not require.

    Raises:
        EnvironmentBuildError: No interpreter matches, or the packages cannot be installed.
    """
    header = _build_header(environment, None)
    if pins is not None:
        validate_resolution(pins)
        unpinned = _read_built_environment(header, get_environments_directory() / digest(header))
        if unpinned and unpinned.resolution == pins:
            return unpinned
        header = _build_header(environment, pins)
    directory = get_environments_directory() / digest(header)
    if built := _read_built_environment(header, directory):
        return built
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with directory.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _read_built_environment(header, directory):
                _install(header, directory, lock.fileno())
            # A build can generate source files in a local dependency, which requires another.
            built = _read_built_environment(header, directory)
            return built or _install(header, directory, lock.fileno())
    except (OSError, subprocess.SubprocessError) as error:
        raise EnvironmentBuildError(str(error)) from None


def compute_local_hash(environment: Environment) -> str:
    """Return the current `BuiltEnvironment.local_hash` of `environment`, without building it."""
    return hash_local_dependencies(_build_header(environment, None))


def _build_header(environment: Environment, pins: Resolution | None) -> dict[str, Any]:
    """Return the PEP 723 metadata that uv installs."""
    specifiers = [environment.requires_python, _SUPPORTED_PYTHON]
    settings = dict(environment.uv_settings)
    if pins is not None:
        specifiers.append(f"=={'.'.join(pins.python.split('.')[:2])}.*")
        settings["constraint-dependencies"] = [
            *settings.get("constraint-dependencies", ()),
            *(f"{name}=={version}" for name, version in sorted(pins.packages.items())),
        ]
    return {
        "requires-python": str(SpecifierSet(",".join(specifiers))),
        "dependencies": sorted({"numpy", *map(str, list_requirements(environment))}),
        "tool": {"uv": settings},
    }


def _read_built_environment(header: dict[str, Any], directory: Path) -> BuiltEnvironment | None:
    """Return `None` if the build did not finish, or its interpreter or local sources changed."""
    executable = directory / "venv/bin/python"
    try:
        record = json.loads((directory / "resolution.json").read_bytes())
        is_current = record.pop("interpreter") == _identify_interpreter(executable)
        local_hash = record.pop("local_hash", "")
        if is_current and local_hash == hash_local_dependencies(header):
            return BuiltEnvironment(executable, Resolution(**record), local_hash)
        return None
    except OSError, ValueError, LookupError, TypeError:
        return None


def _identify_interpreter(executable: Path) -> str:
    status = executable.stat()
    return f"{status.st_size}-{int(status.st_mtime)}"


def _install(header: dict[str, Any], directory: Path, lock_descriptor: int) -> BuiltEnvironment:
    """Build in place, since a virtual environment cannot move; `resolution.json` is written last.

    uv inherits the lock, so if this process is killed, no other build starts until uv has exited.
    """
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    lines = "".join(f"# {key} = {_format_toml(value)}\n" for key, value in header.items())
    (directory / "script.py").write_text(f"# /// script\n{lines}# ///\n", encoding="utf-8")
    local_hash = hash_local_dependencies(header)
    options = [f"--python={header['requires-python']}"]
    # uv would reuse its cached wheel of a directory until the project's metadata changes.
    options += [f"--reinstall-package={name}" for name in find_local_dependencies(header)]
    process = subprocess.run(
        [find_uv_bin(), "sync", "--quiet", "--script=script.py", "--active", *options],
        cwd=directory,
        env=get_clean_variables() | {"VIRTUAL_ENV": str(directory / "venv"), "NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        pass_fds=[lock_descriptor],
        timeout=_BUILD_TIMEOUT_SECONDS,
    )
    if process.returncode:
        shutil.rmtree(directory, ignore_errors=True)
        raise EnvironmentBuildError(_format_uv_error(process.stderr.decode(errors="replace")))
    executable = directory / "venv/bin/python"
    resolution = _inspect_environment(executable)
    record = resolution._asdict() | {
        "interpreter": _identify_interpreter(executable),
        "local_hash": local_hash,
    }
    write_atomically(directory / "resolution.json", json.dumps(record).encode())
    return BuiltEnvironment(executable, resolution, local_hash)


def get_clean_variables() -> dict[str, str]:
    """Return `os.environ` without the variables that would expose another Python's packages."""
    excluded = "PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "VIRTUAL_ENV"
    return {name: value for name, value in os.environ.items() if name not in excluded}


def _inspect_environment(executable: Path) -> Resolution:
    values = "platform.python_version(), *site.getsitepackages()"
    code = f"import platform, site; print({values}, sep='\\n')"
    output = subprocess.check_output([executable, "-I", "-c", code], text=True)
    python, *directories = output.splitlines()
    packages, commits = {}, {}
    for distribution in metadata.distributions(path=directories):
        name = str(canonicalize_name(distribution.name))
        packages[name] = distribution.version
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin:
            commits[name] = origin["vcs_info"]["commit_id"]
    return Resolution(python, dict(sorted(packages.items())), commits)


def _format_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(key)} = {_format_toml(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _format_uv_error(output: str) -> str:
    """Return uv's message on one line, without addresses: it can reach a result's log."""
    text = re.sub(r"\b[\w+]+://[^\s`)]+", "URL", re.sub(r"[×╰─▶│├]", " ", output))
    return " ".join(text.split())[-_MAX_ERROR_LENGTH:]
