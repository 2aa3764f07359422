"""A server that forks a reaper and its worker on request. Run it as `fork_server.py DESCRIPTOR`.

A request has the JSON of `[working_directory, variables]` and four file descriptors: the reaper's
standard streams and the worker's channel. The reply is the reaper's PID.
"""

import functools
import gc
import importlib
import json
import os
import socket
import sys
import tempfile
import traceback
from pathlib import Path
from types import SimpleNamespace

from numba.core.registry import cpu_target

from alignbench.plugin_api import registry
from alignbench.plugin_api.source_files import find_source_files
from alignbench.runner.execution import process_reaper, worker

_PRELOADED_MODULES = ("av", "scipy.signal", "sklearn.linear_model", "soundfile", "soxr")


def preload_modules():
    """Do the start-up work that depends on no test's plugins, variables or directories."""
    for name in _PRELOADED_MODULES:
        importlib.import_module(name)
    kinds = registry.Registry().kinds
    registry._find_entry_points.cache_clear()  # a test's search path may add distributions
    for name in "pairwise", "multiple":  # each warm-up would synthesise these again
        kind = kinds[name].load()
        kind.probes = functools.cache(kind.probes)
        kind.probes()
    find_source_files(worker)
    cpu_target.target_context.refresh()
    gc.freeze()


def fork_and_call(function, *arguments):
    """Call `function` in a child process that leads a new session, and return its PID."""
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def run_reaper(connection, request, descriptors):
    connection.close()
    *streams, channel_descriptor = descriptors
    for index, descriptor in enumerate(streams):
        os.dup2(descriptor, index)
        os.close(descriptor)
    working_directory, variables = json.loads(request)
    os.chdir(working_directory)
    os.environ.clear()
    os.environ.update(variables)
    process_reaper.subprocess = SimpleNamespace(Popen=fork_worker, DEVNULL=None)
    process_reaper._run_reaper(channel_descriptor, [])


def fork_worker(command, *, pass_fds, **options):
    """Replace the reaper's `subprocess.Popen`."""
    pid = fork_and_call(run_worker, *pass_fds)
    return SimpleNamespace(pid=pid, wait=lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def run_worker(channel_descriptor):
    with Path(os.devnull).open() as null_file:
        os.dup2(null_file.fileno(), 0)
    os.dup2(2, 1)
    tempfile.tempdir = None  # cached before the reaper set TMPDIR
    worker._run_worker(channel_descriptor)


def serve_requests(connection):
    while True:
        request, descriptors, *_ = socket.recv_fds(connection, 2**20, 4)
        process_reaper.has_children()  # reaps them, so that `time` includes their CPU time
        if not request:
            return
        pid = fork_and_call(run_reaper, connection, request, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        connection.send(str(pid).encode())


if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as client_connection:
        preload_modules()
        serve_requests(client_connection)
