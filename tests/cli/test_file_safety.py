"""Commands never overwrite a user's file, and reject mismatched labels."""

import errno
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import alignbench
from alignbench import FileAudio, InputError
from alignbench.aligning.label_transfer.label_fit import find_mismatch
from alignbench.core.hashing import digest, file_digest
from alignbench.io.audio.decode import decode_audio
from alignbench.io.audio.onset_strength import SAMPLE_RATE, OnsetStrength
from alignbench.io.labels import read_labels
from alignbench.io.output_paths import check_outputs
from alignbench.io.plotting import create_figure, describe_figure, save_figure

pytestmark = pytest.mark.usefixtures("memoized_tempo_plots")

AUDIO_PAIR = ["a.wav", "b.wav"]


class CustomPath:
    def __init__(self, path):
        self._path = path

    def __fspath__(self):
        return self._path


@pytest.fixture(scope="module")
def beats(music):
    return [
        music.generate_onsets(seed=seed, beat=beat) for seed, beat in enumerate((0.42, 0.45, 0.4))
    ]


@pytest.fixture(scope="module")
def audio_directory(music, beats, tmp_path_factory):
    directory = tmp_path_factory.mktemp("audio")
    for name, seconds in zip("abc", beats, strict=True):
        music.write_recording(directory / f"{name}.wav", seconds)
    return directory


@pytest.fixture(autouse=True)
def _prepare_directory(audio_directory, music, beats, tmp_path, monkeypatch):
    shutil.copytree(audio_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    music.write_labels(Path("beats.txt"), beats[0])


def run_transfer(labels="beats.txt", paths=AUDIO_PAIR, **options):
    return alignbench.transfer_labels(paths, labels, "stretch", out="out", **options)


def read_files(directory="out"):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_transfer_copies_recordings():
    run_transfer()
    original = Path("b.wav").read_bytes()
    assert Path("out/b.wav").read_bytes() == original
    os.truncate("out/b.wav", 100)
    assert Path("b.wav").read_bytes() == original


def test_transfer_upgrades_released_directory(music, beats):
    run_transfer()
    manifest = json.loads(Path("out/transferred.json").read_text())
    del manifest["label_file_id"], manifest["pending"]
    Path("out/transferred.json").write_text(json.dumps(manifest))
    for name in AUDIO_PAIR:
        Path("out", name).unlink()
        Path("out", name).hardlink_to(name)
    assert alignbench.load_dataset("folder", "out").transferred
    with pytest.raises(InputError, match="label file other than"):
        run_transfer(music.write_labels(Path("bars.txt"), beats[0][::4]))
    run_transfer(music.write_labels(Path("beats.txt"), beats[0] + 0.001))
    for name in AUDIO_PAIR:
        assert not Path("out", name).samefile(name)
        assert Path("out", name).read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("name", ["bars.txt", "bars.csv"])
def test_transfer_rejects_different_label_file(music, beats, name):
    run_transfer()
    original_files = read_files()
    with pytest.raises(InputError, match="--overwrite"):
        run_transfer(music.write_labels(Path(name), beats[0][::4]))
    assert read_files() == original_files


def test_transfer_of_edited_label_file_replaces_its_outputs(music, beats):
    run_transfer()
    run_transfer(music.write_labels(Path("beats.txt"), beats[0][:-1]))
    assert len(read_labels("out/b.txt").events) == 47


def test_transfer_with_overwrite_archives_obsolete_files(music, beats):
    run_transfer(paths=[*AUDIO_PAIR, "c.wav"])
    music.write_labels(Path("out/b.txt"), beats[1])
    names = "a.txt", "b.txt", "c.txt", "c.wav"
    expected = {name: Path("out", name).read_bytes() for name in names}
    run_transfer(music.write_labels(Path("bars.csv"), beats[0][::4]), overwrite=True)
    archived = read_files("out/transfer-report/superseded-1")
    assert {path.name: content for path, content in archived.items()} == expected
    (piece,) = alignbench.load_dataset("folder", "out").pieces
    assert [len(performance.event_seconds) for performance in piece.performances] == [12, 12]


@pytest.mark.parametrize("is_rerun", [False, True])
def test_transfer_recovers_from_kill_at_every_write(music, beats, monkeypatch, is_rerun):
    """A copy of the directory before each rename is what SIGKILL at that point would leave."""
    monkeypatch.setattr(
        "alignbench.aligning.label_transfer.report._plot_tempo",
        lambda *args: args[-1].write_bytes(b"plot"),
    )
    if is_rerun:
        run_transfer()
        music.write_labels(Path("beats.txt"), beats[0][:-1])
    snapshots, rename = [], os.replace

    def snapshot_and_rename(source, destination):
        if Path(destination).resolve().is_relative_to(Path("out").resolve()):
            snapshots.append(shutil.copytree("out", f"killed-{len(snapshots)}"))
        rename(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", snapshot_and_rename)
        run_transfer()
    expected, errors = read_files(), set()
    assert len(snapshots) > 12
    for snapshot in snapshots:
        shutil.rmtree("out")
        Path(snapshot).rename("out")
        try:
            corpus = alignbench.load_dataset("folder", "out")
        except InputError as error:
            errors.add(str(error))
        else:
            assert is_rerun
            assert corpus.transferred
            assert [
                len(performance.event_seconds) for performance in corpus.pieces[0].performances
            ] == [48, 48]
        run_transfer()
        assert read_files() == expected
    assert any("interrupted" in error for error in errors)


def test_check_data_reports_interrupted_transfer():
    run_transfer()
    path = Path("out/transferred.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"pending": {"b.txt": "0"}}))
    (finding,) = alignbench.check_data("out").findings
    assert (finding.file, finding.is_blocking) == ("transferred.json", True)


@pytest.mark.parametrize("failure", ["disk", "encoder"])
def test_clicks_write_error_gives_message_and_changes_nothing(command, monkeypatch, failure):
    run_transfer()
    original_files, write_bytes = read_files(), Path.write_bytes

    def write_until_full(path, content):
        if content.startswith(b"fLaC"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    def fail_encoding(*args, **options):
        raise soundfile.LibsndfileError(2)

    if failure == "disk":
        monkeypatch.setattr(Path, "write_bytes", write_until_full)
    else:
        monkeypatch.setattr(soundfile, "write", fail_encoding)
    result = command(
        "align", *AUDIO_PAIR, "-a", "stretch", "--labels", "beats.txt", "--out", "out", "--clicks"
    )
    assert result.status == 1
    assert f"a.clicks.flac: {'No space' if failure == 'disk' else 'FLAC'}" in result.err
    assert read_files() == original_files


@pytest.mark.parametrize(
    "arguments",
    [
        ["align", *AUDIO_PAIR],
        ["differences", *AUDIO_PAIR, "c.wav"],
        ["deviations", "a.wav", "a.mid", "a.txt"],
    ],
)
@pytest.mark.parametrize(
    ("option", "name", "content"),
    [
        ("-o", "b.csv", "0.500000,1.100000\n1.000000,1.200000\n"),
        ("-o", "b.csv", "start,end\n0.500000,1.100000\n"),
        ("-o", "b.csv", "bar,beat,time\n1,1,0.5\n"),
        ("-o", "by-hand.csv", "a.wav,b.wav\n0.5,0.6\n"),
        ("--plot", "score.pdf", "%PDF-1.4 a score"),
    ],
)
def test_output_option_rejects_unrelated_file(command, arguments, option, name, content):
    Path(name).write_text(content)
    result = command(*arguments, option, name)
    assert (result.status, Path(name).read_text()) == (1, content)
    assert "that alignbench wrote" in result.err


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.pdf"])
def test_check_outputs_accepts_only_figures_saved_by_alignbench(name):
    figure, _ = create_figure(size=(1, 1))
    save_figure(figure, CustomPath(name))
    check_outputs([describe_figure(Path(name))], [])
    figure.savefig(name, dpi=110)
    with pytest.raises(InputError, match="not a plot"):
        check_outputs([describe_figure(Path(name))], [])


def test_align_plot_cannot_replace_transfer_report(command):
    plot = "transferred/transfer-report/tempo.png"
    assert (
        "their report" in command("align", *AUDIO_PAIR, "--labels", "beats.txt", "--plot", plot).err
    )


@pytest.mark.parametrize("argument", ["third.txt", "a.txt", "a.wav=third.txt"])
def test_align_rejects_labels_of_third_recording(command, music, beats, argument):
    music.write_labels(Path(argument.split("=")[-1]), beats[2])
    result = command("align", *AUDIO_PAIR, "--labels", argument)
    assert (result.status, Path("transferred").exists()) == (1, False)
    assert "do not match the onsets of a.wav. They were made for another" in result.err


@pytest.mark.parametrize("labels", ["a.txt", {"a.wav": "a.txt"}, ["c.txt", "a.txt"]])
def test_transfer_names_recording_that_misnamed_labels_fit(music, beats, labels):
    music.write_labels(Path("a.txt"), beats[1])
    music.write_labels(Path("c.txt"), beats[2])
    with pytest.raises(InputError, match=r"onsets of a\.wav, but do match those of b\.wav"):
        run_transfer(labels, [*AUDIO_PAIR, "c.wav"])


@pytest.mark.parametrize("step", [1, 4, 12])
@pytest.mark.parametrize("scatter_seconds", [0, 0.03, 0.06])
def test_find_mismatch_accepts_tapped_and_sparse_labels(beats, step, scatter_seconds):
    onset_strengths = {
        index: OnsetStrength.from_samples(decode_audio(name, SAMPLE_RATE).samples)
        for index, name in enumerate(AUDIO_PAIR)
    }
    generator = np.random.default_rng(0)
    for lag_seconds in np.linspace(-0.05, 0.1, 10):
        taps = beats[0] + generator.normal(lag_seconds, scatter_seconds, len(beats[0]))
        assert find_mismatch(taps[::step], 0, onset_strengths) is None


def test_find_mismatch_accepts_labels_of_audio_without_onsets():
    noise = np.random.default_rng(0).standard_normal(200 * SAMPLE_RATE).astype(np.float32)
    assert find_mismatch(np.arange(1, 199, 0.5), 0, {0: OnsetStrength.from_samples(noise)}) is None


@pytest.mark.parametrize("path_type", [str, CustomPath])
def test_public_functions_accept_any_path_type(path_type):
    audio = FileAudio(path_type("a.wav"))
    assert audio == FileAudio(Path("a.wav")) == pickle.loads(pickle.dumps(audio))
    assert audio.key == digest("FileAudio", file_digest(Path("a.wav")))
    assert audio.get_duration() == pytest.approx(
        len(decode_audio(path_type("a.wav"), SAMPLE_RATE)[0]) / SAMPLE_RATE, 1e-4
    )
    paths, labels = [path_type(name) for name in AUDIO_PAIR], path_type("beats.txt")
    assert alignbench.align(paths, "stretch").names == AUDIO_PAIR
    for argument in labels, {paths[0]: labels}:
        assert alignbench.transfer_labels(paths, argument, out=path_type("out")).source == 0
    assert alignbench.load_dataset("folder", path_type("out")).transferred
    assert alignbench.check_data(path_type("out")).recording_count == 2
    with pytest.raises(InputError, match="at least two"):
        alignbench.align(paths[0])
