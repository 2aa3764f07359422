"""Fixtures for entrants with their own environments: interpreters, and one directory of builds."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from uv import find_uv_bin

from alignbench.plugin_api.environments import builder
from tests.support.compilation_caches import link_library_caches

_REPOSITORY = Path(__file__).parents[2]
_ENVIRONMENTS_DIRECTORY = _REPOSITORY / ".venv" / "environments"


@pytest.fixture(scope="session", autouse=True)
def _share_environments():
    """Reuse builds across tests and sessions, and let uv find interpreters but download none."""
    pyenv_root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    interpreters = [*pyenv_root.glob("versions/3.1*/bin"), *_REPOSITORY.glob(".venv/pythons/*/bin")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALIGNBENCH_ENVIRONMENTS", str(_ENVIRONMENTS_DIRECTORY))
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        patch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *map(str, sorted(interpreters))]))
        yield


@pytest.fixture(scope="session", autouse=True)
def _share_compilation_caches():
    """Compile SciPy's bytecode and librosa's kernels once, not once per environment."""
    install_environment = builder._install

    def install_and_link(header, directory, lock_descriptor):
        built = install_environment(header, directory, lock_descriptor)
        other_venvs = set(_ENVIRONMENTS_DIRECTORY.glob("*/venv")) - {directory / "venv"}
        link_library_caches(directory / "venv", sorted(other_venvs))
        if "numba" in built.resolution.packages:
            _disable_numba_optimisation(directory, built.resolution.python)
        return built

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builder, "_install", install_and_link)
        yield


def _disable_numba_optimisation(directory, python_version):
    """On the tests' short inputs, optimising a peer's kernels takes longer than running them."""
    variables = {"NUMBA_OPT": "0"}
    if python_version.startswith("{}.{}.".format(*sys.version_info)):
        variables["NUMBA_CACHE_DIR"] = str(directory / "numba")  # the checkout must not load them
    (site_packages,) = directory.glob("venv/lib/*/site-packages")
    (site_packages / "sitecustomize.py").write_text(f"import os\nos.environ |= {variables!r}\n")


@pytest.fixture(scope="session")
def require_python():
    """A function that skips the test if uv finds no Python `version`, or fails it in CI."""

    def require_interpreter(version):
        command = [find_uv_bin(), "python", "find", "--no-project", version]
        if subprocess.run(command, capture_output=True).returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Python {version}")

    return require_interpreter


@pytest.fixture
def script_plugin(working_directory, require_python):
    """A function that writes a plugin file for Python `python` with NumPy 1."""

    def write_script(source, name="foreign.py", python="3.12", dependencies=("numpy<2",)):
        require_python(python)
        header = (
            f'# /// script\n# requires-python = "=={python}.*"\n'
            f"# dependencies = {list(dependencies)!r}\n# ///\n"
            "import os, sys\nimport numpy as np\nimport alignbench\n"
        )
        (working_directory / name).write_text(header + textwrap.dedent(source))
        return working_directory / name

    return write_script
