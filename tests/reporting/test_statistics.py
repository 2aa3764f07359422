from itertools import combinations
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from alignbench.cases import Observation
from alignbench.reporting import statistics


def simulate_observations(
    generator, piece_count, recording_count, group_size, sample_size=None, shifts=(0, 0, 0, 0)
):
    """Return each entrant's observations: the sum of per-recording effects and per-case noise."""
    entrants = [[] for _ in shifts]
    for piece in range(piece_count):
        groups = list(combinations(range(recording_count), group_size))
        if sample_size:
            groups = [
                groups[index] for index in generator.choice(len(groups), sample_size, replace=False)
            ]
        recording_effects = generator.normal(size=(recording_count, 1)) + generator.normal(
            size=(recording_count, len(shifts))
        )
        for group in groups:
            scores = (
                recording_effects[list(group)].sum(axis=0)
                + generator.normal(size=len(shifts)) * group_size
                + shifts
            )
            for observations, score in zip(entrants, scores, strict=True):
                observations.append(Observation(str(piece), tuple(map(str, group)), score, 1))
    return entrants


def count_better_entrants(entrants):
    estimates = statistics.compute_estimates(entrants)
    better = estimates.values[:, None] > estimates.values
    return (better & (estimates.p_values < statistics.ALPHA)).sum(axis=0).tolist()


@pytest.mark.parametrize(
    "design",
    [
        pytest.param((3, 9, 2), id="all pairs"),
        pytest.param((4, 11, 2, 5), id="a few pairs"),
        pytest.param((1, 5, 2), id="five recordings"),
        pytest.param((3, 6, 1), id="single recordings"),
        pytest.param((10, 2, 2), id="one pair a piece"),
        pytest.param((1, 16, 4, 10), id="groups scored whole"),
    ],
)
def test_estimate_intervals_cover_and_equal_entrants_rarely_differ(design, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLE_COUNT", 300)
    generator = np.random.default_rng(1)
    covered, separated = [], []
    for _ in range(250):
        estimates = statistics.compute_estimates(simulate_observations(generator, *design))
        covered += list(np.abs(estimates.values) <= estimates.margins)
        separated += list(estimates.p_values[np.triu_indices(4, 1)] < statistics.ALPHA)
    assert np.mean(covered) >= 0.925
    # Where few cases share a recording, this bootstrap is conservative.
    assert np.mean(covered) <= 0.99 or len(design) == 4
    assert np.mean(separated) <= 0.065


def test_margin_of_disjoint_pairs_approximates_stratified_interval():
    scores = np.random.default_rng(4).normal(size=(9, 2))
    observations = [
        Observation(str(piece), pair, score, 1)
        for piece, row in enumerate(scores)
        for pair, score in zip([("a", "b"), ("c", "d")], row, strict=True)
    ]
    variances = stats.sem(scores, axis=1) ** 2 / 81
    expected = variances.sum() ** 0.5 * stats.t.ppf(
        0.975, variances.sum() ** 2 / (variances**2).sum()
    )
    assert expected < statistics.compute_estimates([observations]).margins[0] < 1.15 * expected


def test_estimate_detects_true_differences():
    generator = np.random.default_rng(0)
    counts = [
        count_better_entrants(simulate_observations(generator, 4, 8, 2, shifts=(8, 4, 4, 0)))
        for _ in range(40)
    ]
    assert counts.count([0, 1, 1, 3]) >= 35


def test_paired_test_detects_constant_difference_within_margins():
    (first,) = simulate_observations(np.random.default_rng(0), 2, 8, 2, shifts=(0,))
    second = [observation._replace(total=observation.total - 0.01) for observation in first]
    assert statistics.compute_estimates([first, second]).margins.min() > 0.5
    assert count_better_entrants([first, second, first[::-1]]) == [0, 2, 0]


def test_estimate_matches_t_test_for_single_recordings():
    scores = np.random.default_rng(2).normal(size=(2, 12))
    estimates = statistics.compute_estimates(
        [
            [Observation("", (str(index),), value, 1) for index, value in enumerate(row)]
            for row in scores
        ]
    )
    assert estimates.margins == pytest.approx(
        stats.sem(scores, 1) * stats.t.ppf(0.975, 11), rel=0.04
    )
    assert estimates.p_values[0, 1] == pytest.approx(stats.ttest_rel(*scores).pvalue, abs=0.02)


def test_margin_matches_reference_bootstrap():
    generator = np.random.default_rng(3)
    totals, weights = generator.uniform(size=(2, 7, 7)) * np.triu(np.ones((7, 7)), 1)
    resampled = []
    for _ in range(8000):
        indices = np.ix_(*[generator.integers(7, size=7)] * 2)
        resampled.append(totals[indices].sum() / weights[indices].sum())
    pairs = combinations(range(7), 2)
    observations = [
        Observation("", (str(a), str(b)), totals[a, b], weights[a, b]) for a, b in pairs
    ]
    expected = np.std(resampled) * np.sqrt(7 / 6) * stats.t.ppf(0.975, 6)
    assert statistics.compute_estimates([observations]).margins[0] == pytest.approx(
        expected, rel=0.1
    )


def test_estimate_weights_pieces_equally():
    observations = [Observation("long", ("a",), 1000, 1000), Observation("short", ("a",), 0, 2)]
    assert statistics.compute_estimates([observations]).values[0] == 0.5


@pytest.mark.parametrize(
    "units", [list(combinations("abcd", 2)), [tuple("abcdefgh")], [()] * 9], ids=str
)
def test_estimate_gives_no_interval_for_four_recordings_or_one_case(units):
    estimates = statistics.compute_estimates(
        [[Observation("", unit, index, 1) for index, unit in enumerate(units)]] * 2
    )
    assert np.isnan(estimates.margins).all()
    assert np.isnan(estimates.p_values).all()


@given(st.lists(st.floats(0, 1), min_size=10, max_size=10))
def test_holm_agrees_with_statsmodels(p_values):
    adjusted = statistics.apply_holm_correction(np.array(p_values))
    with mock.patch("gc.collect"):  # statsmodels runs a full collection in each call
        expected = multipletests(p_values, method="holm")[1]
    assert adjusted == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_estimate_of_a_pair_ignores_other_entrants_with_different_units(seed):
    generator = np.random.default_rng(seed)
    entrants = simulate_observations(generator, 3, 6, 2)
    entrants[1] = [observation for observation in entrants[1] if "0" not in observation.recordings]
    entrants[2] = [observation for observation in entrants[1] if observation.piece != "2"]
    joint = statistics.compute_estimates(entrants)
    for pair in map(list, combinations(range(4), 2)):
        separate = statistics.compute_estimates([entrants[index] for index in pair])
        assert separate.margins == pytest.approx(joint.margins[pair])
        assert separate.p_values == pytest.approx(joint.p_values[np.ix_(pair, pair)])


@pytest.mark.parametrize("seed", range(5))
def test_friedman_agrees_with_scipy_when_there_are_ties(seed):
    values = np.random.default_rng(seed).integers(4, size=(9, 5)).astype(float)
    actual, expected = statistics.run_friedman_test(values), stats.friedmanchisquare(*values.T)
    assert (actual.statistic, actual.p_value) == pytest.approx(tuple(expected))
    assert actual.mean_ranks == pytest.approx(stats.rankdata(-values, axis=1).mean(axis=0))


def test_friedman_needs_three_pieces_and_accepts_a_complete_tie():
    assert statistics.run_friedman_test(np.eye(2)) is None
    assert statistics.run_friedman_test(np.ones((4, 3))).p_value == 1
