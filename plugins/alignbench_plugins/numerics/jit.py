"""Numba decorators whose disk cache is invalidated by an edit to any file that a kernel imports.

Numba compares only the hash of the file that defines a function. The machine code also contains
the kernels, intrinsics and constants of other files, so an edit there would leave it stale.
"""

import ast
import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import entrypoints
from numba.core.runtime import rtsys
from numba.cpython import hashing  # noqa: F401  defines symbols that cached code may link to

from alignbench import install_numba_cache_lock

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def compile_kernel(**options: Any) -> Decorator:
    """Return `numba.njit(**options)` with a disk cache that tracks imported source files.

    If the sources are unreadable or Numba's private cache attributes have changed, the kernel is
    compiled in each process instead of being cached.
    """
    install_numba_cache_lock()
    options["no_cfunc_wrapper"] = True  # only a kernel passed as a function pointer needs one

    def decorate_function(function: Callable[..., Any]) -> Callable[..., Any]:
        dispatcher: Any = njit(cache=True, **options)(function)
        try:
            cache = dispatcher._cache
            cache.load_overload = functools.partial(_load_overload, cache._load_overload, cache)
            index = cache._cache_file
            index._source_stamp = index._source_stamp, _hash_import_closure(function.__module__)
        except AttributeError, OSError:
            return njit(**options)(function)
        return dispatcher

    return decorate_function


def compile_internal_kernel(**options: Any) -> Decorator:
    """Return `compile_kernel` for a function that only compiled code calls.

    Numba generates no CPython wrapper, so arguments and results may be SIMD vectors.
    """
    return compile_kernel(no_cpython_wrapper=True, **options)


def _load_overload(
    read_overload: Callable[..., Any], cache: Any, signature: Any, target_context: Any
) -> Any:
    """Return the cached machine code for `signature`, or `None` if it must be compiled.

    Before it reads its cache, Numba imports the compiler's implementation of every supported
    function, and with them `scipy.linalg`. A cache hit needs only the runtime.
    """
    rtsys.initialize(target_context)
    entrypoints.init_all()
    with contextlib.suppress(OSError):
        if (overload := read_overload(signature, target_context)) is not None:
            return overload
    return type(cache).load_overload(cache, signature, target_context)


@functools.cache
def _hash_import_closure(module_name: str) -> str:
    """Hash a module's source and every file that it imports from its top-level package."""
    path = Path(sys.modules[module_name].__file__ or "")
    root = path.parents[module_name.count(".") + (path.name == "__init__.py")]
    digests: dict[Path, bytes] = {}
    pending = [path]
    while pending:
        path = pending.pop()
        if path not in digests:
            digests[path], imported_paths = _scan_source(path, root)
            pending.extend(imported_paths)
    return hashlib.sha256(b"".join(digests[path] for path in sorted(digests))).hexdigest()


@functools.cache
def _scan_source(path: Path, root: Path) -> tuple[bytes, tuple[Path, ...]]:
    """Return the hash of `path` and the files of its package that its top level imports."""
    source, package_parts = path.read_bytes(), path.relative_to(root).parts[:-1]
    names: list[str] = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), ".".join(package_parts))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    paths = [
        file
        for name in names
        if not package_parts or name.partition(".")[0] == package_parts[0]
        for file in _find_module_files(name, root)
    ]
    return hashlib.sha256(source).digest(), tuple(paths)


@functools.cache
def _find_module_files(name: str, root: Path) -> list[Path]:
    """Return the source of the module or package `name`; none if `name` is an attribute."""
    stem = root.joinpath(*name.split("."))
    return [file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()]
