"""The pairing of label files by order, and the score that their labels imply."""

import numpy as np
import pytest

from alignbench import InputError, read_labels
from alignbench.io.labels.event_matching import pair_events
from alignbench.io.labels.scores import build_score

FORMATS = {
    "bar.beat": lambda bar, beat: f"{bar}.{beat}",
    "beat": lambda bar, beat: str(beat),
    "downbeat": lambda bar, beat: "db" if beat == 1 else "b",
}


@pytest.fixture
def read_files(tmp_path):
    def read_sequences(*sequences):
        for name, labels in zip("abc", sequences, strict=False):
            rows = (
                f"{index + 0.5}\t{index + 0.5}\t{label}\n" for index, label in enumerate(labels)
            )
            (tmp_path / f"{name}.txt").write_text("".join(rows))
        return [read_labels(tmp_path / f"{name}.txt") for name in "abc"[: len(sequences)]]

    return read_sequences


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        (["AAB", "ABB"], r"b\.txt, line 2: .*'B'.*'A' at line 2 of a\.txt"),
        (["123412341234", "123124123441"], r"b\.txt, line 4: .*'1'.*'4' at line 4 of a\.txt"),
        (["ABB", "AAB", "AAB"], r"a\.txt, line 2"),
        (["xxx", "AAB", "ABB"], r"c\.txt, line 2"),
    ],
)
def test_pair_events_rejects_contradicting_labels(read_files, sequences, message):
    with pytest.raises(InputError, match=message):
        pair_events(read_files(*sequences))


@pytest.mark.parametrize(
    "sequences",
    [
        ["123412341234", "121212121212", ["db", "b", "b", "b"] * 3],
        ["123412341234", "12341234123x"],
        [["", "rit.", "", "a tempo", "", ""], ["", "a tempo", "", "rit.", "", ""]],
        [["tap"] * 29 + ["rit."], ["rit."] + ["tap"] * 29],
        [[*"123", "New Point", *"1234"], [*"1234", "1", "New Point", *"34"]],
        [["db", "b", "bR"] * 3, ["db", "bR", "b"] * 3],
    ],
)
def test_pair_events_accepts_other_vocabularies_and_comments(read_files, sequences):
    seconds = pair_events(read_files(*sequences)).seconds
    assert seconds.T.tolist() == [(np.arange(len(labels)) + 0.5).tolist() for labels in sequences]


def assert_score(path, lengths, missing, label_format, pauses=()):
    """Label bars of `lengths` without the `missing` beats, and expect the true positions."""
    beats = [(bar, beat + 1) for bar, length in enumerate(lengths, 1) for beat in range(length)]
    periods = np.random.default_rng(0).uniform(0.45, 0.55, len(beats))
    periods[[beats.index(beat) for beat in pauses]] *= 8
    seconds = np.cumsum(periods) - periods
    positions = [index for index, beat in enumerate(beats) if beat not in missing]
    path.write_text(
        "".join(f"{seconds[row]:.3f},{FORMATS[label_format](*beats[row])}\n" for row in positions)
    )
    score = build_score(read_labels(path).events)
    assert score.event_beats.tolist() == positions
    assert score.bar_beats.tolist() == (np.cumsum(lengths) - lengths).tolist()


@pytest.mark.parametrize("label_format", FORMATS)
@pytest.mark.parametrize(
    "missing",
    [[(2, 4)], [(1, 4)], [(7, 4)], [(3, 2)], [(4, 1)], [(3, 4), (4, 4)], [(5, 3), (5, 4)]],
    ids=str,
)
def test_build_score_counts_beats_without_labels(tmp_path, label_format, missing):
    assert_score(tmp_path / "a.csv", [4] * 8, missing, label_format)


@pytest.mark.parametrize("label_format", FORMATS)
@pytest.mark.parametrize(
    ("lengths", "pauses"),
    [
        ([4, 3, 4, 4, 4, 2, 4, 4], []),
        ([1, 4, 4, 4, 4, 3], []),
        ([4, 4, 4, 3, 3, 3, 3, 4, 4], []),
        ([3, 4] * 4, []),
        ([4, 4, 4, 3, 4, 4, 4], [(4, 3)]),
    ],
)
def test_build_score_preserves_short_bars(tmp_path, label_format, lengths, pauses):
    assert_score(tmp_path / "a.csv", lengths, [], label_format, pauses)


@pytest.mark.parametrize("rhythms", [[[1, 3]] * 8, [[1, 2.5, 3, 4], [1], [1, 3], [1, 2]] * 2])
def test_build_score_completes_bars_that_end_with_long_note(tmp_path, rhythms):
    notes = [(bar, beat) for bar, beats in enumerate(rhythms) for beat in beats]
    positions = [4 * bar + beat - 1 for bar, beat in notes]
    rows = (
        f"{0.6 * x:.2f},{bar + 1},{beat}\n" for x, (bar, beat) in zip(positions, notes, strict=True)
    )
    (tmp_path / "a.csv").write_text("time,bar,beat\n" + "".join(rows))
    assert build_score(read_labels(tmp_path / "a.csv").events).event_beats.tolist() == positions
