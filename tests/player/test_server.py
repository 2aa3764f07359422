"""Tests of the view's inputs, resources, request checks and export."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench.io.audio.decode import decode_audio
from alignbench.player.audio_store import SAMPLE_RATE, AudioStore


def test_server_refuses_wrong_token_host_origin_and_unlisted_files(write_takes, start_view):
    write_takes()
    client = start_view()
    root = client.server.url.rsplit("/", 2)[0]
    edit = {"action": "delete", "label": 0, "revision": client.server.session.revision}
    assert client.send_request("view.json", base_url=f"{root}/")[0] == 403
    assert client.send_request("view.json", base_url=f"{root}/wrong/")[0] == 403
    assert client.send_request("view.json", headers={"Host": "example.test"})[0] == 403
    for origin in "http://example.test", "null", "http://127.0.0.1":
        assert client.send_request("edit", edit, {"Origin": origin})[0] == 403
    for name in "a.wav", "../a.wav", "%2e%2e/server.py", "audio/0/99.wav":
        assert client.send_request(name)[0] == 404
    assert client.send_request("edit", edit | {"revision": 99})[0] == 409
    assert client.send_request("edit", edit | {"seconds": "soon"})[0] == 400
    assert not Path("transferred").exists()
    assert client.send_request("edit", edit, {"Origin": root})[0] == 200


@pytest.mark.parametrize(
    ("name", "codec", "rate"), [("a.mp3", "mp3", 48_000), ("a.flac", "flac", SAMPLE_RATE)]
)
def test_audio_chunks_join_to_the_aligners_samples(music, tmp_path, name, codec, rate):
    samples = 0.01 * music.synthesize_chords(music.generate_onsets(20), rate=rate)
    path = music.encode_audio(tmp_path / name, [samples, samples], rate, codec)
    store, expected = AudioStore(path), decode_audio(path, SAMPLE_RATE).samples
    chunks = [
        peak * soundfile.read(io.BytesIO(store.encode_chunk(index, "flac")))[0][:, 0]
        for index, peak in enumerate(store.chunk_peaks)
    ]
    np.testing.assert_allclose(np.concatenate(chunks), expected, atol=1e-6)
    np.testing.assert_allclose(store.read_mono(3, 8), expected[3 * 44_100 : 8 * 44_100], atol=1e-6)
    store.close()


def test_view_omits_corrupt_file_and_matches_loudness(write_takes, start_view):
    write_takes()
    samples, rate = soundfile.read("a.wav")
    soundfile.write("quiet.wav", np.c_[samples, samples] / 4, rate)
    Path("bad.wav").write_text("not audio")
    view = start_view(["bad.wav", "a.wav", "quiet.wav"], algorithm=None).get_json("view.json")
    loud, quiet = view["recordings"]
    assert "bad.wav" in view["problems"][0]
    assert quiet["gain"] / loud["gain"] == pytest.approx(4, rel=0.02)
    assert loud["gain"] * loud["peak"] <= 1


def test_export_has_listen_here_map_and_replaces_only_an_export(write_takes, command):
    takes = write_takes()
    arguments = ["view", "a.wav", "b.wav", "--plugin", "known.py", "-a", "known", "--export"]
    assert command(*arguments, "page").status == 0
    Path("page/CNAME").write_text("mine")
    assert command(*arguments, "page").status == 0
    assert Path("page/CNAME").read_text() == "mine"
    assert "neither an empty directory" in command(*arguments, ".").err
    assert str(Path.cwd()) not in Path("page/view.json").read_text()
    document = json.loads(Path("page/listen-here.json").read_text())
    a_times, b_times = (document["body"]["audio"][name]["times"] for name in ("a.wav", "b.wav"))
    assert document["header"] == {"ref": "a.wav"}
    assert np.diff(a_times) == pytest.approx(0.02)
    assert np.interp(takes.a, a_times, b_times) == pytest.approx(takes.b, abs=0.01)


def test_view_rejects_invalid_inputs(write_takes, start_view):
    write_takes()
    port = int(start_view().server.url.split(":")[2].partition("/")[0])
    for paths, options, message in [
        (["a.wav", "b.wav"], {"port": port}, "Cannot listen on port"),
        (["a.mid", "b.mid", "a.wav"], {}, "at most one score"),
        (["a.mid"], {}, "from 1 to 100 recordings"),
        (["missing.wav"], {}, "missing.wav"),
    ]:
        with pytest.raises(alignbench.InputError, match=message):
            alignbench.view(paths, **options)


def test_view_command_prints_address_and_stops_on_interrupt(write_takes):
    write_takes()
    command = [sys.executable, "-m", "alignbench", "view", "a.wav", "--labels", "a.txt"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            url = process.stdout.readline()
            process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == (b"", b"")
        finally:
            process.kill()
    assert url.startswith(b"http://127.0.0.1:")
    assert process.returncode == 0


def test_tempo_equals_that_of_curves_when_reference_has_a_cut(write_takes, start_view, music):
    takes = write_takes()
    names = [f"{index // 4 + 1}.{index % 4 + 1}" for index in [*range(14), *range(24, 46)]]
    music.write_labels(Path("a.txt"), takes.a, names)
    description = start_view().get_json("bars.json")
    curves = alignbench.compute_curves("a.txt", smooth=3)
    assert [bar["name"] for bar in description["bars"]] == curves.bars
    assert description["curves"][1]["window"] == 3
    tempo = np.array(description["curves"][1]["values"][0], dtype=float)
    np.testing.assert_allclose(tempo, curves.tempo[0], atol=0.01)
    assert tempo.max() < 60 / np.diff(takes.a).min()
