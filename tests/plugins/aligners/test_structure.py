"""Repeats, reordering, false starts and pauses, on generated music."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench import Recording, build_occurrences
from alignbench.cli.align_summary import describe_structure
from alignbench.core.notes import Notes
from alignbench_datasets.synthesis.rendered_audio import Instrument, RenderedAudio
from alignbench_plugins.aligners.onset_dtw.jump_alignment import find_jump_path

SECTION_NOTES = 24


@pytest.fixture
def play(aligner):
    """Return a function that renders sections such as "A A B", of random notes.

    "a" is written-out A, with events of its own. "A:12" stops after 12 notes. A number is a pause.
    """

    def render_form(form, seed=0, cents=0):
        rng, time, rows = np.random.default_rng(seed), 0.5, []
        for item in form.split():
            if item[0].isdigit():
                time += float(item)
                continue
            name, _, count = item.partition(":")
            pitches = np.random.default_rng(ord(name.upper())).integers(50, 80, SECTION_NOTES)
            for index, pitch in enumerate(pitches[: int(count or SECTION_NOTES)]):
                rows.append((time, pitch, SECTION_NOTES * ord(name) + index))
                time += rng.uniform(0.9, 1.1) * (0.25 + 0.02 * seed)
        starts, pitches, events = map(np.array, zip(*rows, strict=True))
        notes = Notes(starts, starts + 0.25, pitches, np.full(len(starts), 70))
        event_seconds = np.full(SECTION_NOTES * 128, np.nan)
        np.fmin.at(event_seconds, events, starts)
        return replace(
            aligner.get_performance("march", 0),
            audio=replace(RenderedAudio(notes, Instrument.from_name()), cents=cents),
            event_seconds=event_seconds,
            occurrences=build_occurrences(events, starts),
            notes=None,
            unlabelled=None,
        )

    return render_form


@pytest.mark.parametrize(
    "forms",
    [
        ("A A B C", "A B C"),
        ("A B C", "A B B B C"),
        ("A A B C D", "A B C C D"),
        ("A A B a B a", "A B a"),
        ("A B C D A B", "A B C D"),
        ("A B C A B C", "A B C"),
    ],
    ids=str,
)
def test_onset_dtw_matches_every_pass_and_keeps_first(aligner, play, forms):
    performances = play(forms[0], 0), play(forms[1], 1)
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_occurrence_rate(alignment, *performances) >= 0.97
    assert aligner.compute_hit_rate(alignment, *performances) >= 0.98


@pytest.mark.parametrize("form", ["C A B", "C B A", "B A D C"])
def test_onset_dtw_matches_reordered_sections(aligner, play, form):
    performances = play(" ".join(sorted(form.split())), 0), play(form, 1)
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_occurrence_rate(alignment, *performances) >= 0.97


@pytest.mark.parametrize(
    "forms", [("A B C a b D", "b D C a A B"), ("A B a C D", "D B a C A")], ids=str
)
def test_onset_dtw_matches_reordered_section_to_unused_copy(aligner, play, forms):
    performances = play(forms[0], 0), play(forms[1], 1)
    for pair in performances, performances[::-1]:
        assert aligner.compute_occurrence_rate(aligner.run_entrant(*pair), *pair) >= 0.96


def test_onset_dtw_matches_interchangeable_copies_once_with_low_confidence(aligner, play):
    first, second = play("B A C a D", 0), play("a B D A E C", 1)
    alignment = aligner.run_entrant(first, second)
    rows = np.vstack([np.column_stack([s.seconds, s.confidence]) for s in alignment.segments])
    onsets = np.sort(first.occurrences["seconds"])
    confidence = [
        rows[np.abs(rows[:, 0] - seconds) < 1, 2].mean()
        for seconds in onsets[SECTION_NOTES // 2 :: SECTION_NOTES]
    ]
    for source, performance in enumerate((first, second)):
        queries = np.sort(performance.occurrences["seconds"])[SECTION_NOTES // 2 :: SECTION_NOTES]
        indices, _ = alignment.transfer_all(queries, source, 1 - source)
        assert indices.tolist() == [[0, 1, 2, 3, 4], [0, 1, 2, 3, 5]][source]
    assert max(confidence[1::2]) < 0.7
    assert min(confidence[::2]) > 0.9


@pytest.mark.parametrize("copy_index", [1, 3])
def test_onset_dtw_anchor_selects_interchangeable_copy(aligner, play, copy_index):
    first, second = play("B A C a D", 0), play("a B D A E C", 1)
    expected, queries = (
        np.sort(performance.occurrences["seconds"]).reshape(-1, SECTION_NOTES)
        for performance in (first, second)
    )
    alignment = aligner.run_entrant(
        first, second, anchors=[[expected[copy_index, 9], queries[0, 9]]]
    )
    _, actual = alignment.transfer_all(queries[[0, 3], 15], 1, 0)
    assert actual == pytest.approx(expected[[copy_index, 4 - copy_index], 15], abs=0.05)


@pytest.mark.parametrize("forms", [("A B C b D", "A E C b D"), ("A B C b D", "A C b D")], ids=str)
def test_onset_dtw_does_not_fill_gap_with_later_copy(aligner, play, forms):
    performances = play(forms[0], 0), play(forms[1], 1)
    for pair in performances, performances[::-1]:
        assert len(aligner.run_entrant(*pair).segments) == 1


def test_onset_dtw_divides_overlap_at_cut_between_similar_bars(aligner, play):
    performances = play("A B:8 C b:8 D", 0), play("A B:8 D", 1)
    alignment = aligner.run_entrant(*performances)
    queries = performances[1].occurrences["seconds"]
    assert len(alignment.transfer_all(queries, 1, 0)[0]) == len(queries)


def test_describe_structure_reports_repeat_and_order_in_group(aligner, play, tmp_path):
    paths = [tmp_path / f"{name}.wav" for name in "abc"]
    for seed, (path, form) in enumerate(zip(paths, ["A B C", "A B B C", "C A B"], strict=True)):
        soundfile.write(path, aligner.read_samples(play(form, seed)), aligner.rate)
    messages = describe_structure(alignbench.align(paths))
    assert [message.partition(":")[0] for message in messages] == [
        "b.wav repeats or restarts passages of a.wav",
        "c.wav has the passages of a.wav in another order",
    ]


@pytest.mark.parametrize("form", ["A:14 2 A B C", "A B:14 2 B C", "A:18 2 A:12 2 A B C"])
def test_onset_dtw_prefers_complete_take_to_false_start(aligner, play, form):
    first, second = play("A B C", 0), play(form, 1)
    alignment = aligner.run_entrant(first, second)
    last_takes = dict(second.occurrences[["event", "seconds"]].tolist())
    expected = [last_takes[event] for event in first.occurrences["event"]]
    assert alignment.transfer(first.occurrences["seconds"]) == pytest.approx(expected, abs=0.05)
    assert aligner.compute_occurrence_rate(alignment, first, second) >= 0.95


@pytest.mark.parametrize("form", ["A B C a b D", "A B C a D", "A B E C a b D"])
def test_onset_dtw_gives_recapitulation_no_segment(aligner, play, form):
    alignment = aligner.run_entrant(play("A B C a b D", 0), play(form, 1))
    assert len(alignment.segments) == 1


def test_onset_dtw_anchor_selects_whole_second_pass(aligner, play):
    twice, once = play("A B B C", 0), play("A B C", 1)
    expected = np.sort(twice.occurrences["seconds"])[2 * SECTION_NOTES : 3 * SECTION_NOTES]
    queries = once.occurrences["seconds"][SECTION_NOTES : 2 * SECTION_NOTES]
    alignment = aligner.run_entrant(twice, once, anchors=[[expected[10], queries[10]]])
    assert alignment.transfer(queries, 1, 0) == pytest.approx(expected, abs=0.05)
    assert aligner.compute_occurrence_rate(alignment, twice, once) >= 0.97


@pytest.mark.parametrize("pauses", [(0, 5), (3, 12), (15, 25)])
def test_onset_dtw_matches_pause_and_adjacent_notes(aligner, play, pauses):
    performances = [play(f"A {seconds} B", seed) for seed, seconds in enumerate(pauses)]
    alignment = aligner.run_entrant(*performances)
    assert not np.isnan(alignment.seconds).any()
    assert aligner.compute_hit_rate(alignment, *performances) == 1


def test_onset_dtw_gives_closing_applause_no_counterpart(aligner):
    live, studio = (
        aligner.get_performance("march", 0, applause={}),
        aligner.get_performance("march", 1),
    )
    alignment = aligner.run_entrant(live, studio)
    assert np.isnan(alignment.transfer(live.audio.get_duration() - np.array([1, 6]))).all()
    assert aligner.compute_hit_rate(alignment, live, studio) >= 0.98


def test_onset_dtw_confidence_falls_at_jump(aligner, play):
    first, second = play("A B C D", 0), play("A B D", 1)
    alignment = aligner.run_entrant(first, second)
    before_cut = alignment.confidence[: np.isnan(alignment.seconds).any(axis=1).argmax()]
    assert before_cut[-3:].max() < np.median(before_cut)


@pytest.mark.parametrize(
    "forms",
    [
        ("A B B C", "A B C", "A B C"),
        ("A A B C", "A B C C", "A B C", "A A B C"),
        ("A B C", "C A B", "A B C"),
    ],
    ids=str,
)
def test_consensus_matches_every_pass(aligner, play, forms):
    performances = [play(form, seed) for seed, form in enumerate(forms)]
    alignment = aligner.run_entrant(*performances)
    assert aligner.compute_occurrence_rate(alignment, *performances) >= 0.95


def test_tuning_follows_steps_between_joined_takes(aligner, play):
    expected = [40, -40, 30]
    takes = [aligner.read_samples(play("A B C", cents=cents)) for cents in expected]
    recording = Recording.from_samples(np.concatenate(takes), aligner.rate)
    cents = recording.feature("pitch-onsets").values[:, -1] - 128.0
    assert [np.median(part) for part in np.array_split(cents, 3)] == pytest.approx(expected, abs=4)


@pytest.mark.parametrize("seed", range(20))
def test_jump_path_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(2, 10, 2)
    left, right = rng.normal(size=(height, 3)), rng.normal(size=(width, 3))
    stalls, jump_cost = (rng.random(height), rng.random(width)), rng.uniform(0.5, 4)
    penalties, exempt_columns = rng.random(width), np.sort(rng.integers(0, width, (height, 2)))
    rewards = left @ right.T - penalties
    for row, (start, stop) in zip(rewards, exempt_columns, strict=True):
        row[start:stop] += penalties[start:stop]

    def score_start(i, j):
        return max(-jump_cost, -stalls[0][:i].sum() - stalls[1][:j].sum())

    def score_end(i, j):
        return max(0, jump_cost - stalls[0][i + 1 :].sum() - stalls[1][j + 1 :].sum())

    def score_step(i, j, di, dj):
        stall_score = min(rewards[i, j], 0) - di * stalls[0][i] - dj * stalls[1][j]
        return 2 * rewards[i, j] if di and dj else stall_score

    @cache
    def score_cell(i, j):
        jumps = [score_cell(*cell) - jump_cost for cell in np.ndindex(i, width)]
        steps = [
            score_cell(i - di, j - dj) + score_step(i, j, di, dj)
            for di, dj in ((1, 1), (1, 0), (0, 1))
            if i >= di and j >= dj
        ]
        return max([max([score_start(i, j), *jumps]) + 2 * rewards[i, j], *steps])

    segments = find_jump_path(left, right, stalls, jump_cost, penalties, exempt_columns)
    actual = (
        score_start(*segments[0][0]) + score_end(*segments[-1][-1]) + jump_cost if segments else 0
    )
    for segment in segments:
        steps = np.diff(segment, axis=0, prepend=segment[:1] - 1)
        actual += sum(score_step(*row) for row in np.hstack([segment, steps])) - jump_cost
    expected = max(score_cell(*cell) + score_end(*cell) for cell in np.ndindex(height, width))
    assert actual == pytest.approx(max(expected, 0))
