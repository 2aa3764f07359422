"""`consensus` on groups of generated performances."""

import numpy as np
import pytest

from alignbench import InputError, NoMatch, Recording
from alignbench_plugins.aligners.consensus import learning
from alignbench_plugins.notes.features import compute_notes_and_tuning


def test_consensus_is_independent_of_recording_order(aligner):
    performances = [aligner.get_performance("waltz", k) for k in range(4)]
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.99
    assert not np.isnan(alignment.seconds).any()
    assert aligner.run_entrant(*performances[::-1]).seconds[:, ::-1] == pytest.approx(
        alignment.seconds
    )


def test_consensus_equals_onset_dtw_for_two_recordings(aligner):
    performances = aligner.get_performance("march", 0), aligner.get_performance("march", 1)
    alignment = aligner.run_entrant(*performances, entrant="consensus")
    assert (alignment.seconds == aligner.run_entrant(*performances).seconds).all()
    assert alignment.findings["unmatched"] == []


def test_consensus_excludes_unrelated_and_silent_recordings(aligner):
    matching = [aligner.get_performance("march", k) for k in range(3)]
    silent = aligner.replace_audio(matching[0], np.zeros(30_000), matching[0].event_seconds)
    unrelated = aligner.get_performance(
        "waltz", 0, tempo={"factor": 0.5}
    )  # the longest, so it is tried first
    alignment = aligner.run_entrant(unrelated, matching[0], silent, *matching[1:])
    assert alignment.findings["unmatched"] == [0, 2]
    assert alignment.findings["key_shift_semitones"] == [None, 0, None, 0, 0]
    assert np.isnan(alignment.seconds[:, [0, 2]]).all()
    assert alignment.seconds[:, [1, 3, 4]] == pytest.approx(aligner.run_entrant(*matching).seconds)


def test_consensus_raises_no_match_for_different_pieces(aligner):
    with pytest.raises(NoMatch):
        aligner.run_entrant(
            *(aligner.get_performance(piece, 0) for piece in ("march", "waltz", "toccata"))
        )


def test_consensus_aligns_excerpt_cut_transposition_and_applause(aligner):
    performances = [
        aligner.get_performance("nocturne", 0, excerpt={}),
        aligner.get_performance("nocturne", 1, transpose={"semitones": 2}, cut={}),
        aligner.get_performance("nocturne", 2, applause={"inside_seconds": 6}),
        aligner.get_performance("nocturne", 3, transpose={"cents": -101}),
    ]
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.97
    assert aligner.count_false_matches(alignment, performances, 3, 0) <= 3
    assert aligner.count_false_matches(alignment, performances, 2, 1) <= 3
    assert alignment.findings["key_shift_semitones"] == [0, 2, 0, -1]


@pytest.mark.parametrize("paused_count", [1, 2, 3])
def test_consensus_maps_across_long_pause(aligner, paused_count):
    pause = {"silence": {"inside_seconds": 30}}
    performances = [
        aligner.get_performance("waltz", k, **(pause if k < paused_count else {})) for k in range(4)
    ]
    alignment = aligner.run_entrant(*performances)
    last_row = np.flatnonzero(alignment.seconds[:, 0] <= performances[0].event_seconds[-1])[-1]
    assert not np.isnan(alignment.seconds[:last_row]).any()
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.98


def test_consensus_aligns_overlapping_excerpts(aligner):
    def extract_range(index, start, stop):
        performance = aligner.get_performance("nocturne", index)
        times = performance.event_seconds
        begin, end = np.quantile(times, [start, stop], method="nearest") - 0.06
        samples = aligner.read_samples(performance)[
            round(max(begin, 0) * aligner.rate) : round(end * aligner.rate)
        ]
        event_seconds = np.where((times > begin) & (times < end), times - max(begin, 0), np.nan)
        return aligner.replace_audio(performance, samples, event_seconds)

    performances = [
        extract_range(index, *span)
        for index, span in enumerate([(0, 0.7), (0.3, 1), (0.4, 1), (0.72, 1)])
    ]
    alignment = aligner.run_entrant(*performances)
    assert alignment.findings["unmatched"] == []
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.97


def test_consensus_aligns_group_with_skipped_repeat(aligner):
    performances = [
        aligner.get_performance("nocturne", k, repeat={"taken": k < 2, "share": 0.3})
        for k in range(4)
    ]
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.97
    assert aligner.count_false_matches(alignment, performances, 0, 3) <= 4


def test_find_largest_group_starts_timeline_without_repeat(aligner):
    notes = [
        compute_notes_and_tuning(Recording(performance.audio))[0]
        for k in range(3)
        for performance in [
            aligner.get_performance("nocturne", k, repeat={"taken": k < 2, "share": 0.3})
        ]
    ]
    group = learning.find_largest_group(notes, np.empty((0, 3)), None)
    assert next(iter(group.semitones)) == 2
    assert len(group) == 3


def test_consensus_call_count_is_linear_in_recording_count(aligner, monkeypatch):
    calls = []
    for name in "match_notes", "refine_segment":
        function = getattr(learning, name)
        monkeypatch.setattr(learning, name, lambda *a, f=function: calls.append(f) or f(*a))
    aligner.run_entrant(*(aligner.get_performance("march", k) for k in range(5)))
    assert len(calls) == 4 + 5


def test_consensus_anchor_affects_only_its_recording(aligner):
    performances = [aligner.get_performance("waltz", k) for k in range(4)]
    anchors = np.full((len(performances[0].event_seconds[::4]), 4), np.nan)
    anchors[:, 0], anchors[:, 1] = (
        performances[0].event_seconds[::4],
        performances[1].event_seconds[::4],
    )
    anchors[9, 2] = performances[2].event_seconds[36] + 0.1
    alignment = aligner.run_entrant(*performances, anchors=anchors)
    assert (alignment.transfer(anchors[:, 0], 0, 1) == anchors[:, 1]).all()
    assert alignment.transfer(anchors[9, 0], 0, 2) == anchors[9, 2]
    assert alignment.transfer(anchors[:, 0], 0, 3) == pytest.approx(
        performances[3].event_seconds[::4], abs=0.04
    )


def test_consensus_rejects_cyclic_anchors(aligner):
    anchors = [[1, 2, np.nan], [np.nan, 3, 4], [0.5, np.nan, 5]]
    with pytest.raises(InputError, match="contradict"):
        aligner.run_entrant(
            *(aligner.get_performance("march", k) for k in range(3)), anchors=anchors
        )
