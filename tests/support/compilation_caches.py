"""Sharing of bytecode and Numba caches between installations, so that a file compiles once.

Python and Numba validate each cache entry against its source, so sharing cannot run stale code.
"""

import contextlib
import sysconfig
from pathlib import Path


def link_library_caches(venv, other_venvs=()):
    """Link each `__pycache__` in `venv` to that of an identical package in another environment.

    The candidates are this interpreter's environment, then `other_venvs`. uv links a wheel's files
    from its own cache, so identical packages have equal modification times, as bytecode requires.
    """
    (site_packages,) = _find_site_packages([venv])
    candidates = [Path(sysconfig.get_path("purelib")), *_find_site_packages(other_venvs)]
    for path in list(site_packages.glob("*/**/__init__.py")):
        for candidate in candidates:
            other_path = candidate / path.relative_to(site_packages)
            with contextlib.suppress(OSError):  # absent there, or already compiled here
                if other_path.stat().st_mtime_ns == path.stat().st_mtime_ns:
                    cache_directory = other_path.with_name("__pycache__").resolve()
                    cache_directory.mkdir(exist_ok=True)
                    path.with_name("__pycache__").symlink_to(cache_directory)
                    break


def _find_site_packages(venvs):
    return [path for venv in venvs for path in venv.glob("lib/*/site-packages")]
