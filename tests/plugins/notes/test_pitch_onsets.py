"""The block-wise computation of `pitch-onsets`."""

import numpy as np
import pytest

from alignbench import Recording
from alignbench_plugins.notes import features
from alignbench_plugins.notes.spectrum import HOP_SAMPLES, SAMPLE_RATE


@pytest.mark.parametrize("frame_count", [1, 65, 150])
def test_pitch_onsets_are_independent_of_block_and_buffer_size(frame_count, monkeypatch):
    seconds = np.arange(frame_count * HOP_SAMPLES - 1) / SAMPLE_RATE
    samples = np.sin(2 * np.pi * 440 * seconds) * np.exp(-6 * (seconds % 0.5))
    recording = Recording.from_samples(samples, SAMPLE_RATE)
    expected = features.compute_pitch_onsets(recording).values
    monkeypatch.setattr(features, "_BLOCK_FRAMES", 64)
    monkeypatch.setattr(features, "_MAX_BUFFER_BYTES", 100)
    actual = features.compute_pitch_onsets(recording).values
    assert actual.shape == (frame_count, 169)
    np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=1)
