"""Published leaderboard rows, run again on the recorded data."""

from pathlib import Path

import pytest

import alignbench
from alignbench.results.result import read_result

RESULTS = Path(__file__).parents[2] / "leaderboard/results"


@pytest.mark.parametrize("entrant", ["onset-dtw", "dtw"])
def test_run_reproduces_published_row(entrant, real_data, tmp_path):
    real_data("arme")
    published = read_result(RESULTS / f"violin-pairwise/{entrant}.json")
    (result,) = alignbench.run("violin-pairwise", entrant, jobs=1, out=tmp_path)
    assert result.task.fingerprint == published.task.fingerprint
    assert result.entrant.version == published.entrant.version
    # Another processor's rounding may move two of the 936 transfers across the tolerance.
    for name in "within_50ms", "within_100ms":
        assert result.metrics[name] == pytest.approx(published.metrics[name], abs=0.0025)
