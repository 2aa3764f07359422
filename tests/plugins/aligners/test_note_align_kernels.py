"""The dynamic programs and gradients of `note-align`, against brute force."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from alignbench_plugins.aligners.note_align import viterbi
from alignbench_plugins.aligners.note_align.chord_chain import compute_chain_posteriors
from alignbench_plugins.aligners.note_align.chord_timing import compute_chord_evidence
from alignbench_plugins.aligners.note_align.evidence import compute_onset_evidence
from alignbench_plugins.aligners.note_align.note_features import LAGS
from alignbench_plugins.aligners.note_align.note_model import Weights
from alignbench_plugins.aligners.note_align.refinement import apply_perceptron
from alignbench_plugins.aligners.note_align.training.optimizer import (
    compute_loss_and_gradients,
    initialize_weights,
)
from alignbench_plugins.aligners.note_align.training.refinement import train_perceptron


def build_random_problem(seed, frame_count, state_count):
    rng = np.random.default_rng(seed)
    step_costs, start_costs, end_costs = rng.uniform(0, 2, (3, state_count))
    step_costs[rng.integers(state_count)] = viterbi.FORBIDDEN
    jumps = np.array([[state_count - 1, 0], [2, 0], [0, 3]])
    graph = viterbi.StateGraph(step_costs, start_costs, end_costs, jumps, 0.3, 0.4, 1.0)
    entry, stay = rng.normal(0, 2, (2, frame_count, state_count)).astype(np.float32)
    return graph, entry, stay


def solve_problem(graph, entry, stay):
    return viterbi.find_best_path(graph, lambda a, b: (entry[a:b], stay[a:b]), len(entry))


def compute_exhaustive_reward(graph, entry, stay):
    """Score every assignment of a state, or of None for no segment, to each frame."""

    def get_transition_reward(frame, source, target, has_started):
        closing = 0 if source is None else -graph.end_costs[source]
        if target is None:
            return closing
        gain = entry[frame] - graph.step_costs
        options = [closing - graph.cut_cost * has_started - graph.start_costs[target]]
        options[0] += entry[frame, target]
        if source == target:
            options.append(0)
        if source == target - 1:
            options.append(gain[target])
        if source == target - 2:
            options.append(gain[target - 1] + gain[target] - graph.double_step_cost)
        if [source, target] in graph.jumps.tolist():
            options.append(entry[frame, target] - graph.jump_cost)
        return max(options) + stay[frame, target]

    def get_path_reward(path):
        return sum(
            get_transition_reward(frame, *pair, any(state is not None for state in path[:frame]))
            for frame, pair in enumerate(itertools.pairwise([None, *path, None]))
        )

    paths = itertools.product([None, *range(entry.shape[1])], repeat=len(entry))
    return max(get_path_reward(path) for path in paths if set(path) != {None})


@pytest.mark.parametrize("seed", range(8))
def test_find_best_path_matches_exhaustive_search(seed):
    problem = build_random_problem(seed, 4, 4)
    assert solve_problem(*problem)[1] == pytest.approx(compute_exhaustive_reward(*problem), 1e-5)


def test_find_best_path_is_unchanged_by_checkpoints(monkeypatch):
    problem = build_random_problem(0, 200, 9)
    expected, _ = solve_problem(*problem)
    monkeypatch.setattr(viterbi, "_MAX_STORED_CELLS", 9 * 7)
    actual, _ = solve_problem(*problem)
    assert len(expected) > 1
    assert [rows.tolist() for rows in actual] == [rows.tolist() for rows in expected]


@pytest.mark.parametrize("seed", range(4))
def test_chain_posteriors_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    starts, sizes = np.sort(rng.integers(12, size=4)), rng.integers(2, 7, size=4)
    offsets = np.r_[0, sizes.cumsum()]
    log_likelihoods, models = rng.normal(0, 2, offsets[-1]), rng.uniform((1, 0.1), (8, 1), (3, 2))

    def compute_lag_weight(lag, expected_lag, deviation):
        if lag < 0:
            return 1e-100
        variance = deviation**2 + (expected_lag + 0.5) ** -2
        distance = np.log((lag + 0.5) / (expected_lag + 0.5))
        return (1 + distance**2 / (3 * variance)) ** -2 / max(lag, min(expected_lag, 5), 1)

    expected = np.zeros(offsets[-1])
    for indices in itertools.product(*map(range, sizes)):
        weights = map(compute_lag_weight, np.diff(starts + indices), *models.T, strict=True)
        cells = offsets[:-1] + indices
        expected[cells] += np.exp(log_likelihoods[cells].sum()) * np.prod(list(weights))
    actual = compute_chain_posteriors(log_likelihoods, starts, offsets, models)
    np.testing.assert_allclose(actual, 4 * expected / expected.sum(), atol=1e-9)


def test_chain_posteriors_reject_inconsistent_lengths():
    with pytest.raises(ValueError, match="offsets"):
        compute_chain_posteriors(np.zeros(5), np.arange(2), np.array([0, 3, 9]), np.ones((1, 2)))


def test_note_model_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    weights = Weights(*(array.astype(float) for array in initialize_weights(rng, 3, 2)))
    inputs = (
        rng.normal(size=(3, 3, len(LAGS))),
        rng.normal(size=(2, 3)),
        np.array([1.3, np.nan, 40]),
    )
    loss, gradients = compute_loss_and_gradients(weights, *inputs)
    for array, gradient in zip(weights, gradients, strict=True):
        step = 1e-7 * rng.normal(size=array.shape)
        array[:] += step
        change = compute_loss_and_gradients(weights, *inputs)[0] - loss
        array[:] -= step
        assert change == pytest.approx(np.vdot(gradient, step), rel=1e-2)


@pytest.mark.parametrize("frame_count", [1, 20, 200])
def test_evidence_matches_scipy_filters(frame_count):
    activations = np.random.default_rng(0).integers(256, size=(frame_count, 2, 84), dtype=np.uint8)
    odds = activations[:, 0] / (1.15 * 255 - activations[:, 0])
    expected = np.log((odds + 0.01) / (ndimage.uniform_filter1d(odds, 75, axis=0) / 2 + 0.025))
    actual = compute_onset_evidence(activations)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    kernel = 0.03, 0.08, 0.2, 0.38, 0.2, 0.08, 0.03
    spread = ndimage.convolve1d(np.exp(expected), kernel, axis=0, mode="nearest")
    np.testing.assert_allclose(compute_chord_evidence(actual), np.log(spread + 0.2), atol=1e-4)


def test_train_perceptron_recovers_shifts_despite_omitted_notes():
    features = np.random.default_rng(0).normal(size=(2000, 3)).astype(np.float32)
    expected = features[:, 0] / 2
    arrays = train_perceptron(features, np.where(np.arange(2000) % 10, expected, np.nan))
    assert np.abs(apply_perceptron(arrays, features) - expected).mean() < 0.05
