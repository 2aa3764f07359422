// Connects playback, the panes and the server, and keeps the controls current.

import { findMinimum } from "./arrays.js";
import { CurvePlot } from "./curves.js";
import { DifferenceList } from "./differences.js";
import { createElement, darkScheme, formatTime, getElement } from "./drawing.js";
import { fetchJson } from "./http.js";
import { Model } from "./model.js";
import { NotationPane } from "./notation.js";
import { Playback } from "./playback.js";
import { Timeline } from "./timeline.js";

/** @import { Label } from "./model.js" */

const REVIEW_SPAN_SECONDS = 6;

/** @param {string} text
 * @param {boolean} [isError] */
export function showMessage(text, isError = false) {
  const output = getElement("message", HTMLOutputElement);
  output.textContent = text;
  output.classList.toggle("error", isError);
}

export class Application {
  /** @type {NotationPane | null} */
  notation = null;
  /** Resolves when every requested edit is on disk and on the page. */
  pendingEdits = Promise.resolve(true);
  onDraw = () => {};
  #pendingCount = 0;
  #isStale = true;
  #isFrameRequested = true; // until `load` draws the first one
  #reviewIndex = -1;
  #reviewLabelId = -1;

  /** @param {import("./model.js").ViewDocument} view */
  constructor(view) {
    this.status = view.status;
    this.model = new Model(view);
    this.playback = new Playback(this.model);
    this.timeline = new Timeline(this.playback);
    this.curves = new CurvePlot(this.playback);
    this.differences = new DifferenceList(this.timeline, showMessage);
    const { playback, timeline } = this;
    const invalidate = () => this.invalidate();
    playback.onChange = timeline.onChange = invalidate;
    playback.chunks.onLoad = () => timeline.span < 3 && invalidate();
    playback.onError = (error) => {
      playback.pause();
      showMessage(error.message, true);
    };
    timeline.onSelect = (label) => this.selectLabel(label);
    timeline.onMove = (label, seconds) =>
      this.sendEdit({ action: "move", label: label.id, seconds });
    timeline.onAdd = (recording, { seconds, isMatched }) => {
      if (isMatched) void this.sendEdit({ action: "add", recording, seconds });
      else this.#showOmission(recording);
    };
    this.curves.onSelect = (index) => this.goToBarIndex(index);
    for (const { button, recording } of timeline.lanes) {
      button.addEventListener("click", () => this.switchRecording(recording));
    }
    new ResizeObserver(invalidate).observe(timeline.container);
    addEventListener("resize", invalidate); // also a change of the pixel ratio
    getElement("curves", HTMLElement).addEventListener("change", invalidate);
    timeline.container.addEventListener("scroll", invalidate);
    darkScheme.addEventListener("change", invalidate);
    addEventListener("beforeunload", (event) => {
      if (this.#pendingCount) event.preventDefault();
    });
    document.body.classList.toggle("read-only", !view.status);
    const problems = view.problems.map((problem) => createElement("li", "", problem));
    getElement("problems", HTMLElement).append(...problems);
  }

  async load() {
    const { playback, model } = this;
    await Promise.all([
      playback.load(),
      ...this.timeline.lanes.map((lane) => lane.waveform.load()),
    ]);
    this.#drawFrame();
    document.body.dataset.playable = "true";
    await this.#loadBars();
    if (model.view.has_notation) {
      this.notation = new NotationPane(await fetchJson("score/score.json"));
      this.notation.onSelect = (position) => this.goToPosition(position);
    }
    this.invalidate();
  }

  get selectedLabel() {
    return this.model.labelsById.get(this.timeline.selectedLabelId ?? -1);
  }

  get barIndex() {
    return this.model.findBarIndex(this.model.getPosition(this.playback.cursor));
  }

  invalidate() {
    this.#isStale = true;
    this.#requestFrame();
  }

  /** @param {number} recording */
  async switchRecording(recording) {
    const name = this.model.recordings[recording]?.name;
    if (!name) return;
    const selectedEvent = this.selectedLabel?.event;
    const isMatched = await this.playback.switchRecording(recording);
    if (this.playback.recording !== recording) return; // superseded by a later switch or seek
    const labels = this.model.labels[recording].filter(({ event }) => event === selectedEvent);
    const { seconds } = this.playback.cursor;
    const label = findMinimum(labels, (item) => Math.abs(item.seconds - seconds));
    this.timeline.selectedLabelId = label?.id ?? null;
    showMessage(isMatched ? name : `${name} has no counterpart here; this is its nearest passage.`);
  }

  /** @param {number} position */
  goToPosition(position) {
    const { cursor } = this.playback;
    const location = this.model.locatePosition(cursor.recording, position, cursor);
    this.playback.seek(location.seconds, cursor.recording, location.passage);
    if (!location.isMatched) this.#showOmission(cursor.recording);
  }

  /** @param {number} index */
  goToBarIndex(index) {
    const bar = this.model.bars[index];
    if (bar) this.goToPosition(bar.start);
  }

  /** Go to the bar, or else the label, called `name`; if several are, to the next one.
   * @param {string} name */
  goToName(name) {
    const { model, playback } = this;
    const bars = model.bars.filter((bar) => bar.name === name).map((bar) => bar.start);
    const events = [...model.events.values()].filter((event) => event.text === name);
    const positions = bars.length ? bars : events.map((event) => event.position);
    positions.sort((a, b) => a - b);
    const current = model.getPosition(playback.cursor);
    if (positions.length)
      this.goToPosition(positions.find((x) => x > current + 0.01) ?? positions[0]);
    else showMessage(`There is no bar or label “${name}”.`, true);
  }

  /** @param {Label} label */
  selectLabel(label) {
    this.timeline.selectedLabelId = label.id;
    this.playback.seek(label.seconds, label.recording, this.model.findLabelPassage(label));
    this.#showLabelDetails(label);
  }

  /** Select the next or previous doubtful label, and zoom to it. @param {number} step */
  reviewLabel(step) {
    const labels = this.model.doubtfulLabels;
    if (!labels.length) return showMessage("No doubtful labels remain.");
    // A corrected label has left the list, so its successor now has its index.
    const isListed = labels[this.#reviewIndex]?.id === this.#reviewLabelId;
    const index = Math.max(this.#reviewIndex, 0) + (isListed || step < 0 ? step : 0);
    this.#reviewIndex = (index + labels.length) % labels.length;
    const label = labels[this.#reviewIndex];
    this.#reviewLabelId = label.id;
    this.selectLabel(label);
    this.timeline.centreCursor(Math.min(this.timeline.span, REVIEW_SPAN_SECONDS));
    if (!this.playback.isPlaying) return;
    const passage = this.model.findLabelPassage(label);
    this.playback.seek(label.seconds - REVIEW_SPAN_SECONDS / 3, label.recording, passage);
  }

  /** Send an edit after the earlier ones, and return whether the server applied it.
   * @param {Record<string, unknown> | (() => Record<string, unknown>)} edit
   *   A function if the edit depends on the results of the earlier ones. */
  sendEdit(edit) {
    this.#pendingCount++;
    this.pendingEdits = this.pendingEdits
      .then(() => this.#postEdit(typeof edit === "function" ? edit() : edit))
      .catch((error) => {
        showMessage(error.message, true);
        return false;
      })
      .finally(() => {
        if (!--this.#pendingCount)
          this.#loadBars().catch((error) => showMessage(error.message, true));
        this.invalidate();
      });
    this.invalidate();
    return this.pendingEdits;
  }

  /** @param {Record<string, unknown>} edit */
  async #postEdit(edit) {
    const body = JSON.stringify({ ...edit, revision: this.status?.revision });
    const { change, status } = await fetchJson("edit", { method: "POST", body });
    this.status = status;
    this.model.applyChange(change);
    if (edit.action === "add") {
      const labels = this.model.labels[Number(edit.recording)];
      this.timeline.selectedLabelId = labels.find((x) => x.seconds === edit.seconds)?.id ?? null;
    }
    if (this.playback.hasClicks) this.playback.reschedule();
    if (edit.action === "save") showMessage(`Saved to ${status.output_directory}.`);
    else if (this.selectedLabel) this.#showLabelDetails(this.selectedLabel);
    else showMessage("");
    return true;
  }

  /** @param {number} recording */
  #showOmission(recording) {
    showMessage(`${this.model.recordings[recording].name} omits that passage.`);
  }

  /** @param {Label} label */
  #showLabelDetails(label) {
    const { text } = this.model.getEvent(label);
    const { name } = this.model.recordings[label.recording];
    const suffix = label.review_reason
      ? `: ${label.review_reason}`
      : label.is_anchor
        ? ", an anchor"
        : "";
    showMessage(`${text || "Label"} at ${formatTime(label.seconds)} in ${name}${suffix}.`);
  }

  async #loadBars() {
    const { bars, has_bar_numbers, curves } = await fetchJson("bars.json");
    this.model.bars = bars;
    this.model.hasBarNumbers = has_bar_numbers;
    this.curves.setCurves(curves);
    this.invalidate();
  }

  #requestFrame() {
    if (!this.#isFrameRequested) requestAnimationFrame(() => this.#drawFrame());
    this.#isFrameRequested = true;
  }

  #drawFrame() {
    this.#isFrameRequested = false;
    if (this.playback.isPlaying) this.#requestFrame();
    const { cursor } = this.playback;
    this.timeline.updateCursor();
    if (this.#isStale) {
      this.#isStale = false;
      this.timeline.draw();
      this.curves.draw();
      this.updateControls();
      this.onDraw();
    }
    const { barIndex } = this;
    this.curves.highlightBar(barIndex);
    getElement("bar", HTMLInputElement).placeholder = this.model.bars[barIndex]?.name ?? "";
    getElement("clock", HTMLOutputElement).textContent = formatTime(cursor.seconds);
    void this.notation?.showPosition(this.model.getPosition(cursor));
  }

  updateControls() {
    const { status, selectedLabel, model } = this;
    getElement("play", HTMLElement).textContent = this.playback.isPlaying ? "Pause" : "Play";
    getElement("doubtful-count", HTMLElement).textContent = `(${model.doubtfulLabels.length})`;
    const savedText = status?.has_unsaved_edits ? "Edits kept; label files not yet saved" : "";
    getElement("save-state", HTMLElement).textContent = this.#pendingCount ? "Working…" : savedText;
    getElement("label-field", HTMLElement).hidden = !selectedLabel;
    const input = getElement("label-text", HTMLInputElement);
    if (selectedLabel && document.activeElement !== input) {
      input.value = model.getEvent(selectedLabel).text;
    }
  }
}
