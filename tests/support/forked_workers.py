"""Workers of in-process runs are forked from `fork_server.py`, which saves a second of imports.

The supervisor, the reaper and the worker run unchanged, each in its own process. Workers of runs
in a subprocess, as with the `cli` fixture and the docs' examples, start as they do for users.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from alignbench.runner.execution import supervisor

_START_UP_PREFIXES = ("PYTHON", "NUMBA_", "OPENBLAS_")  # variables that a fork cannot change


class ForkClient(contextlib.ExitStack):
    """Starts one server for each combination of start-up variables, and stops them on exit."""

    def __init__(self):
        super().__init__()
        self._connections, self._lock = {}, threading.Lock()

    def start_reaper(self, command, *, pass_fds, env, **options):
        """Replace the supervisor's `subprocess.Popen`."""
        if env["OPENBLAS_NUM_THREADS"] != "1":  # forking a process with threads is unsafe
            return subprocess.Popen(command, pass_fds=pass_fds, env=env, **options)
        stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        child_descriptors = [stdin[0], stdout[1], stderr[1]]
        request = json.dumps([str(Path.cwd()), env]).encode()
        with self._lock:
            connection = self._get_connection(env)
            socket.send_fds(connection, [request], [*child_descriptors, *pass_fds])
            pid = int(connection.recv(32))
        for descriptor in child_descriptors:
            os.close(descriptor)
        return SimpleNamespace(
            pid=pid,
            stdin=os.fdopen(stdin[1], "wb"),
            stdout=os.fdopen(stdout[0], "rb"),
            stderr=os.fdopen(stderr[0], "rb"),
            wait=lambda: None,  # the supervisor has already read `stdout` until the reaper's exit
        )

    def _get_connection(self, env):
        key = frozenset(item for item in env.items() if item[0].startswith(_START_UP_PREFIXES))
        if key not in self._connections:
            connection, server_connection = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with server_connection:
                script, descriptor = (
                    Path(__file__).with_name("fork_server.py"),
                    server_connection.fileno(),
                )
                command = [sys.executable, "-P", "-u", script, str(descriptor)]
                self.enter_context(
                    subprocess.Popen(command, pass_fds=[descriptor], env=env, cwd="/")
                )
            self._connections[key] = self.enter_context(connection)
        return self._connections[key]


@pytest.fixture(scope="session", autouse=True)
def _fork_workers():
    with ForkClient() as client, pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":  # macOS's system libraries are not fork-safe
            replacement = SimpleNamespace(Popen=client.start_reaper, PIPE=subprocess.PIPE)
            patch.setattr(supervisor, "subprocess", replacement)
        yield
