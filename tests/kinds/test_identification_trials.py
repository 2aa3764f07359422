import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from alignbench import InputError, digest
from alignbench.deviations import compute_piece_sequences, compute_z_scores, extract_n_grams
from alignbench.kinds.identification import sequences
from alignbench.runner.plan import plan_task


def find_window_starts(corpus, case):
    """Return each window's start index in its recording, shape `(trials, rows)`."""
    sequences = [
        compute_z_scores(compute_piece_sequences(piece).seconds) for piece in corpus.pieces
    ]
    features = case.input.data["features"]
    starts = np.empty(features.shape[:2], dtype=int)
    for index in np.ndindex(starts.shape):
        sequence = sequences[case.truth.pieces[index]][case.truth.recordings[index]]
        is_match = (extract_n_grams(sequence, features.shape[2]) == features[index]).all(axis=1)
        [starts[index]] = np.flatnonzero(is_match)
    return starts


def test_trial_has_one_window_start_per_piece(case_factory):
    corpus, [case] = case_factory(lengths=[38], trials=20)
    starts = find_window_starts(corpus, case)
    for trial, pieces in zip(starts, case.truth.pieces, strict=True):
        assert all(len(set(trial[pieces == piece])) == 1 for piece in range(3))
    assert set(starts.ravel()) == {0, 1, 2}


@pytest.mark.parametrize("counts", [(10, 10, 10), (22, 22), (3, 7, 5)])
def test_folds_are_stratified_without_duplicate_recordings(case_factory, counts):
    _, [case] = case_factory(counts)
    data, rows_per_piece = case.input.data, min(counts)
    for trial, labels in enumerate(data["labels"]):
        rows = set(zip(case.truth.pieces[trial], case.truth.recordings[trial], strict=True))
        assert len(rows) == len(labels) == rows_per_piece * len(counts)
        for folds in data["folds"][trial]:
            table = stats.contingency.crosstab(folds, labels).count
            assert table.shape == (min(rows_per_piece, 10), len(counts))
            assert (table == table[:, :1]).all() and np.ptp(table) <= 1
        assert (data["folds"][trial, 0] != data["folds"][trial, 1]).any()


def test_row_order_and_labels_do_not_identify_piece(case_factory):
    _, cases = case_factory(trials=200, repeats=1)
    pieces = np.concatenate([case.truth.pieces for case in cases])
    labels = np.concatenate([case.input.data["labels"] for case in cases])
    assert set(cases[0].input.data) == {"features", "labels", "folds"}
    assert (labels == pieces).mean() == pytest.approx(1 / 3, abs=0.06)
    assert (labels[:, 1:] == labels[:, :-1]).mean() == pytest.approx(9 / 29, abs=0.03)
    position = np.broadcast_to(np.arange(30), labels.shape)
    table = stats.contingency.crosstab(position.ravel(), labels.ravel()).count
    assert stats.chi2_contingency(table).pvalue > 0.01


def test_trial_depends_only_on_seed_and_condition(case_factory):
    def hash_first_trial(**keys):
        case = case_factory(**keys)[1][0]
        return digest({name: array[0] for name, array in case.input.data.items()})

    assert (
        hash_first_trial()
        == hash_first_trial(trials=30, lengths=[5, 9])
        == hash_first_trial(piece_counts=[3])
    )
    assert hash_first_trial() != hash_first_trial(seed=1)


def test_cases_have_expected_conditions_and_ids(case_factory):
    _, cases = case_factory(trials=30, lengths=[1, 5])
    assert [case.condition for case in cases] == [{"length": 1}] * 2 + [{"length": 5}] * 2
    assert cases[1].id == "length-1/trials-26-30"
    _, [case] = case_factory(trials=20, piece_counts=[2])
    assert case.condition == {"length": 5, "pieces": 2}
    assert {frozenset(pieces) for pieces in case.truth.pieces.tolist()} == {
        frozenset(pair) for pair in ((0, 1), (0, 2), (1, 2))
    }


def test_control_sequences_shuffle_or_use_durations(case_factory):
    def sample_features(sequence, length):
        return case_factory(sequence=sequence, lengths=[length])[1][0].input.data["features"]

    for sequence, length in (("shuffled-windows", 9), ("shuffled", 40)):
        unshuffled, shuffled = (
            sample_features("deviations", length),
            sample_features(sequence, length),
        )
        assert (np.sort(unshuffled) == np.sort(shuffled)).all() and (
            unshuffled != shuffled
        ).mean() > 0.7
    assert (
        np.sort(sample_features("deviations", 9)) != np.sort(sample_features("shuffled", 9))
    ).mean() > 0.7
    durations = sample_features("durations", 40)[0]
    assert len(np.unique(durations, axis=0)) == 3
    assert (np.median(durations, axis=1) == 0).all()
    np.testing.assert_allclose(durations.std(axis=1), 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lengths": [5, 41]}, "length 41 is too long, because piece0 has only 40 events"),
        ({"counts": [10]}, "at least 2 pieces"),
        ({"piece_counts": [4]}, "at least 4 pieces"),
        ({"counts": [5, 1]}, "piece1: identification needs two recordings"),
        ({"sequence": "audio"}, "piece0, take0: .* need audio"),
        ({"sequence": "aligned"}, "piece0.*sequence=aligned needs"),
        ({"events": 9000, "lengths": [9000], "trials": 1000}, "the limit is"),
    ],
)
def test_cases_reject_insufficient_data(case_factory, keys, message):
    with pytest.raises(InputError, match=message):
        dict(case_factory(**keys)[1][0].input.data)


def test_audio_is_analysed_once_and_only_when_features_are_read(case_factory, monkeypatch):
    pieces = []

    def detect_annotated_times(piece, registry):
        pieces.append(piece.name)
        return [SimpleNamespace(seconds=item.event_seconds) for item in piece.performances]

    monkeypatch.setattr(sequences, "detect_event_times", detect_annotated_times)
    keys = {"lengths": [1, 5], "trials": 30, "piece_counts": [2, 3]}
    (_, actual), (_, expected) = case_factory(sequence="audio", **keys), case_factory(**keys)
    for case, other in zip(actual, expected, strict=True):
        assert digest(case.truth, case.input.data["folds"]) == digest(
            other.truth, other.input.data["folds"]
        )
    assert not pieces
    for case, other in zip(actual, expected, strict=True):
        assert digest(pickle.loads(pickle.dumps(case.input.data))) == digest(other.input.data)
    assert pieces == ["piece0", "piece1", "piece2"]


def test_plan_task_reports_failed_audio_analysis(monkeypatch):
    def reject_audio(piece, registry):
        raise InputError("silent")

    monkeypatch.setattr(sequences, "detect_event_times", reject_audio)
    with pytest.raises(InputError, match="identification: silent"):
        plan_task("identification", settings={"sequence": "audio"})
