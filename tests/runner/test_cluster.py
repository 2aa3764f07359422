"""Job execution on a local Dask cluster that shares no cache with the run."""

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench.runner.execution import dask_executor

distributed = pytest.importorskip("distributed")

SOURCE = """
import os, psutil, time

@alignbench.entrant("remote", kind="pairwise")
def align_remote(recordings):
    assert __file__ != {file!r} and "cluster-cache" in os.environ["ALIGNBENCH_CACHE"]
    durations = [r.duration for r in recordings]
    if durations == [10, 12]:
        time.sleep(600)
    if durations == [10, 14] and not os.path.exists({marker!r}):
        open({marker!r}, "w").close()
        psutil.Process().parent().parent().kill()  # the Dask worker, parent of the reaper
        time.sleep(600)
    return line(recordings, late=0.03)
"""


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        env={"ALIGNBENCH_CACHE": str(tmp_path_factory.mktemp("cluster-cache"))},
    ) as cluster:
        yield cluster.scheduler_address


def test_dask_run_enforces_timeout_and_retries_after_worker_death(
    scheduler_address, plugin, working_directory
):
    marker = working_directory / "killed"
    plugin_file = plugin(SOURCE.format(file=str(working_directory / "mine.py"), marker=str(marker)))
    options = {"plugins": plugin_file, "data": "toy", "settings": {"pieces": ["*0"]}, "timeout": 3}
    remote, baseline = alignbench.run(
        "pairwise", ["remote", "line"], scheduler=scheduler_address, **options
    )
    assert marker.exists()
    assert [case.status for case in remote.cases] == ["timeout"] + ["ok"] * 5
    assert remote.metrics["within_50ms"] == pytest.approx(5 / 6)
    assert baseline.metrics["within_10ms"] == 1
    cache_sections = {path.parts[-3] for path in working_directory.glob("cache/*/*/*.npz")}
    assert cache_sections == {"predictions", "runs"}


def test_dask_run_transfers_audio_files(scheduler_address, working_directory):
    (working_directory / "data" / "piece").mkdir(parents=True)
    for seconds in 2, 3:
        path = working_directory / "data" / "piece" / f"take{seconds}.wav"
        soundfile.write(path, np.sin(np.arange(8000 * seconds) / 3) / 2, 8000)
        path.with_suffix(".txt").write_text(f"{seconds / 4}\n{seconds / 2}\n")

    (result,) = alignbench.run("pairwise", "stretch", data="data", scheduler=scheduler_address)
    assert result.metrics["within_10ms"] == 1


def test_dask_run_sends_foreign_plugin_and_data_once_per_worker(
    scheduler_address, plugin, script_plugin, working_directory, monkeypatch
):
    (working_directory / "late.txt").write_text("0.03")
    source = """
        LATE = float(open(os.path.join(os.path.dirname(__file__), "late.txt")).read())

        @alignbench.entrant("foreign", kind="pairwise", data_files=("late.txt",))
        def align(recordings):
            return alignbench.align_with("line", recordings, late=LATE)
    """
    sent, read_attachment = [], dask_executor._read_attachment
    monkeypatch.setattr(
        dask_executor, "_read_attachment", lambda item: sent.append(item) or read_attachment(item)
    )
    options = {"plugins": [plugin(), script_plugin(source)], "data": "toy"}
    settings = {"dataset_params.takes": 8}
    (result,) = alignbench.run(
        "pairwise", "foreign", scheduler=scheduler_address, settings=settings, **options
    )
    assert result.status == {"ok": 56}, result.cases[0].message
    assert (result.metrics["within_10ms"], result.metrics["within_50ms"]) == (0, 1)
    assert sent.count(working_directory / "late.txt") <= 6  # at most the jobs that start together
