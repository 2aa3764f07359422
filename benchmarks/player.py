"""`alignbench view` in headless Chromium: time to play, switching, correcting and memory."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import alignbench
from alignbench.player import inputs
from benchmarks.files import _write_performances
from benchmarks.measuring import Measurement

_EDIT_COUNT = 10
# From the time at which a key is due, so with any wait for a busy page, to the time at which the
# new recording is scheduled to sound alone.
_MEASURE_SWITCHES = """async () => {
  const { playback, model } = application;
  const durations = [];
  playback.seek(model.recordings[playback.recording].duration / 2);
  playback.play();
  const start = AudioBufferSourceNode.prototype.start;
  for (let index = 0; index < 36; index++) {
    const delay = index ? 250 : 1000;
    const keyTime = performance.now() + delay;
    await new Promise((resolve) => setTimeout(resolve, delay));
    const { promise, resolve } = Promise.withResolvers();
    AudioBufferSourceNode.prototype.start = function (when, ...rest) {
      resolve((performance.now() - keyTime) / 1000 + when - this.context.currentTime + 0.008);
      start.call(this, when, ...rest);
    };
    dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
    durations.push(await promise);
  }
  playback.pause();
  return durations;
}"""
_MEASURE_EDIT = """async (fraction) => {
  const labels = application.model.labels[1];
  const { id, seconds } = labels[Math.floor(fraction * labels.length)];
  const startTime = performance.now();
  if (!(await application.sendEdit({ action: "move", label: id, seconds: seconds + 0.1 }))) {
    throw new Error(document.getElementById("message").textContent);
  }
  await new Promise(requestAnimationFrame);
  return (performance.now() - startTime) / 1000;
}"""
_SUM_DECODED_SECONDS = """[...application.playback.chunks.entries.values()]
  .reduce((sum, entry) => sum + (entry.buffer?.duration ?? 0), 0)"""


def run_benchmarks(quick: bool) -> Iterator[Measurement]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count, seconds in [(3, 20)] if quick else [(12, 300), (2, 3600)]:
            with tempfile.TemporaryDirectory() as name:
                yield from _measure_view(browser, Path(name), count, seconds)


def _measure_view(
    browser: Browser, directory: Path, count: int, seconds: int
) -> Iterator[Measurement]:
    paths = _write_performances(directory / "takes", count, seconds, ".flac")
    size, page, aligned_times = f"{count} × {seconds} s FLAC", browser.new_page(), []

    def transfer_and_record_time(*arguments, **options):
        transfer = alignbench.transfer_labels(*arguments, **options)
        aligned_times.append(time.perf_counter())
        return transfer

    start_time = time.perf_counter()
    with mock.patch.object(inputs, "transfer_labels", transfer_and_record_time):
        server = alignbench.view(
            paths,
            paths[0].with_suffix(".txt"),
            out=directory / "out",
            on_listen=partial(page.goto, wait_until="commit"),
        )
    with server:
        page.wait_for_selector("body[data-playable]", timeout=120_000)
        note = f"{aligned_times[0] - start_time:.1f} s of aligning and decoding before"
        yield Measurement(
            "aligned to playable", size, time.perf_counter() - aligned_times[0], note=note
        )
        page.evaluate(
            "import('./main.js').then((main) => { window.application = main.application })"
        )
        page.keyboard.press("Shift")  # browsers play audio only after a key or a click
        switches = page.evaluate(_MEASURE_SWITCHES)
        note = (
            f"median {1000 * np.median(switches):.0f} ms; the page holds "
            f"{page.evaluate(_SUM_DECODED_SECONDS):.0f} s of audio"
        )
        yield Measurement(f"switch, slowest of {len(switches)}", size, max(switches), note=note)
        edits = [page.evaluate(_MEASURE_EDIT, x) for x in np.linspace(0.1, 0.9, _EDIT_COUNT)]
        note = f"median {1000 * np.median(edits):.0f} ms"
        yield Measurement(f"correction, slowest of {len(edits)}", size, max(edits), note=note)
        page.close()
