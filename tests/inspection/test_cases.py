import csv
import json
from dataclasses import replace
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
import soundfile

from alignbench import (
    ArrayAudio,
    Case,
    CaseInput,
    InputError,
    Registry,
    SegmentedAlignment,
    Sound,
    build_occurrences,
    read_result,
)
from alignbench.core.segmented_alignment import convert_to_arrays
from alignbench.inspection.case_files import write_case_files
from alignbench.inspection.case_loading import LoadedCase
from alignbench.inspection.case_view import serve_case
from alignbench.io.plotting import create_figure
from alignbench.kinds import pairwise
from alignbench.metrics.transfer import compute_transfer_errors

NAN = np.nan


@pytest.fixture
def loaded_case():
    """Four events: a hit, one that is 200 ms late, one that `b` omits, and an unanswered one."""
    samples = np.random.default_rng(0).normal(0, 0.5, (2, 40_000)).astype(np.float32)
    case = Case(
        id="hall/../piece/a+b",
        input=CaseInput(audio=[ArrayAudio(Sound(row, 8000)) for row in samples]),
        truth=np.array([[1, 1.5], [2, 2.5], [3, NAN], [4, 4.5]]),
        sources=[],
        recordings=["a", "b"],
    )
    seconds = np.array([[1, 1.51], [2, 2.7], [3, 3.5], [3.5, NAN], [4.5, NAN], [5, 5]])
    result = read_result(Path(__file__).parents[2] / "leaderboard/results/pairwise/dtw.json")
    return LoadedCase(result, pairwise, case, {"seconds": seconds}, has_failed=False)


def test_plot_shows_signed_errors_and_counts_misses(loaded_case):
    _, axes = create_figure()
    pairwise.plot(axes, loaded_case.case, loaded_case.prediction)
    points = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert points.pop("within 50 ms (1)") == [[1.5, 10]]
    assert points.pop("over 50 ms (1)") == [[2.5, 200]]
    assert {label: x for label, [[x, _]] in points.items()} == {
        "unanswered (1)": 4.5,
        "no counterpart (1)": 3.5,
    }


@pytest.mark.parametrize("seed", range(5))
def test_timed_events_equal_transfer_errors_of_worse_direction(loaded_case, seed):
    generator = np.random.default_rng(seed)
    truth, seconds = np.sort(generator.uniform(0, 9, (2, 30, 2)), axis=1)
    (events,) = pairwise.list_timed_events(
        replace(loaded_case.case, truth=truth), {"seconds": seconds}
    )
    forward, backward = compute_transfer_errors(truth, seconds).signed_by_pair[0].reshape(2, 30)
    expected = max(forward, -backward, key=lambda errors: (np.abs(errors) > 50).sum())
    np.testing.assert_allclose(events.errors_ms, expected, atol=1e-5)


def test_timed_events_show_misses_of_backward_direction(loaded_case):
    case = replace(loaded_case.case, truth=np.array([[1.0, 1.0], [2.0, 1.1], [3.0, 1.2]]))
    (events,) = pairwise.list_timed_events(case, {"seconds": np.array([[0, 0.92], [4, 1.32]])})
    assert events.audio_index == 0
    np.testing.assert_allclose(events.errors_ms, [-200] * 3)


def test_timed_events_include_every_pass_of_repeat(loaded_case):
    occurrences = [build_occurrences([0, 1], [1, 2]), build_occurrences([0, 1, 0, 1], [1, 2, 3, 4])]
    alignment = SegmentedAlignment.from_segments([[[1, 1], [2, 2]], [[1, 3.1], [2, 4]]])
    case = replace(loaded_case.case, occurrences=occurrences)
    (events,) = pairwise.list_timed_events(case, convert_to_arrays(alignment))
    assert dict(zip(events.true_seconds, events.errors_ms, strict=True)) == {
        1: 0,
        2: 0,
        3: 100,
        4: 0,
    }


def test_write_case_files_writes_exact_audio_and_times(loaded_case, tmp_path):
    directory = write_case_files(loaded_case, tmp_path)
    assert directory.parent == tmp_path / "pairwise/dtw"
    samples, rate = soundfile.read(directory / "2-b.wav", dtype="float32")
    assert rate == 8000
    np.testing.assert_array_equal(samples, loaded_case.case.input.audio[1].read().samples)
    assert list(csv.reader((directory / "2-b.csv").read_text().splitlines()))[1:] == [
        ["1.5", "1.51", "10.0"],
        ["2.5", "2.7", "200.0"],
        ["", "3.5", ""],
        ["4.5", "", ""],
    ]


@pytest.mark.parametrize("name", ["1-a.wav", "2-b.csv"])
def test_write_case_files_replaces_only_its_own_files(loaded_case, tmp_path, name):
    write_case_files(loaded_case, tmp_path)
    (path := write_case_files(loaded_case, tmp_path) / name).write_text("mine")
    with pytest.raises(InputError, match="this file exists"):
        write_case_files(loaded_case, tmp_path)
    assert path.read_text() == "mine"


def test_missing_prediction_is_not_reported_as_unanswered(loaded_case, tmp_path):
    with pytest.raises(InputError, match="neither cached nor saved"):
        write_case_files(replace(loaded_case, prediction=None), tmp_path)


def test_serve_case_shows_truth_beside_prediction_read_only(loaded_case):
    with serve_case(loaded_case, 0) as server:
        with urlopen(f"{server.url}view.json") as response:
            document = json.load(response)
        assert document["status"] is None  # the page then has no editing controls
        edit = {"action": "delete", "revision": server.session.revision, "label": 0}
        with pytest.raises(HTTPError) as error:
            urlopen(f"{server.url}edit", json.dumps(edit).encode())
        with error.value as response:
            assert "read-only" in json.load(response)["error"]
    assert [item["name"] for item in document["recordings"]] == ["Truth: b", "Prediction: b"]
    labels = document["content"]["labels"].values()
    assert [(item["recording"], item["seconds"], item["review_reason"]) for item in labels] == [
        (0, 1.5, ""),
        (0, 2.5, ""),
        (0, 4.5, "no answer"),
        (1, 1.51, ""),
        (1, 2.7, "200 ms late"),
        (1, 3.5, "no counterpart in the truth"),
    ]


@pytest.mark.parametrize("name", ["pairwise", "multiple", "score", "following", "onsets"])
def test_kind_that_predicts_times_lists_timed_events(name):
    assert callable(Registry.installed().kinds[name].load().list_timed_events)
