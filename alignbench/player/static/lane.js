// One recording's row: its waveform, passages, confidence and labels.

import { clamp, findMinimum, findRuns, interpolate } from "./arrays.js";
import {
  createElement,
  formatTick,
  getRecordingColour,
  getThemeColour,
  listTicks,
  prepareCanvas,
} from "./drawing.js";
import { CONFIDENCE, getRange, mapTime, measureDistance, POSITION, SECONDS } from "./model.js";
import { Waveform } from "./waveform.js";

/** @import { Label } from "./model.js" */

const LABEL_BAND_PIXELS = 15;
const STRIP_PIXELS = 4;
const MIN_DIFFERENCE_PIXELS = 8;
const HATCH_PIXELS = 9;
const MIN_UNMARKED_CONFIDENCE = 0.95;
const HIT_TOLERANCE_PIXELS = 5;
const MIN_LABEL_SPACING_PIXELS = 7;
const MAX_SAMPLE_SPAN_SECONDS = 3;

/** @param {CanvasRenderingContext2D} context
 * @param {Float32Array} confidences One per column.
 * @param {number} height */
function drawConfidence(context, confidences, height) {
  const [danger, warning] = ["danger", "warning"].map(getThemeColour);
  for (const [x, confidence] of confidences.entries()) {
    if (confidence >= MIN_UNMARKED_CONFIDENCE) continue;
    context.fillStyle = confidence < 0.5 ? danger : warning;
    context.globalAlpha = Math.min(2.5 * (MIN_UNMARKED_CONFIDENCE - confidence), 1);
    context.fillRect(x, height - STRIP_PIXELS, 1, STRIP_PIXELS);
  }
}

/** @param {CanvasRenderingContext2D} context
 * @param {number} left
 * @param {number} right
 * @param {number} height */
function drawHatching(context, left, right, height) {
  context.save();
  context.beginPath();
  context.rect(left, 0, right - left, height);
  context.clip();
  context.globalAlpha = 0.45;
  context.strokeStyle = getThemeColour("muted");
  context.beginPath();
  for (let x = left - (left % HATCH_PIXELS) - height; x < right; x += HATCH_PIXELS) {
    context.moveTo(x, height);
    context.lineTo(x + height, 0);
  }
  context.stroke();
  context.restore();
}

export class Lane {
  /** The value at the left edge: a position, or seconds on the recording's own clock. */
  start = 0;
  /** @type {{label: Label, x: number}[]} The labels as drawn, from left to right. */
  markers = [];
  #drawnState = "";

  /** @param {number} recording
   * @param {import("./timeline.js").Timeline} timeline */
  constructor(recording, timeline) {
    this.recording = recording;
    this.timeline = timeline;
    this.model = timeline.model;
    this.waveform = new Waveform(recording, timeline.playback.chunks);
    const { name, duration } = this.model.recordings[recording];
    const role = recording === this.model.view.reference ? " · reference" : "";
    this.button = createElement(
      "button",
      "",
      createElement("kbd", "", String(recording + 1)),
      createElement("b", "", name),
      createElement("small", "", formatTick(Math.round(duration)) + role),
    );
    this.button.title = name;
    this.canvas = createElement("canvas", "");
    this.playhead = createElement("div", "playhead");
    const plot = createElement("div", "plot", this.canvas, this.playhead);
    this.element = createElement("div", "lane", this.button, plot);
  }

  /** Return the x coordinate of a position or, on the own clock, of seconds.
   * @param {number} value */
  getX(value) {
    return ((value - this.start) / this.timeline.span) * this.timeline.width;
  }

  /** Invert `getX`. @param {number} x */
  #getValue(x) {
    return this.start + (x / this.timeline.width) * this.timeline.span;
  }

  /** Return the time that a click at `x` selects; in an omitted passage, its nearest edge.
   * @param {number} x
   * @returns {import("./model.js").Location} */
  locatePointer(x) {
    const { model, recording, timeline } = this;
    if (timeline.isCommon)
      return model.locatePosition(recording, this.#getValue(x), timeline.cursor);
    return { ...this.#locateColumn(x), isMatched: true };
  }

  /** Return the seconds of `label` when dragged to `x`. It stays in its pass of a repeat.
   * @param {Label} label
   * @param {number} x */
  getDraggedSeconds(label, x) {
    const value = this.#getValue(x);
    if (!this.timeline.isCommon) return value;
    return mapTime(this.model.findLabelPassage(label), POSITION, value);
  }

  /** Return the recording's time at `x`, extrapolated from its nearest passage. @param {number} x */
  #locateColumn(x) {
    const { model, recording, timeline } = this;
    const value = this.#getValue(x);
    const passage = timeline.isCommon
      ? model.selectPassage(recording, value, timeline.cursor)
      : model.findPassage({ recording, seconds: value });
    const isMatched = !measureDistance(passage, timeline.isCommon ? POSITION : SECONDS, value);
    const seconds = timeline.isCommon ? mapTime(passage, POSITION, value) : value;
    return { seconds, passage, isMatched };
  }

  /** Return the label near the point. Dense labels are selected only in the top band.
   * @param {number} x
   * @param {number} y */
  findLabel(x, y) {
    const candidates = this.markers.filter(
      (marker) => Math.abs(marker.x - x) <= HIT_TOLERANCE_PIXELS,
    );
    const isDense = this.markers.length * 4 * HIT_TOLERANCE_PIXELS > this.timeline.width;
    if (isDense && y > LABEL_BAND_PIXELS) return undefined;
    return findMinimum(candidates, (marker) => Math.abs(marker.x - x))?.label;
  }

  updatePlayhead() {
    const { cursor, isCommon } = this.timeline;
    const { seconds, isMatched } = this.model.mapCursor(cursor, this.recording);
    const x = this.getX(isCommon ? this.model.getPosition(cursor) : seconds);
    this.playhead.style.translate = `${isMatched ? x : -10}px`;
    this.element.classList.toggle("active", cursor.recording === this.recording);
    this.button.ariaCurrent = String(cursor.recording === this.recording);
  }

  /** Return everything that the drawing depends on, as text. */
  #serialiseState() {
    const { model, timeline, canvas, recording } = this;
    const { cursor, playback, drag } = timeline;
    const isOwnLabel = (/** @type {number | null | undefined} */ id) =>
      model.labelsById.get(id ?? -1)?.recording === recording;
    const showsOnePass = timeline.isCommon && model.passages[recording].length > 1;
    return JSON.stringify([
      [canvas.clientWidth, canvas.clientHeight, devicePixelRatio, getThemeColour("text")],
      [
        model.revision,
        this.start,
        timeline.span,
        timeline.isCommon,
        cursor.recording === recording,
      ],
      playback.loop && [playback.loop, playback.recording, this.#getPassageIndex(cursor)],
      showsOnePass && [cursor.recording, this.#getPassageIndex(cursor)],
      isOwnLabel(timeline.selectedLabelId) && timeline.selectedLabelId,
      isOwnLabel(drag?.label.id) && drag?.x,
      timeline.span < MAX_SAMPLE_SPAN_SECONDS && playback.chunks.loadCount,
    ]);
  }

  /** @param {import("./model.js").Cursor} cursor */
  #getPassageIndex(cursor) {
    return this.model.passages[cursor.recording].indexOf(this.model.findPassage(cursor));
  }

  /** Draw the lane unless it is unchanged, so that a switch redraws only two lanes. */
  draw() {
    const state = this.#serialiseState();
    if (state === this.#drawnState) return;
    this.#drawnState = state;
    const { context, width, height } = prepareCanvas(this.canvas);
    this.element.style.setProperty("--colour", getRecordingColour(this.recording));
    this.#drawWaveform(context, width, height);
    this.#drawRepeats(context, height);
    this.#drawLoop(context, height);
    this.#drawDifferences(context, height);
    this.#drawLabels(context, width, height);
    if (this.timeline.isCommon) return;
    context.fillStyle = getThemeColour("muted");
    for (const tick of listTicks(this.start, this.start + this.timeline.span, width / 110, true)) {
      if (tick > this.model.recordings[this.recording].duration) break;
      context.fillRect(this.getX(tick), height - 14, 1, 10);
      context.fillText(formatTick(tick), this.getX(tick) + 4, height - 6);
    }
  }

  /** @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {number} height */
  #drawWaveform(context, width, height) {
    const { timeline, recording } = this;
    const { duration } = this.model.recordings[recording];
    const amplitude = (height - LABEL_BAND_PIXELS - STRIP_PIXELS - 4) / 2;
    const middle = LABEL_BAND_PIXELS + amplitude + 1;
    const usesSamples = timeline.span < MAX_SAMPLE_SPAN_SECONDS;
    const alpha = recording === timeline.cursor.recording ? 0.95 : 0.55;
    const reusedPassages = timeline.isCommon ? this.#listReusedPassages() : [];
    const [isHatched, confidences] = [new Uint8Array(width), new Float32Array(width).fill(1)];
    // One rectangle per column is rasterised many times faster than one path of all of them.
    context.fillStyle = getRecordingColour(recording);
    let next = this.#locateColumn(0);
    for (let x = 0; x < width; x++) {
      const { seconds, passage, isMatched } = next;
      next = this.#locateColumn(x + 1);
      if (!timeline.isCommon && seconds > duration) break;
      const isReused = reusedPassages.includes(passage);
      isHatched[x] = Number(!isMatched || isReused);
      if (isMatched || !timeline.isCommon) {
        const end = next.passage === passage || !timeline.isCommon ? next.seconds : seconds;
        const [low, high] = this.waveform.getExtremes(
          seconds,
          end,
          usesSamples && end < seconds + 1,
        );
        context.globalAlpha = isReused ? alpha / 3 : alpha;
        context.fillRect(x, middle - high * amplitude, 1, Math.max((high - low) * amplitude, 1));
      }
      if (isMatched && !isReused)
        confidences[x] = interpolate(passage, seconds, SECONDS, CONFIDENCE);
    }
    drawConfidence(context, confidences, height);
    for (const [start, stop] of findRuns(isHatched)) drawHatching(context, start, stop, height);
  }

  #listReusedPassages() {
    const { model, recording } = this;
    return model.passages[recording].filter((passage) => model.isReused(recording, passage));
  }

  /** Outline this recording's differences, and draw each text that does not overlap.
   * @param {CanvasRenderingContext2D} context
   * @param {number} height */
  #drawDifferences(context, height) {
    const { model, recording, timeline } = this;
    const boxes = model.view.differences.flatMap(({ text, intervals }) =>
      intervals
        .filter((interval) => interval.recording === recording)
        .map(({ start, end }) => {
          const [left, right] = [start, end].map((seconds) =>
            this.getX(timeline.isCommon ? model.getPosition({ recording, seconds }) : seconds),
          );
          const margin = Math.max(MIN_DIFFERENCE_PIXELS - (right - left), 0) / 2;
          return { text, left: left - margin, right: right + margin };
        }),
    );
    const [top, bottom] = [LABEL_BAND_PIXELS + 0.5, height - STRIP_PIXELS - 0.5];
    let textEnd = -Infinity;
    for (const { text, left, right } of boxes.sort((a, b) => a.left - b.left)) {
      if (right < 0 || left > timeline.width) continue;
      context.fillStyle = context.strokeStyle = getThemeColour("danger");
      context.globalAlpha = 0.14;
      context.fillRect(left, top, right - left, bottom - top);
      context.globalAlpha = 1;
      context.strokeRect(left, top, right - left, bottom - top);
      const { width } = context.measureText(text);
      const x = clamp(left + 4, 4, Math.max(timeline.width - width - 4, 4));
      if (x < textEnd) continue;
      context.fillStyle = getThemeColour("surface");
      context.fillRect(x - 3, bottom - 16, width + 6, 15);
      context.fillStyle = getThemeColour("danger");
      context.fillText(text, x, bottom - 4);
      textEnd = x + width + 8;
    }
  }

  /** Mark the intervals that the recording plays several times.
   * @param {CanvasRenderingContext2D} context
   * @param {number} height */
  #drawRepeats(context, height) {
    const { model, recording, timeline } = this;
    const edges = model.passages[recording].flatMap((passage) => getRange(passage, POSITION));
    edges.sort((a, b) => a - b);
    context.fillStyle = getThemeColour("accent");
    context.globalAlpha = 1;
    for (const passage of timeline.isCommon ? this.#listReusedPassages() : []) {
      const [left, right] = getRange(passage, POSITION).map((position) => this.getX(position));
      const x = Math.max(left, 0) + 5;
      if (right - x > 70) context.fillText("not repeated", x, LABEL_BAND_PIXELS + 12);
    }
    for (let index = 1; index < edges.length; index++) {
      const range = edges.slice(index - 1, index + 1);
      const passes = model.listPasses(recording, (range[0] + range[1]) / 2);
      if (passes.length < 2 || range[1] - range[0] < 0.5) continue;
      for (const [pass, passage] of (timeline.isCommon ? passes.slice(0, 1) : passes).entries()) {
        const [left, right] = range.map((position) =>
          this.getX(timeline.isCommon ? position : mapTime(passage, POSITION, position)),
        );
        context.globalAlpha = 0.1;
        context.fillRect(left, 0, right - left - 1, height);
        context.globalAlpha = 1;
        const text = timeline.isCommon ? `×${passes.length}` : `pass ${pass + 1}`;
        if (right > 50) context.fillText(text, Math.max(left, 0) + 5, LABEL_BAND_PIXELS + 12);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} context
   * @param {number} height */
  #drawLoop(context, height) {
    const { model, timeline } = this;
    const { recording, loop } = timeline.playback;
    if (!loop) return;
    const [left, right] = loop.map((seconds) =>
      this.getX(
        timeline.isCommon
          ? model.getPosition({ recording, seconds })
          : model.mapCursor({ recording, seconds }, this.recording).seconds,
      ),
    );
    context.globalAlpha = 0.16;
    context.fillStyle = getThemeColour("warning");
    context.fillRect(left, 0, right - left, height);
  }

  /** @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {number} height */
  #drawLabels(context, width, height) {
    const { model, timeline } = this;
    this.markers = model.labels[this.recording].flatMap((label) => {
      const { position } = model.getEvent(label);
      const x = this.getX(timeline.isCommon ? position : label.seconds);
      if (label.id === timeline.drag?.label.id) return [{ label, x: timeline.drag.x }];
      if (x < -HIT_TOLERANCE_PIXELS || x > width) return [];
      const isOtherPass =
        timeline.isCommon &&
        model.passages[this.recording].length > 1 &&
        model.listPasses(this.recording, position).length > 1 &&
        Math.abs(this.#locateColumn(x).seconds - label.seconds) > 1;
      return isOtherPass ? [] : [{ label, x }];
    });
    this.markers.sort((a, b) => a.x - b.x);
    const hasLines = this.markers.length * MIN_LABEL_SPACING_PIXELS * 2 < width;
    const hasTicks = this.markers.length * 3 < width;
    let textEnd = -Infinity;
    for (const { label, x } of this.markers) {
      const isSelected = label.id === timeline.selectedLabelId;
      const isAnchor = label.is_anchor && (hasLines || label.recording !== model.view.reference);
      const text = x > textEnd ? model.getEvent(label).text.slice(0, 40) : "";
      if (!(hasTicks || text || isSelected || isAnchor || label.review_reason)) continue;
      const colour = isSelected ? "accent" : label.review_reason ? "warning" : "text";
      context.fillStyle = getThemeColour(colour);
      context.globalAlpha = colour === "text" ? 0.3 : 1;
      if (isSelected) context.fillRect(x - 1, 0, 2, height);
      else if (hasTicks || text)
        context.fillRect(Math.round(x), 0, 1, hasLines || text ? height : 5);
      context.globalAlpha = colour === "text" ? 0.75 : 1;
      if (label.review_reason) context.fill(new Path2D(`M${x - 5} 0h11l-5.5 9z`));
      else if (isAnchor) context.fillRect(Math.round(x) - 2, 0, 5, 5);
      if (text) {
        context.fillText(text, x + 7, 12);
        textEnd = x + context.measureText(text).width + (hasLines ? 10 : 30);
      }
    }
  }
}
