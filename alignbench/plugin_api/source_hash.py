"""Hashes of a plugin's code and of the other inputs that it declares."""

import contextlib
import dataclasses
import glob
import hashlib
import importlib.util
import inspect
import io
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

lazy import cloudpickle

from alignbench.core.errors import InputError
from alignbench.core.hashing import digest, hash_path
from alignbench.plugin_api.environments.target import EnvironmentTarget
from alignbench.plugin_api.libraries import get_transitive_versions, is_importable
from alignbench.plugin_api.source_files import find_module_file, find_source_files, get_module_name
from alignbench.plugin_api.specs import PLUGIN_FILE_ATTRIBUTE, Spec
lazy from alignbench.core.audio_source import AudioSource
lazy from alignbench.plugin_api.environments.builder import compute_local_hash


def compute_code_hash(spec: Spec, *, is_pickled: bool = False) -> str:
    """Hash the spec's version, source files and declared inputs, and the identity of its target.

    `is_pickled` is for a target that reaches workers pickled, and so may be older than its file.
    """
    return digest(compute_source_hash(spec), _identify_target(spec.target, is_pickled))


def compute_source_hash(spec: Spec) -> str:
    """Return the part of the code hash that is equal in every process with the same inputs."""
    variables = {name: os.environ.get(name) for name in spec.environment_variables}
    data_hashes = [hash_path(path) for path in resolve_data_files(spec)]
    libraries: Any
    if isinstance(spec.target, EnvironmentTarget):
        libraries = spec.target.resolution, compute_local_hash(spec.target.environment)
    else:
        libraries = get_transitive_versions(spec.requires), _hash_unversioned_modules(spec.requires)
    return digest(
        spec.name, spec.version, hash_sources([spec.target]), libraries, data_hashes, variables
    )


def hash_sources(targets: Iterable[Any]) -> str:
    """Hash the source files of `targets`, wherever they are installed."""
    files = {file for target in targets for file in find_source_files(target)}
    return digest(sorted((file.name, hash_path(file)) for file in files))


def resolve_data_files(spec: Spec) -> list[Path]:
    """Return `spec.data_files`, each relative path resolved against the target's directory."""
    if not spec.data_files:
        return []
    is_foreign = isinstance(spec.target, EnvironmentTarget)
    source = (
        spec.target.source_file if is_foreign else find_module_file(get_module_name(spec.target))
    )
    paths = [
        (source.parent if source else Path()) / Path(path).expanduser() for path in spec.data_files
    ]
    for path in paths:
        if not path.exists():
            raise InputError(f"{spec.name}: data_files names {path}, which does not exist.")
    return paths


def find_defining_modules(value: Any) -> Iterator[str]:
    """Yield the modules that define a function, an audio source or a dataclass and its fields."""
    if inspect.isfunction(value):
        yield value.__module__
    elif isinstance(value, list | tuple):
        for item in value:
            yield from find_defining_modules(item)
    elif isinstance(value, AudioSource) or dataclasses.is_dataclass(value):
        yield type(value).__module__
        for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
            yield from find_defining_modules(getattr(value, field.name))


def drop_stale_bytecode(target: Any) -> None:
    """Delete bytecode older than its source: Python compares only whole seconds and sizes."""
    for path in find_source_files(target):
        bytecode_files = [Path(importlib.util.cache_from_source(str(path)))]
        if isinstance(target, EnvironmentTarget):  # another Python version has another suffix
            bytecode_files = [*bytecode_files[0].parent.glob(f"{glob.escape(path.stem)}.*.pyc")]
        for bytecode in bytecode_files:
            with contextlib.suppress(OSError):
                if bytecode.stat().st_mtime_ns < path.stat().st_mtime_ns:
                    bytecode.unlink()


def _hash_unversioned_modules(names: Iterable[str]) -> list[str]:
    """Hash each required module outside site-packages, whose version does not follow its edits."""
    files = (find_module_file(name) for name in names if is_importable(name))
    return [
        hash_path(file.parent if file.name == "__init__.py" else file)
        for file in files
        if file and not _is_installed_file(file)
    ]


def _identify_target(target: Any, is_pickled: bool) -> Any:
    """Distinguish the targets of one module, including state that their source does not show."""
    if isinstance(target, str):
        return target
    if hasattr(target, "source_files"):
        return target.identity
    name = getattr(target, "__qualname__", "<")
    in_plugin_file = hasattr(sys.modules.get(get_module_name(target)), PLUGIN_FILE_ATTRIBUTE)
    if not is_pickled and (in_plugin_file or inspect.ismodule(target) or "<" not in name):
        return name  # unlike a closure or a partial, it has no state beyond its source
    modules: set[str] = set()

    class ModuleRecorder(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value):
                modules.add(get_module_name(value))
            return super().reducer_override(value)

    pickled = io.BytesIO()
    ModuleRecorder(pickled).dump(target)
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in modules}
    user_modules = [name for name, file in files.items() if file and not _is_installed_file(file)]
    return hashlib.sha256(pickled.getvalue()).hexdigest(), hash_sources(user_modules)


def _is_installed_file(file: str | Path) -> bool:
    directories = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return str(file).startswith(tuple(directories))
