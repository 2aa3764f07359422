"""The note labels of `vienna-tapes`, which come from `vienna4x22`."""

import numpy as np
import pytest

from alignbench import InputError, MissingDataError, load_dataset

PIECE = "Chopin_op10_no3"


def test_load_vienna_tapes_moves_notes_to_the_time_axis_of_the_labels(real_data):
    real_data("vienna4x22")
    label_path = real_data("vienna-tapes") / PIECE / "p21.txt"
    [piece] = load_dataset("vienna-tapes", recordings=["p21"], kind="score").pieces
    [performance], expected = piece.performances, np.loadtxt(label_path, usecols=0)
    assert np.sort(performance.event_seconds) == pytest.approx(np.sort(expected), abs=1e-4)
    assert performance.notes["onset_sec"].min() == pytest.approx(expected[0], abs=1e-4)


def test_load_vienna_tapes_rejects_missing_match_file_and_edited_labels(real_data, tmp_path):
    source, target = real_data("vienna-tapes") / PIECE, tmp_path / "tapes" / PIECE
    target.mkdir(parents=True)
    (target / "p21.flac").symlink_to(source / "p21.flac")
    with pytest.raises(MissingDataError, match="fetch vienna4x22"):
        load_dataset("vienna-tapes", target.parent, kind="score")
    (tmp_path / "vienna4x22").symlink_to(real_data("vienna4x22"))
    seconds = np.loadtxt(source / "p21.txt", usecols=0)
    seconds[40] += 0.05
    np.savetxt(target / "p21.txt", seconds, "%.4f")
    with pytest.raises(InputError, match="offset and a drift"):
        load_dataset("vienna-tapes", target.parent, kind="score")
