"""The Matchmaker adapter's framing and units, against a mock of the peer's module."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from unittest.mock import Mock

import numpy as np
import pytest

import alignbench
from alignbench import ArrayScore, InputError, Notation, Recording, ScoreInput

RATE = 22_050


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    (tmp_path / "assets").mkdir()
    for name in ("partitura", "pretty_midi"):
        module = ModuleType(name)
        module.__spec__ = ModuleSpec(name, None, origin=str(tmp_path / "__init__.py"))
        monkeypatch.setitem(sys.modules, name, module)
    peer = Mock(DEFAULT_KWARGS={"audio": {"skf": {"processor": "raw", "hop_length": 128}}})
    peer.RawSpectrumProcessor.return_value = Mock(
        sample_rate=8000, n_fft=512, hop_length=128, side_effect=lambda frame: frame
    )
    peer.SwitchingKalmanFilterFollower.return_value.return_value = 3.0
    monkeypatch.setitem(sys.modules, "matchmaker.matchmaker", peer)
    spec = importlib.util.find_spec("alignbench_plugins.followers.third_party.matchmaker_followers")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def build_score(axis, **columns):
    notes = alignbench.build_note_array(pitch=[60, 64], **columns)
    notation = Notation(notes=notes, bars=alignbench.build_bar_array(), axis=axis)
    return ScoreInput(ArrayScore(notation))


def test_skf_adapter_passes_resampled_frames_stamped_with_their_end(adapter):
    score = build_score("quarters", onset_quarter=[0, 1], duration_quarter=[1, 1])
    driver = adapter.create_skf_follower(score, sample_rate=RATE)
    samples = np.sin(2 * np.pi * 500 * np.arange(10 * 441) / RATE)
    outputs = [driver.process_block(block) for block in samples.reshape(10, -1)]
    assert outputs == [None, *[3.0] * 9]
    calls = adapter.matchmaker.SwitchingKalmanFilterFollower.return_value.call_args_list
    assert [call.args[1] for call in calls] == pytest.approx(np.arange(2, 13) * 128 / 8000)
    assert np.abs(np.fft.rfft(calls[-1].args[0])).argmax() == 500 * 512 / 8000


def test_skf_adapter_converts_between_seconds_and_beats(adapter):
    score = build_score("seconds", onset_sec=[1, 2], duration_sec=[1, 1])
    driver = adapter.create_skf_follower(score, sample_rate=RATE)
    call = adapter.matchmaker.SwitchingKalmanFilterFollower.call_args
    assert call.kwargs == {"tempo": 120, "hop_length": 128}
    assert call.args[0][["onset_beat", "onset_sec"]].tolist() == [(2, 0), (4, 1)]
    assert driver.process_block(np.zeros(RATE // 10)) == 1.5


def test_skf_adapter_rejects_recording(adapter):
    with pytest.raises(InputError, match="must be a score"):
        adapter.create_skf_follower(Recording.from_samples(np.zeros(RATE), RATE), sample_rate=RATE)
