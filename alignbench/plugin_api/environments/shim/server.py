"""The main loop of the process that runs entrants in their own environment."""

from __future__ import annotations

import contextlib
import copy
import faulthandler
import functools
import gc
import importlib
import inspect
import os
import random
import socket
import sys
import threading
from collections import namedtuple
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import numpy as np

from . import _DECLARED_FUNCTIONS_ATTRIBUTE, _build_record, _get_type, _Record
from .protocol import Channel, ChannelClosedError, RemoteObject

_PACKAGE = sys.modules[__package__]
_CACHE_LOCK_FILE = Path(__file__).resolve().parents[3] / "core" / "numba_cache_lock.py"


class _EntrantChannel(Channel):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self._is_reserved = True  # an entrant's background thread must wait for a request

    def handle_load_target(
        self, name: str, module_name: str, attribute: str, path: str, directories: list[str]
    ) -> _Target:
        """Import the module, from `path` if that is set, and return the entrant `name`."""
        sys.path += [directory for directory in directories if directory not in sys.path]
        module = _load_file(Path(path)) if path else importlib.import_module(module_name)
        declared = vars(module).get(_DECLARED_FUNCTIONS_ATTRIBUTE, {})
        function: Any = declared.get(name) or functools.reduce(
            getattr, attribute.split("."), module
        )
        return _Target(function)

    def handle_call_target(
        self, target: _Target, seed: int, directory: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        if self.depth == 1:
            os.chdir(directory)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002 - entrants may use the global RNG
        return target.function(*args, **({"seed": seed} if target.takes_seed else {}), **kwargs)

    def handle_copy_object(self, value: Any) -> Any:
        return copy.deepcopy(value)

    def handle_clone_estimator(self, value: Any) -> Any:
        """Copy `value` without its fitted state, as scikit-learn's `clone` does."""
        if module := sys.modules.get("sklearn.base"):
            return module.clone(value, safe=False)
        if hasattr(value, "get_params"):
            return type(value)(**copy.deepcopy(value.get_params(deep=False)))
        return copy.deepcopy(value)

    def get_record_fields(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, _Record):
            return vars(value)
        return value._asdict() if type(value) in _TUPLE_TYPES.values() else None

    def build_record(self, type_name: str, fields: dict[str, Any], is_tuple: bool) -> Any:
        if not is_tuple:
            return _build_record(type_name, fields)
        if type_name not in _TUPLE_TYPES:
            _TUPLE_TYPES[type_name] = _build_tuple_type(type_name, list(fields))
        return _TUPLE_TYPES[type_name](**fields)

    def get_remote_type(self, type_name: str) -> type[RemoteObject]:
        return _get_type(type_name)

    def get_error_type(self, type_name: str) -> type[BaseException] | None:
        value = vars(_PACKAGE).get(type_name)
        return value if isinstance(value, type) and issubclass(value, Exception) else None


class _NumbaImportHook:
    """Once Numba is imported, locks its cache and reports compilation, which timings exclude."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._pid, self._depth = channel, os.getpid(), 0

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "numba" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_install(module: Any) -> None:
                execute(module)
                self._install()

            vars(spec.loader)["exec_module"] = execute_and_install
        return spec

    def _install(self) -> None:
        with contextlib.suppress(ImportError):  # Numba before 0.53 has no events
            event = importlib.import_module("numba.core.event")
            methods = {
                "on_start": lambda *_: self._report_change(1),
                "on_end": lambda *_: self._report_change(-1),
            }
            event.register("numba:compiler_lock", type("Listener", (event.Listener,), methods)())
            _load_file(_CACHE_LOCK_FILE).install_numba_cache_lock()

    def _report_change(self, change: int) -> None:
        if threading.current_thread() is threading.main_thread() and os.getpid() == self._pid:
            self._depth += change
            if self._depth == max(change, 0):
                self._channel.call("set_compiling", change > 0)


class _Target:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        options: dict[str, Any] = {}
        if sys.version_info >= (3, 14):  # annotations may use names that are not imported
            options["annotation_format"] = importlib.import_module("annotationlib").Format.STRING
        self.takes_seed = "seed" in inspect.signature(function, **options).parameters


_TUPLE_TYPES: dict[str, Any] = {}


def _build_tuple_type(type_name: str, field_names: list[str]) -> type:
    base: type = namedtuple(type_name, field_names)  # type: ignore[misc]
    return type(type_name, (base,), {"__getattr__": _Record.__getattr__})


@functools.cache
def _load_file(path: Path) -> Any:
    """Execute a plugin file from source, under its stem unless that is another module's name."""
    importable = path.stem.isidentifier() and importlib.util.find_spec(path.stem)
    name = (
        path.stem if importable and importable.origin == str(path) else f"file_{bytes(path).hex()}"
    )
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path)), origin=str(path)))
    module.__file__, sys.modules[name] = str(path), module
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def serve(descriptor: int) -> None:
    """Serve the harness on the socket `descriptor` until it closes."""
    gc.set_threshold(20_000)  # as in the worker: imports allocate many objects and little garbage
    faulthandler.enable(**({"c_stack": False} if sys.version_info >= (3, 14) else {}))
    os.set_inheritable(descriptor, False)
    channel = vars(_PACKAGE)["_channel"] = _EntrantChannel(socket.socket(fileno=descriptor))
    sys.meta_path.insert(0, _NumbaImportHook(channel))
    with contextlib.suppress(ChannelClosedError, KeyboardInterrupt):
        channel.serve_requests()
    os._exit(0)  # an entrant's threads must not keep the process alive
