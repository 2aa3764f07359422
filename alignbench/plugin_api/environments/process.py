"""The harness's side of the process that runs a module's entrants in their environment."""

import dataclasses
import functools
import importlib
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alignbench.core import errors
from alignbench.core.hashing import hash_path
from alignbench.plugin_api.environments.builder import get_clean_variables
from alignbench.plugin_api.environments.shim.protocol import Channel, ChannelClosedError
from alignbench.plugin_api.memoization import compute_named_once
from alignbench.plugin_api.resident_processes import RESIDENT_PROCESSES, ResidentProcess

if TYPE_CHECKING:
    from alignbench.plugin_api.environments.target import EnvironmentTarget

_LAUNCHER = (
    "import sys; sys.path[0] = sys.argv.pop(); "
    "from alignbench.server import serve; serve(int(sys.argv.pop()))"
)
_START_LOCK = threading.RLock()


class EnvironmentProcess(ResidentProcess, Channel):
    """A Python process whose search path has the shim as `alignbench`, and the entrant's code."""

    def __init__(self, target: EnvironmentTarget, executable: Path, hashes: set[str]) -> None:
        self.source_hashes = hashes
        self._targets: dict[tuple[str, str], Any] = {}
        self._link_directory = Path(tempfile.mkdtemp(prefix="alignbench-"))
        (self._link_directory / "alignbench").symlink_to(Path(__file__).with_name("shim"))
        self._search_path = self._expose_source(target)
        variables = get_clean_variables() | {
            "VIRTUAL_ENV": str(executable.parents[1]),
            "PATH": f"{executable.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        }
        connection, child_connection = socket.socketpair()
        with child_connection:
            descriptor = child_connection.fileno()
            process = subprocess.Popen(
                [executable, "-u", "-c", _LAUNCHER, str(descriptor), self._link_directory],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[descriptor],
                env=variables,
            )
        ResidentProcess.__init__(self, process)
        Channel.__init__(self, connection)

    def _expose_source(self, target: EnvironmentTarget) -> list[str]:
        """Make the target's top-level package importable, but not the harness's site-packages."""
        source = target.source_file
        if target.path:
            return [str(source.parent)]
        depth = target.module.count(".") + (source.name == "__init__.py")
        top_level = [source, *source.parents][depth]
        if str(top_level.parent) not in map(sysconfig.get_path, ("purelib", "platlib")):
            return [str(top_level.parent)]
        (self._link_directory / top_level.name).symlink_to(top_level)
        return []

    def load_target(self, target: EnvironmentTarget) -> Any:
        """Import the module of `target` once, and return a reference to its function."""
        key = target.name, target.attribute
        if key not in self._targets:
            location = target.module, target.attribute, str(target.path or ""), self._search_path
            self._targets[key] = self.call("load_target", target.name, *location)
        return self._targets[key]

    def call_target(self, target: EnvironmentTarget, /, *args: Any, **kwargs: Any) -> Any:
        return self.call("call_target", self.load_target(target), *args, **kwargs)

    def call(self, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().call(operation, *args, **kwargs)
        except ChannelClosedError:
            raise self.build_exit_error("The entrant's process") from None

    def is_running(self) -> bool:
        return not self.is_closed and super().is_running()

    def close(self) -> None:
        Channel.close(self)
        try:
            self.process.wait(0.5)  # an exit status is more informative than our own signal
        except subprocess.TimeoutExpired:
            ResidentProcess.close(self)
        shutil.rmtree(self._link_directory, ignore_errors=True)

    def handle_call_public(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        package = importlib.import_module("alignbench")
        return functools.reduce(getattr, name.split("."), package)(*args, **kwargs)  # type: ignore[operator]

    def handle_compute_once(self, *args: Any) -> Any:
        return compute_named_once(*args)

    def handle_set_compiling(self, is_compiling: bool) -> None:
        """Repeat the entrant's Numba event here, where a worker excludes it from the timings."""
        if event := sys.modules.get("numba.core.event"):
            (event.start_event if is_compiling else event.end_event)("numba:compiler_lock")

    def get_record_fields(self, value: Any) -> dict[str, Any] | None:
        value_type: type = type(value)
        if not value_type.__module__.startswith("alignbench.") or not _is_value_type(value_type):
            return None
        if isinstance(value, tuple):
            return value._asdict()  # type: ignore[attr-defined]
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    def build_record(self, type_name: str, fields: dict[str, Any], is_tuple: bool) -> Any:
        return self.handle_call_public(type_name, **fields)

    def get_error_type(self, type_name: str) -> type[BaseException] | None:
        value = vars(errors).get(type_name)
        return value if isinstance(value, type) and issubclass(value, Exception) else None


@functools.cache
def _is_value_type(value_type: type) -> bool:
    """Return whether `value_type` is a public dataclass or named tuple, and so is sent by value."""
    if getattr(importlib.import_module("alignbench"), value_type.__name__, None) is not value_type:
        return False
    if dataclasses.is_dataclass(value_type):
        return all(field.init for field in dataclasses.fields(value_type))
    return issubclass(value_type, tuple)


def get_process(target: EnvironmentTarget) -> EnvironmentProcess:
    """Return the process of the target's module, restarted if it exited or its source changed."""
    executable, _, local_hash = target.build()
    key = executable, target.source_file
    hashes = {local_hash, *map(hash_path, target.source_files)}
    with _START_LOCK:
        process = RESIDENT_PROCESSES.get(key)
        if process is None or not process.is_running() or process.source_hashes != hashes:
            if process is not None:
                process.close()
            process = RESIDENT_PROCESSES[key] = EnvironmentProcess(target, executable, hashes)
    process.load_target(target)
    return process
