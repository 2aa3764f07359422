"""The disk cache of `compile_kernel`."""

import subprocess
import sys

from alignbench_plugins.numerics import jit

KERNEL_SOURCE = """
from alignbench_plugins.numerics.jit import compile_kernel
from .exports import OFFSET

@compile_kernel()
def add_offset(value):
    return value + OFFSET
"""
SCRIPT = """
import sys
from example.kernel import add_offset
print(add_offset(1), add_offset.stats.cache_hits.total(), "numba.np.arraymath" in sys.modules)
"""


def test_cache_is_locked_reused_and_invalidated_by_transitive_import(tmp_path, monkeypatch):
    package = tmp_path / "example"
    package.mkdir()
    (package / "kernel.py").write_text(KERNEL_SOURCE)
    (package / "exports.py").write_text("from example.constants import OFFSET")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def run_kernel(offset):
        (package / "constants.py").write_text(f"OFFSET = {offset}")
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    # The last word is whether the compiler's implementations were imported.
    expected = ["11 0 True", "11 1 False", "21 0 True"]
    assert [run_kernel(offset) for offset in (10, 10, 20)] == expected
    assert list(package.rglob("numba.lock"))


def test_kernel_is_uncached_when_dependencies_cannot_be_tracked(monkeypatch):
    def raise_attribute_error(module_name):
        raise AttributeError(module_name)

    monkeypatch.setattr(jit, "_hash_import_closure", raise_attribute_error)
    kernel = jit.compile_kernel()(lambda value: value + 1)
    assert kernel(1) == 2
    assert kernel.stats.cache_path is None
