"""The hierarchical CPM: its kernels against enumeration, its calibration, and planted structure."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from alignbench import InputError, Recording, align_with
from alignbench_plugins.cpm import fit_hierarchical
from alignbench_plugins.cpm.hierarchical import kernels
from alignbench_plugins.cpm.hierarchical.diagnostics import compute_split_r_hat
from benchmarks.hb_cpm_calibration import compute_rank_p_values

SHORT_CHAINS = {"warmup": 15, "draws": 15}
LENGTH = 160


def generate_series(classes, differences, seed=0):
    """Return warped noisy copies of one trace, and the trace position of each of their frames.

    `differences` maps a class to the bin, first position and last position that it raises.
    """
    rng = np.random.default_rng(seed)
    trace = 2 + 3 * gaussian_filter1d(rng.normal(size=(LENGTH, 8)), 2, axis=0)
    series, positions = [], []
    for label in classes:
        increments = np.exp(2 * gaussian_filter1d(rng.normal(size=rng.integers(140, 180)), 10))
        path = np.interp(increments.cumsum(), [increments[0], increments.sum()], [0, LENGTH - 1])
        frames = np.transpose([np.interp(path, np.arange(LENGTH), column) for column in trace.T])
        if label in differences:
            bin_index, first, last = differences[label]
            frames[(path >= first) & (path <= last), bin_index] += 2
        series.append(frames + rng.normal(0, 0.15, frames.shape))
        positions.append(path)
    return series, positions


def list_differences(fitted, positions):
    """Return the class, bin, first position and last position of each difference in `fitted`."""
    step_positions = np.interp(fitted.frames()[:, 0], np.arange(len(positions[0])), positions[0])
    return sorted(
        (d.class_index, d.bin_index, *step_positions[[d.first_step, d.last_step]])
        for d in fitted.find_differences()
    )


def assert_frequencies_match(draws, outcomes, weights):
    counts = np.array([draws.count(outcome) for outcome in outcomes])
    assert counts.sum() == len(draws)
    assert stats.chisquare(counts, len(draws) * weights / weights.sum()).pvalue > 0.001


def test_sample_path_matches_enumeration():
    rng = np.random.default_rng(0)
    frames, template = rng.normal(size=(2, 5, 2)).astype(np.float32)
    low, high, jumps = (
        np.array([0, 0, 0, 2, 4]),
        np.array([1, 3, 4, 5, 5]),
        np.array([2, 5, 3]) / 10,
    )
    paths = [
        path
        for path in itertools.product(*map(range, low, high, strict=True))
        if set(np.diff(path)) <= {0, 1, 2}
    ]
    sigma = np.array([1.5, 2], np.float32)
    weights = [
        jumps[np.diff(path)].prod() * stats.norm.pdf(frames, template[list(path)], sigma).prod()
        for path in paths
    ]
    draws = [
        tuple(kernels.sample_path(frames, template, 1 / sigma, low, high, jumps, uniforms))
        for uniforms in rng.random((5000, 5))
    ]
    assert_frequencies_match(draws, paths, np.array(weights))


def test_sample_binary_chains_matches_enumeration():
    log_ratios, transitions = np.array([0.5, -1, 1.5]), np.array([[0.8, 0.2], [0.4, 0.6]])
    outcomes = list(itertools.product((0, 1), repeat=3))
    weights = [
        (0.7, 0.3)[s[0]] * transitions[s[:-1], s[1:]].prod() * np.exp(log_ratios @ s)
        for s in outcomes
    ]
    uniforms = np.random.default_rng(0).random((3, 5000))
    draws = kernels.sample_binary_chains(
        np.tile(log_ratios[:, None], 5000), 0.3, 0.2, 0.4, uniforms
    )
    assert_frequencies_match(list(map(tuple, draws.T.tolist())), outcomes, np.array(weights))


def test_sample_random_walks_matches_dense_posterior():
    precision, information = np.array([2, 0, 1, 0.5]), np.array([1, 0, -2, 3])
    increments = np.diff(np.eye(4), axis=0)
    covariance = np.linalg.inv(np.diag(precision) + increments.T @ increments / 0.7)
    # A draw is affine in the normals: zeros give the mean, and unit vectors a covariance factor.
    evidence = (np.tile(values[:, None], 5).astype(float) for values in (precision, information))
    draws = kernels.sample_random_walks(*evidence, np.full(5, 0.7), np.eye(4, 5))
    factor = draws[:, :4] - draws[:, 4:]
    np.testing.assert_allclose(draws[:, 4], covariance @ information)
    np.testing.assert_allclose(factor @ factor.T, covariance)


def test_sampler_ranks_are_uniform_under_simulation():
    p_values = compute_rank_p_values(replicate_count=60, draw_count=3, thinning=10)
    assert min(p_values.values()) > 0.01 / len(p_values), p_values


def test_split_r_hat_detects_offset_and_drift():
    noise = np.random.default_rng(0).normal(size=(4, 500))
    offset, drift = noise + 2 * np.arange(4)[:, None], noise + np.linspace(0, 6, 500)
    r_hat = compute_split_r_hat(np.stack([noise, offset, drift, np.full((4, 500), 0.1)], axis=-1))
    assert r_hat[0] == pytest.approx(1, abs=0.01) and r_hat[1:3].min() > 1.5 and r_hat[3] == 1
    # The halves have means 1 and 5 and variance 2.
    assert compute_split_r_hat(np.array([[0, 2, 4, 6]])) == pytest.approx(np.sqrt((1 + 8) / 2))


@pytest.mark.parametrize(
    "options",
    [{"classes": ["a", "b", None, None, None, float("nan")]}, {"class_count": 2}],
    ids=["partly labelled", "unlabelled"],
)
def test_fit_hierarchical_recovers_planted_classes_difference_and_paths(options):
    classes = [0, 1, 1, 0, 1, 0]
    series, positions = generate_series(classes, {1: (3, 60, 75)})
    fitted = fit_hierarchical(series, **options, **SHORT_CHAINS)
    np.testing.assert_allclose(fitted.class_probabilities, np.eye(2)[classes], atol=0.01)
    np.testing.assert_allclose(list_differences(fitted, positions), [(1, 3, 60, 75)], atol=1.5)
    assert fitted.find_differences()[0].effect_size * fitted.sigma[3] == pytest.approx(2, abs=0.3)
    for path, expected in zip(fitted.paths, positions, strict=True):
        assert np.abs(np.interp(path, fitted.paths[0], positions[0]) - expected).mean() < 0.6


def test_fit_hierarchical_attributes_differences_to_single_series():
    series, positions = generate_series(range(5), {1: (0, 20, 35), 4: (6, 100, 115)})
    actual = list_differences(fit_hierarchical(series, range(5), **SHORT_CHAINS), positions)
    assert [difference[:2] for difference in actual] == [(1, 0), (4, 6)]
    np.testing.assert_allclose(actual, [(1, 0, 20, 35), (4, 6, 100, 115)], atol=2)


@pytest.mark.parametrize("classes", [None, [0, 0, 0, 1, 1, 1], range(6)])
def test_fit_hierarchical_finds_no_difference_in_equal_classes(classes):
    fitted = fit_hierarchical(generate_series(range(6), {})[0], classes, **SHORT_CHAINS)
    assert fitted.find_differences(0.5) == []


def test_find_differences_ignores_change_in_one_series_of_class():
    series, _ = generate_series(range(6), {5: (3, 60, 75)})
    series[5][:, 3] += 2 * (series[5][:, 3] - generate_series(range(6), {})[0][5][:, 3])
    fitted = fit_hierarchical(series, [0, 0, 0, 1, 1, 1], **SHORT_CHAINS)
    assert fitted.difference_probabilities[1, :, 3].max() > 0.95
    assert fitted.find_differences() == []


def test_fit_hierarchical_is_deterministic_for_seed():
    series, _ = generate_series(range(3), {})
    first, repeated, reseeded = (
        fit_hierarchical(series, warmup=0, draws=4, seed=seed).parent_trace for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated) and not np.array_equal(first, reseeded)


@pytest.mark.parametrize(
    "series",
    [
        [np.zeros((30, 3))] * 3,
        [np.arange(40.0)] * 3,
        [np.ones((1, 2)), np.ones((2, 2)), np.ones((50, 2))],
        [1e25 * np.sin(np.arange(length) / 3) for length in (40, 44, 50)],
        [1e-25 * np.sin(np.arange(length) / 3) for length in (40, 44, 50)],
    ],
    ids=["silent", "identical", "one frame", "huge", "tiny"],
)
def test_fit_hierarchical_returns_finite_values_for_degenerate_series(series):
    fitted = fit_hierarchical(series, class_count=2, warmup=2, draws=4)
    assert np.isfinite(fitted.class_traces).all() and np.isfinite(fitted.frames()).all()
    np.testing.assert_allclose(fitted.class_probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": [0, 1]}, "2 labels for 3 series"),
        ({"classes": "aab"}, "must be a list"),
        ({"classes": [0, None, None], "class_count": 2}, "1 distinct labels"),
        ({"class_count": 4}, "there are 3 series"),
        ({"draws": 3}, "draws"),
        ({"temperature": 0.5}, "temperature"),
        ({"impulse_rate": 1}, "impulse_rate"),
    ],
)
def test_fit_hierarchical_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        fit_hierarchical([np.arange(9.0)] * 3, **options)


def synthesise_melody(pitches, note_seconds, silence_seconds):
    times = np.arange(round(note_seconds * 22_050)) / 22_050
    phases = [2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * times for pitch in pitches]
    notes = [np.sin(phase) + 0.3 * np.sin(3 * phase) for phase in phases]
    samples = np.concatenate([np.zeros(round(silence_seconds * 22_050)), *notes])
    return Recording.from_samples(0.3 * samples, 22_050)


def test_hb_cpm_entrant_reports_wrong_note_on_each_time_axis():
    melody = [72, 76, 79, 74, 77, 81, 76, 72, 79, 83, 74, 81] * 2
    changed = [*melody[:4], 78, *melody[5:]]
    takes = [(melody, 0.5, 0), (changed, 0.6, 2), (melody, 0.55, 1), (changed, 0.45, 0)]
    recordings = [synthesise_melody(*take) for take in takes]
    alignment = align_with("hb-cpm", recordings, classes=["a", "b", None, None], **SHORT_CHAINS)
    assert alignment.transfer(5.0, source=0, target=1) == pytest.approx(8, abs=0.05)
    assert alignment.findings["class_labels"] == ["a", "b"]
    assert np.argmax(alignment.findings["class_probabilities"], axis=1).tolist() == [0, 1, 0, 1]
    for take, differences in zip(takes, alignment.findings["differences"], strict=True):
        pitches, note_seconds, silence_seconds = take
        strongest = max(differences, key=lambda difference: difference["effect_size"])
        assert strongest["bin"] == pitches[4] % 12
        assert sorted(difference["bin"] for difference in differences) == [5, 6]
        start_seconds = silence_seconds + 4 * note_seconds
        for difference in differences:
            assert difference["start_seconds"] == pytest.approx(start_seconds, abs=note_seconds / 2)
            assert difference["end_seconds"] == pytest.approx(start_seconds + note_seconds, abs=0.2)
