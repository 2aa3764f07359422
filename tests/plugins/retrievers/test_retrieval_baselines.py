"""The retrieval baselines, against direct definitions and Essentia."""

from itertools import product

import numpy as np
import pytest

from alignbench import Recording, Registry
from alignbench.kinds.retrieval import predict, probes, review
from alignbench.plugin_api.entrant_config import EntrantConfig
from alignbench_plugins.retrievers.baselines.beat_tracking import HOP_SECONDS, track_beats
from alignbench_plugins.retrievers.baselines.blast import align_locally
from alignbench_plugins.retrievers.baselines.correlation import CorrelationIndex
from alignbench_plugins.retrievers.baselines.hash_index import HashIndex
from alignbench_plugins.retrievers.baselines.qmax import (
    compute_qmax,
    compute_recurrence_plot,
    rank_transpositions,
)

KEY_INVARIANT_NAMES = ["cross-correlation", "cens-matching", "qmax", "blast"]


def create_config(name, **params):
    return EntrantConfig(Registry.installed().entrants[name], params)


@pytest.mark.parametrize("name", [*KEY_INVARIANT_NAMES, "fingerprint", "essentia-qmax"])
def test_retriever_locates_excerpt_and_accepts_degenerate_input(name, require_python):
    if name == "essentia-qmax":
        require_python("3.14")
    config, inputs = create_config(name), probes()
    predictions = [predict(config, list(map(Recording, item.input.audio)), {}) for item in inputs]
    assert not list(review(inputs[0], predictions[0]))
    assert predictions[0]["start_seconds"][1] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("name", KEY_INVARIANT_NAMES)
def test_retriever_finds_excerpt_that_is_higher_and_faster(name):
    query, *collection = map(Recording, probes()[0].input.audio)
    samples, rate = query.sound()
    faster = Recording.from_samples(samples, round(rate * 2 ** (3 / 12)))
    prediction = predict(create_config(name), [faster, *collection], {})
    assert prediction["scores"].argmax() == 1


@pytest.mark.parametrize(("stack_size", "fraction"), [(9, 0.095), (2, 0.03)])
def test_qmax_equals_essentia(stack_size, fraction, require_python):
    require_python("3.14")
    params = {"stack_size": stack_size, "neighbour_fraction": fraction, "extension_penalty": 0.75}
    peer, rng = create_config("essentia-qmax", **params)(), np.random.default_rng(0)
    for shift in range(12):
        reference = rng.random((130, 12), np.float32) ** 3
        frames = np.sort(rng.choice(130, 90, replace=False))
        query = np.roll(reference[frames], shift, axis=1) + rng.random((90, 12), np.float32) / 2
        expected = peer.compute_cumulative_matrix(query, reference).max()
        transposed = np.roll(query, -rank_transpositions(query, reference)[0], axis=1)
        # Essentia omits the last stack.
        plot = compute_recurrence_plot(transposed[:-1], reference[:-1], stack_size, fraction)
        assert compute_qmax(plot, 0.5, 0.75)[0] == expected > 1


def test_correlation_equals_direct_sum_at_every_lag_and_transposition():
    rng = np.random.default_rng(1)
    query, *items = (rng.random((frames, 12)) for frames in (5, 9, 3, 14))
    correlation, first_columns, gap = CorrelationIndex(items).correlate(query, transposition=True)
    for (index, item), shift in product(enumerate(items), range(12)):
        products = np.roll(query, shift, axis=1) @ item.T
        lags = np.arange(1 - len(query), len(item) - len(query) + 1)
        expected = [products.trace(lag) for lag in lags]
        actual = correlation[shift, first_columns[index] + gap + lags]
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_local_alignment_equals_full_matrix_recurrence():
    for rewards in np.random.default_rng(2).normal(-0.3, 1, (10, 7, 11)):
        totals = np.zeros((8, 12))
        for i, j in np.ndindex(rewards.shape):
            gap_total = max(totals[i, j + 1], totals[i + 1, j]) - 0.4
            totals[i + 1, j + 1] = max(0, totals[i, j] + rewards[i, j], gap_total)
        assert align_locally(rewards, 0.4)[0] == pytest.approx(totals.max())


def test_hash_index_returns_every_pair_of_equal_hashes():
    rng = np.random.default_rng(3)
    query, *items = (
        {"hashes": rng.integers(6, size=size), "frames": np.arange(size)} for size in (8, 10, 0, 7)
    )
    expected = [
        (index, *pair)
        for index, item in enumerate(items)
        for pair in np.argwhere(item["hashes"][:, None] == query["hashes"])
    ]
    assert sorted(zip(*HashIndex(items).find_hits(query), strict=True)) == expected


def test_beat_tracker_follows_pulse_with_missing_onsets():
    frames = np.arange(20, 1000, 45)
    envelope = np.zeros(1000)
    envelope[np.delete(frames, [5, 11])] = 5
    np.testing.assert_allclose(track_beats(envelope, 120, 100), frames * HOP_SECONDS)
