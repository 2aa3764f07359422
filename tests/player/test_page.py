"""Tests of the page in Chromium."""

import base64
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

import alignbench
from alignbench.differences import Marker
from alignbench.io.audio.decode import decode_audio
from alignbench.io.labels import read_labels
from alignbench.player import server
from tests.support.musicxml import build_note, build_repeat, write_musicxml
from tests.support.user_files import write_labels

RATE = 44_100
# An offline context renders the page's audio graph exactly, whatever the machine's load.
OFFLINE_CONTEXT = """if (location.hash === "#offline")
window.AudioContext = class extends OfflineAudioContext {
  constructor() { super(1, 6 * 44100, 44100); }
  async resume() {}
}"""
RENDER_AUDIO = """async (keys) => {
  const { context, chunks, model } = application.playback;
  await Promise.all(model.recordings.flatMap((recording, index) =>
    recording.chunk_peaks.map((_, chunk) => chunks.requestChunk(index, chunk).promise)));
  for (let step = 1; step < 12; step++) {
    context.suspend(step / 2).then(async () => {
      if (keys[step]) dispatchEvent(new KeyboardEvent("keydown", { key: keys[step] }));
      await new Promise((resolve) => setTimeout(resolve, 55));
      OfflineAudioContext.prototype.resume.call(context);
    });
  }
  application.playback.play();
  return new Uint8Array((await context.startRendering()).getChannelData(0).buffer).toBase64();
}"""


@pytest.fixture(scope="module")
def shared_page(browser):
    """One page for all tests, because starting its process takes longer than most of them."""
    page = browser.new_page(viewport={"width": 1000, "height": 560})
    page.add_init_script(OFFLINE_CONTEXT)
    return page


@pytest.fixture
def page(shared_page):
    """A page in which any script error fails the test."""
    errors = []

    def record_error(error):
        errors.append(error)

    shared_page.on("pageerror", record_error)
    yield shared_page
    shared_page.remove_listener("pageerror", record_error)
    assert not errors


@pytest.fixture
def static_url(working_directory):
    """The address of a plain file server for the working directory."""
    handler = partial(SimpleHTTPRequestHandler, directory=working_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as file_server:
        threading.Thread(target=file_server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{file_server.server_port}/"
        file_server.shutdown()


def open_view(page, url):
    page.goto(url)
    page.wait_for_selector("body[data-ready]")
    page.evaluate("async () => { window.application = (await import('./main.js')).application; }")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.evaluate("application.pendingEdits.then(() => new Promise(requestAnimationFrame))")


def get_cursor(page):
    return tuple(page.evaluate("application.playback.cursor").values())


def render_audio(page, keys_by_half_second):
    text = page.evaluate(
        RENDER_AUDIO, {str(step): key for step, key in keys_by_half_second.items()}
    )
    return np.frombuffer(base64.b64decode(text), np.float32)


def find_offset(samples, excerpt):
    """Return the index at which `samples` contain `excerpt`, which must match exactly."""
    offset = correlate(samples, excerpt, "valid").argmax()
    np.testing.assert_allclose(excerpt, samples[offset : offset + len(excerpt)], atol=1e-3)
    return offset


def test_switch_continues_at_same_position_without_gap(page, write_takes, start_view):
    takes = write_takes()
    open_view(page, f"{start_view().server.url}#offline")
    press_keys(page, "m")
    rendered = render_audio(page, {9: "2"})
    a_samples, b_samples = (decode_audio(name, RATE).samples for name in ("a.wav", "b.wav"))
    # The first excerpt spans a chunk boundary. 30 ms after the key, only b.wav sounds.
    first, switch, last = (round(seconds * RATE) for seconds in (0.1, 4.51, 4.53))
    a_shift = find_offset(a_samples, rendered[first:switch]) - first
    b_shift = find_offset(b_samples, rendered[last:]) - last
    expected = np.interp(4.515 + a_shift / RATE, takes.a, takes.b)
    assert 4.515 + b_shift / RATE == pytest.approx(expected, abs=0.002)
    assert np.abs(rendered[switch:last].reshape(-1, 147)).max(axis=1).min() > 1e-3


def test_loop_repeats_bar_with_a_click_on_each_label(page, write_takes, start_view):
    takes = write_takes()
    samples, rate = soundfile.read("a.wav")
    soundfile.write("a.wav", samples / 1000, rate, subtype="FLOAT")
    open_view(page, f"{start_view().server.url}#offline")
    press_keys(page, "m", "g", "3", "Enter", "l", "c")
    loud_seconds = np.flatnonzero(np.abs(render_audio(page, {})) > 0.02) / RATE
    click_seconds = loud_seconds[np.diff(loud_seconds, prepend=-1) > 0.1]
    assert np.diff(click_seconds)[:12] == pytest.approx(
        np.tile(np.diff(takes.a[8:13]), 3), abs=0.002
    )


def test_dragged_label_survives_reload_and_restart(page, write_takes, start_view):
    takes, client = write_takes(), start_view()
    open_view(page, client.server.url)
    press_keys(page, "v")
    box = page.locator(".lane canvas").nth(1).bounding_box()
    pixels_per_second = box["width"] / soundfile.info("b.wav").duration
    x, y = box["x"] + takes.b[10] * pixels_per_second, box["y"] + 60
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 0.15 * pixels_per_second, y, steps=2)
    page.mouse.up()
    press_keys(page)
    get_label_seconds = partial(page.evaluate, "application.model.labels[1][10].seconds")
    assert (moved := get_label_seconds()) == pytest.approx(takes.b[10] + 0.15, abs=0.02)
    open_view(page, client.server.url)
    assert get_label_seconds() == moved
    client.server.close()
    press_keys(page, "t")
    assert "not reachable" in page.inner_text("#message")

    open_view(page, start_view().server.url)
    assert get_label_seconds() == moved
    press_keys(page, "Control+z")
    assert get_label_seconds() == pytest.approx(takes.b[10], abs=1e-3)
    press_keys(page, "Control+Shift+z", "Control+s")
    assert read_labels("transferred/b.txt").seconds[10] == pytest.approx(moved, abs=1e-3)


def test_keyboard_navigates_repeats_cuts_and_doubtful_labels(page, write_takes, start_view):
    takes = write_takes([range(12), range(12), range(24, 36)])
    open_view(page, start_view().server.url)
    press_keys(page, "g", "2", "Enter", "ArrowRight", "ArrowDown")
    first_pass = get_cursor(page)[1]
    press_keys(page, "p")
    assert sorted([first_pass, get_cursor(page)[1]]) == pytest.approx(takes.b[[5, 17]], abs=1e-3)
    press_keys(page, "1")
    assert get_cursor(page) == pytest.approx((0, takes.a[5]), abs=1e-3)
    press_keys(page, "g", "5", "Enter", "2")
    assert "no counterpart" in page.inner_text("#message")
    doubtful_ids = page.evaluate("application.model.doubtfulLabels.map((label) => label.id)")
    press_keys(page, "n", "n", "a")
    press_keys(page, "n")
    assert page.evaluate("application.selectedLabel.id") == doubtful_ids[2]
    assert page.inner_text("#doubtful-count") == f"({len(doubtful_ids) - 1})"


def test_page_of_another_origin_can_neither_read_nor_edit(
    page, write_takes, start_view, static_url
):
    write_takes()
    client = start_view()
    page.goto(static_url)
    script = """async (url) => {
      const body = JSON.stringify({ action: "delete", label: 0, revision: 1 });
      const requests = [fetch(`${url}view.json`), fetch(`${url}edit`, { method: "POST", body })];
      return (await Promise.allSettled(requests)).map((result) => result.status);
    }"""
    assert page.evaluate(script, client.server.url) == ["rejected", "rejected"]
    assert client.server.session.revision == 1


def test_exported_page_plays_read_only_and_keeps_text_literal(page, write_takes, music, static_url):
    takes, markup = write_takes(), "<img src=x onerror=alert(1)>"
    Path("b.wav").rename(f"{markup}.wav")
    music.write_labels(Path("a.txt"), takes.a, [markup, *takes.names[1:]])
    alignbench.export_view(
        ["a.wav", f"{markup}.wav"], "page", "a.txt", "known", plugins=["known.py"]
    )
    open_view(page, f"{static_url}page/")
    press_keys(page, "2", "ArrowRight", "Delete", "t")
    assert page.inner_text("#message").count(markup) == 2
    assert not page.locator("img").count()
    assert not page.locator("[data-command=save]").is_visible()
    press_keys(page, " ")
    page.wait_for_function(
        "(end) => application.playback.cursor.seconds > end", arg=takes.b[0] + 0.1
    )
    press_keys(page, " ")
    urls = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert f"{static_url}page/audio/1/0.flac" in urls
    assert all(url.startswith(f"{static_url}page/") and "edit" not in url for url in urls)
    page.evaluate("application.model.doubtfulLabels = [application.model.labels[1][9]]")
    press_keys(page, "n")
    assert get_cursor(page) == pytest.approx((1, takes.b[9]), abs=1e-3)


def test_notation_cursor_follows_a_repeat(page, music, start_view, working_directory):
    steps = np.random.default_rng(0).permuted(np.tile(np.arange(7), (6, 1)), axis=1)[:, :4]
    bars = ["".join(build_note(step="CDEFGAB"[step], duration=1) for step in bar) for bar in steps]
    bars[0] = f"<attributes><divisions>1</divisions></attributes>{bars[0]}"
    bars[2] += build_repeat()
    score = write_musicxml(working_directory, bars)
    pitches = np.array([60, 62, 64, 65, 67, 69, 71])[steps[[0, 1, 2, 0, 1, 2, 3, 4, 5]].ravel()]
    onsets, time = music.generate_onsets(36), np.arange(music.rate // 2) / music.rate
    samples = np.zeros(17 * music.rate)
    for onset, hertz in zip(onsets, 440 * 2 ** ((pitches - 69) / 12), strict=True):
        tone = sum(np.sin(2 * np.pi * hertz * k * time) / k for k in (1, 2, 3)) * np.exp(-8 * time)
        samples[round(onset * music.rate) :][: len(time)] += tone / 4
    soundfile.write("a.wav", samples, music.rate)
    client = start_view([score, "a.wav"], (), None)
    assert client.get_seconds(0) == pytest.approx(onsets, abs=0.03)
    open_view(page, client.server.url)
    press_keys(page, "g", "2", "Enter", "g", "2", "Enter", "ArrowRight")
    assert page.input_value("#label-text") == "2.2"
    assert get_cursor(page)[1] == pytest.approx(onsets[17], abs=0.03)
    page.wait_for_selector("#score-cursor[data-bar='1']")
    cursor = page.locator("#score-cursor").bounding_box()
    note = page.locator("#system .notehead").nth(5).bounding_box()
    assert note["x"] < cursor["x"] + 1 < note["x"] + note["width"]


def test_page_opened_before_aligning_shows_the_result_or_the_failure(
    page, write_takes, start_view, monkeypatch
):
    def open_early(url):
        with page.expect_response(lambda response: response.status == 503):
            page.goto(url, wait_until="commit")

    write_takes()
    monkeypatch.setattr(server, "_LOADING_TIMEOUT_SECONDS", 0.05)
    start_view(on_listen=open_early)
    page.wait_for_selector("body[data-ready]")
    with pytest.raises(alignbench.InputError):
        start_view(labels="missing.txt", on_listen=open_early)
    page.wait_for_selector("#message.error")


def test_page_steps_through_differences(page, write_takes, start_view):
    write_takes()
    markers = [
        Marker("bar 2: <b>F♯4</b>", {Path("b.wav"): (3.0, 3.0)}),
        Marker("bars 5–6: 8 dB softer", {Path("a.wav"): (9.0, 13.0)}),
        Marker("of a recording that is not shown", {Path("c.wav"): (1.0, 2.0)}),
    ]
    open_view(page, start_view(markers=markers).server.url)
    press_keys(page, "d")
    assert page.inner_text("#message") == "b.wav, bar 2: <b>F♯4</b>"
    assert page.evaluate("application.playback.cursor") == {"recording": 1, "seconds": 2}
    press_keys(page, "Shift+D")
    assert page.evaluate("application.playback.cursor") == {"recording": 0, "seconds": 8}
    assert page.locator("#differences option").first.inner_text() == "Differences (2)"


def test_switch_returns_to_the_same_pass_of_a_repeat_that_one_recording_omits(
    page, write_takes, start_view
):
    takes = write_takes([range(12), range(36)])
    open_view(page, start_view(labels={"b.wav": write_labels(Path("b.txt"), takes.b)}).server.url)
    assert page.evaluate(
        "application.model.passages[0].map((rows) => application.model.isReused(0, rows))"
    ) == [False, True]
    for index in 5, 17:
        page.evaluate("(seconds) => application.playback.seek(seconds)", takes.b[index])
        press_keys(page, "1")
        assert get_cursor(page) == pytest.approx((0, takes.a[5]), abs=1e-3)
        press_keys(page, "2")
        assert get_cursor(page) == pytest.approx((1, takes.b[index]), abs=1e-3)


def test_switch_maps_music_that_the_reference_lacks(page, write_takes, write_map, start_view):
    write_takes()
    shutil.copy("b.wav", "c.wav")
    rows = [[0, 0, 0], [5, 5, 5], [np.nan, 6, 5.5], [np.nan, 12, 14.5]]
    open_view(page, start_view([write_map([rows], "abc")], algorithm=None).server.url)
    page.evaluate("application.playback.seek(8, 1)")
    press_keys(page, "3")
    assert get_cursor(page) == pytest.approx((2, 8.5))
    assert page.inner_text("#message") == "c.wav"


def test_label_field_commits_on_blur_and_on_save_but_not_on_escape(page, write_takes, start_view):
    write_takes()
    open_view(page, start_view().server.url)
    press_keys(page, "ArrowRight", "r", "x")
    page.locator(".lane button").nth(1).click()
    press_keys(page, "ArrowRight", "r", "y", "Escape", "ArrowRight", "r", "z", "Control+s")
    assert read_labels("transferred/b.txt").names[:4] == ["x", "1.2", "z", "1.4"]


def test_pointer_edits_stay_in_their_passage(page, write_takes, start_view):
    takes, client = write_takes([range(12), range(6, 20), range(30, 36)]), start_view()
    open_view(page, client.server.url)
    box = page.locator(".lane canvas").nth(1).bounding_box()
    xs = box["x"] + takes.a * box["width"] / soundfile.info("a.wav").duration
    y = box["y"] + 5
    page.mouse.dblclick(xs[23], y)
    press_keys(page)
    assert page.inner_text("#message") == "b.wav omits that passage."
    assert client.server.session.revision == 1
    page.mouse.move(xs[5], y)
    page.mouse.down()
    page.mouse.move(xs[6] + 3, y)  # into the repeated interval, where the second pass is drawn
    page.mouse.up()
    press_keys(page)
    assert page.evaluate("application.selectedLabel.seconds") == pytest.approx(takes.b[6], abs=0.1)


def test_cursor_keeps_output_latency_after_rescheduling(page, write_takes, start_view):
    write_takes()
    open_view(page, f"{start_view().server.url}#offline")
    script = """() => {
      const { playback } = application;
      playback.play();
      Object.defineProperty(playback.context, "currentTime", { value: 1 });
      playback.context.outputLatency = 0.2;
      const before = playback.cursor.seconds;
      playback.reschedule();
      return [before, playback.cursor.seconds];
    }"""
    assert page.evaluate(script) == pytest.approx([0.785, 0.785], abs=1e-3)


def test_move_to_playhead_uses_the_clock_of_the_labels_recording(page, write_takes, start_view):
    takes, client = write_takes(), start_view()
    open_view(page, client.server.url)
    page.evaluate(f"application.timeline.selectedLabelId = {client.get_label_id(1, 20)}")
    page.evaluate("(seconds) => application.playback.seek(seconds, 0)", takes.a[20] + 0.05)
    press_keys(page, "h")
    expected = np.interp(takes.a[20] + 0.05, takes.a, takes.b)
    assert client.get_seconds(1)[20] == pytest.approx(expected, abs=1e-3)
