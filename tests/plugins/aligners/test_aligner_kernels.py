"""Each compiled kernel is compared with a brute-force reference implementation."""

from functools import cache

import numpy as np
import pytest

from alignbench_plugins.aligners.onset_dtw.band_similarity import compute_band_products
from alignbench_plugins.aligners.onset_dtw.local_alignment import find_best_chain
from alignbench_plugins.aligners.onset_dtw.posterior import compute_posterior_path
from alignbench_plugins.dtw import Band, sakoe_chiba
from alignbench_plugins.notes.network import CONTEXT_FRAMES, Layer, apply_layer
from alignbench_plugins.notes.training.music import generate_parts
from alignbench_plugins.notes.training.optimizer import (
    compute_loss_and_gradients,
    initialize_layers,
    train_network,
)


def list_cells(band):
    return [(i, j) for i in range(band.shape[0]) for j in range(band.start[i], band.stop[i])]


def generate_band(rng, max_length):
    shape = tuple(rng.integers(1, max_length, 2))
    return (
        sakoe_chiba(shape, int(rng.integers(1, 4)))
        if rng.random() < 0.7
        else Band.build_full(shape)
    )


@pytest.mark.parametrize("seed", range(5))
def test_band_products_match_full_matrix(seed):
    rng = np.random.default_rng(seed)
    band = generate_band(rng, 250)
    x, y = (rng.random((length, 5), dtype=np.float32) for length in band.shape)
    expected = (x @ y.T)[tuple(np.transpose(list_cells(band)))]
    assert np.allclose(compute_band_products(x, y, band), expected, atol=1e-5)
    with pytest.raises(ValueError, match=r"incompatible with band\.shape"):
        compute_band_products(x, y[1:], band)


@pytest.mark.parametrize("contiguous", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_best_chain_matches_brute_force(seed, contiguous):
    rng = np.random.default_rng(seed)
    band, gap = generate_band(rng, 14), rng.uniform(0.2, 2)
    rewards = rng.normal(-0.3, 1, band.cells).astype(np.float32)
    reward = dict(zip(list_cells(band), rewards.tolist(), strict=True))
    row_costs, column_costs = (0.2 * rng.random(length) for length in band.shape)

    def score_start(i, j):
        return max(gap / 2 - row_costs[:i].sum() - column_costs[:j].sum(), 0)

    def score_end(i, j):
        return max(gap / 2 - row_costs[i + 1 :].sum() - column_costs[j + 1 :].sum(), 0)

    @cache
    def score_cell(i, j):
        if (i, j) not in reward:
            return -np.inf
        jumps = [score_cell(a, b) - gap for a, b in reward if a < i and b < j and not contiguous]
        diagonal = max(score_start(i, j), score_cell(i - 1, j - 1), *jumps) + 2 * reward[i, j]
        stall_score = max(
            score_cell(i - 1, j) - row_costs[i], score_cell(i, j - 1) - column_costs[j]
        ) + min(reward[i, j], 0)
        return max(diagonal, stall_score)

    chain = find_best_chain(rewards, band, (row_costs, column_costs), gap, contiguous=contiguous)
    assert chain.score == pytest.approx(
        max(0, *(score_cell(*c) + score_end(*c) for c in reward)), abs=1e-5
    )
    if chain.segments:
        total_score = score_start(*chain.segments[0][0]) + score_end(*chain.segments[-1][-1]) + gap
        for segment in chain.segments:
            total_score += 2 * reward[*segment[0]] - gap
            for (di, dj), (i, j) in zip(np.diff(segment, axis=0), segment[1:], strict=True):
                stall_step = min(reward[i, j], 0) - di * row_costs[i] - dj * column_costs[j]
                total_score += 2 * reward[i, j] if di and dj else stall_step
        assert total_score == pytest.approx(chain.score, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_posterior_path_matches_path_enumeration(seed):
    rng = np.random.default_rng(seed)
    band = generate_band(rng, 7)
    diagonal_weights, stall_weights = np.exp(rng.normal(size=(2, band.cells))).astype(np.float32)
    index = {cell: k for k, cell in enumerate(list_cells(band))}

    def enumerate_paths(i, j):
        if (i, j) == (0, 0):
            yield [(0, 0)], 1.0
        elif (i, j) in index:
            for a, b, weights in (
                (i - 1, j - 1, diagonal_weights),
                (i - 1, j, stall_weights),
                (i, j - 1, stall_weights),
            ):
                for path, weight in enumerate_paths(a, b):
                    yield [*path, (i, j)], weight * float(weights[index[i, j]])

    all_paths, weights = zip(*enumerate_paths(band.shape[0] - 1, band.shape[1] - 1), strict=True)
    probabilities = np.array(weights) / sum(weights)
    points, lag_std = compute_posterior_path(diagonal_weights, stall_weights, band)
    assert len(points) == sum(band.shape) // 2
    for k, (x, y) in enumerate(points):
        lags = np.array([np.interp(k, np.mean(p, axis=1), -np.diff(p)[:, 0]) for p in all_paths])
        order = np.argsort(lags)
        middle_half = np.diff(probabilities[order].cumsum().clip(0.25, 0.75), prepend=0.25)
        assert (x + y, x - y) == pytest.approx((2 * k, 2 * middle_half @ lags[order]), abs=1e-5)
        assert lag_std[k] ** 2 == pytest.approx(
            probabilities @ (lags - probabilities @ lags) ** 2, abs=1e-5
        )


@pytest.mark.parametrize(("outputs", "frames"), [(2, 36), (4, 68), (7, 83), (4, 201)])
def test_apply_layer_matches_matrix_products(outputs, frames):
    rng = np.random.default_rng(outputs)
    taps = np.array([(0, 0), (0, -2), (1, 2), (-3, 1), (9, 0)])
    weights, bias = rng.normal(size=(5, outputs, 3)), rng.normal(size=(6, outputs))
    values = rng.normal(size=(6, 3, frames))
    padded = np.pad(values, ((9, 9), (0, 0), (0, 0)))
    expected = bias[:, :, None] + sum(
        matrix @ padded[9 + up : 15 + up, :, 2 + frame_offset : frames - 2 + frame_offset]
        for matrix, (up, frame_offset) in zip(weights, taps, strict=True)
    )
    layer = Layer(taps, weights, bias)
    assert np.allclose(apply_layer(values, layer), expected, atol=1e-4)
    assert np.allclose(apply_layer(values, layer, floor=0), expected.clip(0), atol=1e-4)
    with pytest.raises(ValueError, match="is incompatible with"):
        apply_layer(values[..., :20], layer)


@pytest.fixture
def example():
    spectra = np.random.default_rng(1).normal(size=(84, 4, 2 * CONTEXT_FRAMES + 32))
    return spectra.astype(np.float32), (spectra[:, :2] > 1.5).astype(np.float32)


def test_gradients_match_finite_differences(example):
    layers = initialize_layers(np.random.default_rng(0))
    _, gradients = compute_loss_and_gradients(layers, *example)
    for layer, pair in zip(layers, gradients, strict=True):
        for array, gradient in zip((layer.weights, layer.bias), pair, strict=True):
            step, losses = 0.003 * gradient / np.linalg.norm(gradient), []
            for perturbation in step, -2 * step, step:
                array += perturbation
                losses.append(compute_loss_and_gradients(layers, *example)[0])
            assert losses[0] - losses[1] == pytest.approx(2 * np.vdot(step, gradient), rel=0.02)


def test_train_network_reduces_loss(example):
    rng = np.random.default_rng(0)
    first, *_, last = train_network(rng, initialize_layers(rng), [example], 200)
    assert last < 0.5 * first


@pytest.mark.parametrize("seed", range(10))
def test_generate_parts_returns_valid_midi_notes(seed):
    parts = generate_parts(np.random.default_rng(seed), 6)
    assert parts
    for part in parts:
        start, end, pitch, velocity = part.T
        assert (start >= 0).all() and (end > start).all()
        assert ((pitch > 0) & (pitch < 128) & (velocity > 0) & (velocity < 128)).all()
        assert (end[:-1] < start[1:])[pitch[:-1] == pitch[1:]].all()
