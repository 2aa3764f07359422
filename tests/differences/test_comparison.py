"""The comparison of notes, loudness and tempo, on generated profiles with known differences."""

import numpy as np
import pytest
from scipy import stats

from alignbench import Alignment, SegmentedAlignment
from alignbench.differences.comparison import compare_profiles
from alignbench.differences.landmarks import Landmarks
from alignbench.differences.naming import estimate_key_signature, format_pitch, format_time
from alignbench.differences.profile import HOP_SECONDS, PITCHES, Profile

NOTE_COUNT = 60
PARTIAL_SEMITONES = 0, 12, 19, 24
MELODY = np.random.default_rng(0).integers(60, 84, NOTE_COUNT)


def generate_take(rng, pitches=MELODY, decibels=0.0, tempo=1.0):
    """Return a profile of one note per 0.5 s, where pitch 0 is a rest, and the notes' times."""
    durations = 0.5 * rng.uniform(0.8, 1.25) * rng.lognormal(0, 0.04, len(pitches)) / tempo
    frames = np.rint((1 + np.r_[0, np.cumsum(durations)]) / HOP_SECONDS).astype(int)
    onsets, sustains, levels = np.zeros((3, frames[-1] + 50, len(PITCHES)), np.uint8)
    powers = np.zeros(len(onsets))
    gains = 10 ** ((rng.normal(rng.uniform(-20, 0), 1.5, len(pitches)) + decibels) / 10)
    levels[:] = 150
    for pitch, start, stop, gain in zip(pitches, frames, frames[1:], gains, strict=False):
        powers[start:stop] = gain
        if pitch:
            column = pitch - PITCHES[0]
            onsets[start : start + 2, column] = rng.integers(235, 255)
            sustains[start : start + 18, column] = 240
            for index, interval in enumerate(PARTIAL_SEMITONES):
                levels[start : start + 18, column + interval] = 250 - 12 * index - np.arange(18)
    profile = Profile(onsets=onsets, sustains=sustains, levels=levels, powers=powers)
    return profile, frames * HOP_SECONDS


def compare_takes(changes, first_group=None, seed=0, **options):
    rng = np.random.default_rng(seed)
    profiles, seconds = zip(*(generate_take(rng, **change) for change in changes), strict=True)
    alignment = Alignment(np.column_stack(seconds))
    return compare_profiles(profiles, alignment, first_group, **options), seconds


def replace_note(index, pitch):
    return {"pitches": np.where(np.arange(NOTE_COUNT) == index, pitch, MELODY)}


def change_passage(start, inside, outside):
    return np.where(np.isin(np.arange(NOTE_COUNT), range(start, start + 8)), inside, outside)


def test_compare_profiles_measures_each_kind_of_difference():
    changes = [
        replace_note(5, MELODY[5] + 1),
        replace_note(15, 0),
        {"decibels": change_passage(25, -8, 0)},
        {"tempo": change_passage(40, 1.4, 1)},
        {},
        {},
    ]
    comparison, seconds = compare_takes(changes)
    wrong, missing, loudness, tempo = findings = comparison.select_findings()
    assert [finding.recording for finding in findings] == [0, 1, 2, 3]
    assert (wrong.kind, wrong.pitch, wrong.expected_pitch) == ("wrong", MELODY[5] + 1, MELODY[5])
    assert (missing.kind, missing.expected_pitch) == ("missing", MELODY[15])
    assert (loudness.kind, loudness.amount) == ("loudness", pytest.approx(-8, abs=1.5))
    assert (tempo.kind, tempo.amount) == ("tempo", pytest.approx(1.4, abs=0.1))
    assert missing.recording_seconds[0, 1] == pytest.approx(seconds[1][15], abs=0.05)
    assert loudness.recording_seconds[:, 2] == pytest.approx(seconds[2][[25, 33]], abs=1)


@pytest.mark.parametrize(("size", "first_group"), [(1, None), (5, range(5))])
def test_compare_profiles_gives_passage_p_value_only_between_groups(size, first_group):
    change = {"decibels": change_passage(25, -9, 0), "tempo": change_passage(40, 1.4, 1)}
    comparison, _ = compare_takes([change] * size + [{}] * 5, first_group)
    findings = comparison.select_findings()
    assert [finding.kind for finding in findings] == ["loudness", "tempo"]
    assert [finding.is_notable for finding in findings] == [first_group is None] * 2
    is_untested = [np.isnan(finding.p_value) for finding in comparison.candidates]
    assert is_untested == [first_group is None] * len(comparison.candidates)


def test_compare_profiles_does_not_predict_tempo_from_common_timeline():
    rng = np.random.default_rng(0)
    tempi = rng.lognormal(0, 0.09, (3, NOTE_COUNT))
    tempi[0] *= change_passage(40, 1.5, 1)
    (finding,) = compare_takes([{"tempo": row} for row in tempi])[0].select_findings()
    assert (finding.kind, finding.recording) == ("tempo", 0)


def test_select_findings_lists_ordinary_passage_only_as_padding():
    changes = [{"decibels": row} for row in np.random.default_rng(1).normal(0, 4, (6, NOTE_COUNT))]
    changes[0] |= replace_note(15, 0)
    comparison, _ = compare_takes(changes)
    assert [finding.kind for finding in comparison.select_findings()] == ["missing"]
    assert {finding.kind for finding in comparison.select_findings(2)} == {"missing", "loudness"}


@pytest.mark.parametrize("count", [3, 6])
def test_compare_profiles_finds_added_note(count):
    rng = np.random.default_rng(0)
    profiles, seconds = zip(*(generate_take(rng) for _ in range(count)), strict=True)
    start = round(seconds[1][20] / HOP_SECONDS)
    for values in profiles[1].onsets, profiles[1].sustains, profiles[1].levels:
        frames = values[start : start + 18]
        np.maximum(frames, np.roll(frames, -2, axis=1), out=frames)
    (finding,) = compare_profiles(profiles, Alignment(np.column_stack(seconds))).select_findings()
    assert (finding.kind, finding.recording, finding.pitch) == ("added", 1, MELODY[20] - 2)


@pytest.mark.parametrize("delay_frames", [15, 40])
def test_compare_profiles_ignores_late_note(delay_frames):
    rng = np.random.default_rng(0)
    profiles, seconds = zip(*(generate_take(rng) for _ in range(4)), strict=True)
    start, column = round(seconds[0][20] / HOP_SECONDS), MELODY[20] - PITCHES[0]
    for values in profiles[0].onsets, profiles[0].sustains, profiles[0].levels:
        frames = slice(start, start + delay_frames + 13)
        values[frames, column] = np.roll(values[frames, column], delay_frames)
    assert compare_profiles(profiles, Alignment(np.column_stack(seconds))).select_findings() == []


@pytest.mark.parametrize(("count", "first_group"), [(3, None), (6, None), (9, range(4))])
def test_compare_profiles_bounds_false_alarms(count, first_group):
    trial_count, alpha = 15, 0.2
    alarm_count = sum(
        bool(compare_takes([{}] * count, first_group, seed, alpha=alpha)[0].select_findings())
        for seed in range(trial_count)
    )
    assert alarm_count <= stats.binom.ppf(0.99, trial_count, alpha)


@pytest.mark.parametrize(("size", "p_value"), [(2, np.nan), (5, 1 / 126)])
def test_compare_profiles_tests_groups_only_if_large_enough(size, p_value):
    comparison, _ = compare_takes([{}] * size + [replace_note(30, 0)] * size, range(size))
    first = comparison.select_findings()[0]
    assert (first.kind, first.recording, first.pitch) == ("added", None, MELODY[30])
    assert first.p_value == pytest.approx(p_value, nan_ok=True)
    assert comparison.is_tested == (size == 5)


def test_compare_profiles_tests_repeat_that_one_recording_takes():
    rng = np.random.default_rng(0)
    pitches = np.r_[MELODY, replace_note(10, MELODY[10] - 2)["pitches"][:30]]
    takes = [generate_take(rng, pitches), *(generate_take(rng) for _ in range(3))]
    profiles, (own, *others) = zip(*takes, strict=True)
    repeat = np.column_stack([own[NOTE_COUNT:], others[0][:31], np.full((31, 2), np.nan)])
    rows = np.column_stack([own[: NOTE_COUNT + 1], *others])
    alignment = SegmentedAlignment(rows, segments=[Alignment(rows), Alignment(repeat)])
    (finding,) = compare_profiles(profiles, alignment).select_findings()
    assert (finding.kind, finding.recording) == ("wrong", 0)
    expected_seconds = [own[NOTE_COUNT + 10], *(seconds[10] for seconds in others)]
    assert finding.recording_seconds[0] == pytest.approx(expected_seconds, abs=0.05)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(
    "pitches", [MELODY, MELODY[:2], 0 * MELODY], ids=["long", "short", "rests"]
)
def test_compare_profiles_finds_nothing_in_copies(count, pitches):
    profile, seconds = generate_take(np.random.default_rng(0), pitches)
    comparison = compare_profiles([profile] * count, Alignment(np.tile(seconds[:, None], count)))
    assert comparison.select_findings() == []


@pytest.mark.parametrize(
    ("scale", "pitch", "expected"),
    [(60, 66, "F♯4"), (60, 70, "B♭4"), (64, 63, "D♯4"), (56, 61, "D♭4"), (56, 59, "B3")],
)
def test_format_pitch_spells_by_key(scale, pitch, expected):
    key_signature = estimate_key_signature(scale + np.array([0, 2, 4, 5, 7, 9, 11]))
    assert format_pitch(pitch, key_signature) == expected


def test_format_time_carries_rounded_seconds():
    assert format_time(59.97) == "1:00.0"


@pytest.mark.parametrize(
    ("interval", "expected"),
    [((2.97, 2.97), "bar 2"), ((2.8, 7.1), "bars 2–3"), ((0, 0), ""), ((12, 12), "")],
)
def test_landmarks_describe_interval(interval, expected):
    landmarks = Landmarks(np.array([1.0, 3, 5, 7]), ["1", "2", "3", "4"], "bar", 9)
    assert landmarks.describe_interval(*interval) == expected
