// The stacked lanes and their ruler: the visible range, and pointer input.

import { clamp } from "./arrays.js";
import { formatTick, getElement, getThemeColour, listTicks, prepareCanvas } from "./drawing.js";
import { Lane } from "./lane.js";

/** @import { Label } from "./model.js" */

const MIN_SPAN_SECONDS = 0.02;
const MIN_DRAG_PIXELS = 3;

export class Timeline {
  /** Whether the axis is the common timeline. Otherwise it is each recording's own clock. */
  isCommon = true;
  /** The visible range, on the common timeline or on the active recording's clock. */
  start = 0;
  span = 0;
  width = 1;
  /** @type {number | null} */
  selectedLabelId = null;
  /** @type {{label: Label, x: number} | null} */
  drag = null;
  onChange = () => {};
  /** @type {(label: Label) => void} */
  onSelect = () => {};
  /** @type {(label: Label, seconds: number) => Promise<unknown>} */
  onMove = async () => {};
  /** @type {(recording: number, location: import("./model.js").Location) => void} */
  onAdd = () => {};

  /** @param {import("./playback.js").Playback} playback */
  constructor(playback) {
    this.playback = playback;
    this.model = playback.model;
    this.cursor = playback.cursor;
    this.span = this.axisLength;
    this.ruler = getElement("ruler", HTMLCanvasElement);
    this.container = getElement("lanes", HTMLElement);
    this.lanes = this.model.recordings.map((_, recording) => new Lane(recording, this));
    for (const lane of this.lanes) this.#attachLane(lane);
    for (const element of [this.container, this.ruler]) {
      element.addEventListener(
        "wheel",
        (event) => this.#handleWheel(/** @type {WheelEvent} */ (event)),
        { passive: false },
      );
    }
    this.ruler.addEventListener("click", (event) => {
      const { seconds, passage } = this.lanes[playback.recording].locatePointer(event.offsetX);
      playback.seek(seconds, playback.recording, passage);
    });
  }

  get axisLength() {
    const durations = this.model.recordings.map((recording) => recording.duration);
    return this.isCommon ? durations[this.model.view.reference] : Math.max(...durations);
  }

  /** The playback cursor on the axis. */
  get cursorValue() {
    const { cursor } = this.playback;
    return this.isCommon ? this.model.getPosition(cursor) : cursor.seconds;
  }

  /** @param {number} start
   * @param {number} span */
  setRange(start, span) {
    this.span = clamp(span, MIN_SPAN_SECONDS, this.axisLength);
    this.start = clamp(start, 0, this.axisLength - this.span);
    this.onChange();
  }

  /** Multiply the span by `factor`, keeping `pivot` in view at the same x coordinate.
   * @param {number} factor
   * @param {number} [pivot] */
  scaleSpan(factor, pivot = this.cursorValue) {
    const fraction = (pivot - this.start) / this.span;
    const span = clamp(this.span * factor, MIN_SPAN_SECONDS, this.axisLength);
    this.setRange(pivot - span * (fraction >= 0 && fraction <= 1 ? fraction : 0.5), span);
  }

  /** @param {number} [span] */
  centreCursor(span = this.span) {
    this.setRange(this.cursorValue - span / 2, span);
  }

  toggleAxis() {
    const showsAll = this.span === this.axisLength;
    this.isCommon = !this.isCommon;
    this.centreCursor(showsAll ? this.axisLength : this.span);
  }

  /** Move the playheads. If the cursor has just left the visible range, scroll to it. */
  updateCursor() {
    const [previous, cursor] = [this.cursor, this.playback.cursor];
    this.cursor = cursor;
    const oldValue = this.isCommon ? this.model.getPosition(previous) : previous.seconds;
    if (previous.recording !== cursor.recording) {
      this.lanes[cursor.recording].element.scrollIntoView({ block: "nearest" });
      if (!this.isCommon) this.setRange(this.lanes[cursor.recording].start, this.span);
    }
    const isVisible = (/** @type {number} */ value) =>
      value >= this.start && value <= this.start + this.span;
    const value = clamp(this.cursorValue, 0, this.axisLength);
    const hasJumped = Math.abs(value - clamp(oldValue, 0, this.axisLength)) > 0.25;
    const shouldScroll =
      hasJumped || isVisible(oldValue) || (this.playback.isPlaying && this.span < 1);
    if (!isVisible(value) && shouldScroll && !this.drag)
      this.setRange(value - this.span / 10, this.span);
    for (const lane of this.lanes) lane.updatePlayhead();
  }

  draw() {
    const { start, span, model, cursor } = this;
    this.width = this.ruler.clientWidth;
    // On their own clocks, the lanes correspond at the cursor or, if it is not visible, mid-view.
    const isCursorVisible = cursor.seconds >= start && cursor.seconds <= start + span;
    const seconds = isCursorVisible ? cursor.seconds : start + span / 2;
    const { top, bottom } = this.container.getBoundingClientRect();
    const visibleLanes = this.lanes.filter((lane) => {
      const shift = model.mapCursor({ ...cursor, seconds }, lane.recording).seconds - seconds;
      lane.start = this.isCommon ? start : clamp(start + shift, 0, this.axisLength - span);
      const bounds = lane.element.getBoundingClientRect();
      return bounds.bottom > top && bounds.top < bottom;
    });
    for (const lane of visibleLanes) lane.draw();
    for (const lane of this.lanes) lane.updatePlayhead();
    this.#drawRuler();
  }

  #drawRuler() {
    const { context, width, height } = prepareCanvas(this.ruler);
    const { model, cursor } = this;
    const lane = this.lanes[cursor.recording];
    const bars = (model.hasBarNumbers ? model.bars : [])
      .map(({ name, start }) => {
        const { seconds, isMatched } = model.locatePosition(cursor.recording, start, cursor);
        return { name, x: this.isCommon ? lane.getX(start) : isMatched ? lane.getX(seconds) : -1 };
      })
      .filter(({ x }) => x >= 0 && x <= width)
      .sort((a, b) => a.x - b.x);
    const hasBars = bars.length > 1;
    const ticks = hasBars
      ? bars
      : listTicks(this.start, this.start + this.span, width / 110, true).map((tick) => ({
          name: formatTick(tick),
          x: lane.getX(tick),
        }));
    const timeTitle = this.isCommon ? "Time in the reference" : "Time";
    getElement("ruler-title", HTMLElement).textContent = hasBars ? "Bar" : timeTitle;
    context.fillStyle = getThemeColour("muted");
    let textEnd = -Infinity;
    for (const { name, x } of ticks) {
      if (x < textEnd) continue;
      context.fillRect(Math.round(x), 6, 1, height);
      context.fillText(name, x + 5, height - 8);
      textEnd = x + context.measureText(name).width + 16;
    }
  }

  /** @param {WheelEvent} event */
  #handleWheel(event) {
    const x = event.clientX - this.ruler.getBoundingClientRect().left;
    const delta = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(clamp(event.deltaY, -40, 40) / 100);
      this.scaleSpan(factor, this.start + (x / this.width) * this.span);
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.setRange(this.start + (delta / this.width) * this.span, this.span);
    } else return;
    event.preventDefault();
  }

  /** @param {Lane} lane */
  #attachLane(lane) {
    const { canvas, recording } = lane;
    const { playback } = this;
    const isEditable = this.model.view.status !== null;
    /** @type {{x: number, seconds: number, label?: Label, hasMoved: boolean} | null} */
    let gesture = null;
    this.container.append(lane.element);
    canvas.addEventListener("pointerdown", ({ button, offsetX: x, offsetY: y, pointerId }) => {
      if (button !== 0) return;
      gesture = {
        x,
        seconds: lane.locatePointer(x).seconds,
        label: lane.findLabel(x, y),
        hasMoved: false,
      };
      canvas.setPointerCapture(pointerId);
    });
    canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
      if (!gesture) {
        canvas.style.cursor = isEditable && lane.findLabel(x, y) ? "ew-resize" : "";
        return;
      }
      gesture.hasMoved ||= Math.abs(x - gesture.x) >= MIN_DRAG_PIXELS;
      if (!gesture.hasMoved) return;
      if (gesture.label && isEditable) {
        this.drag = { label: gesture.label, x };
        this.selectedLabelId = gesture.label.id;
        this.onChange();
      } else {
        const { passage } = lane.locatePointer(gesture.x);
        if (playback.recording !== recording) playback.seek(gesture.seconds, recording, passage);
        playback.setLoop([gesture.seconds, lane.locatePointer(x).seconds]);
      }
    });
    canvas.addEventListener("pointerup", async ({ offsetX: x }) => {
      const ended = gesture;
      gesture = null;
      if (!ended) return;
      if (ended.hasMoved && ended.label && isEditable) {
        await this.onMove(ended.label, lane.getDraggedSeconds(ended.label, x));
        this.drag = null;
        this.onChange();
      } else if (!ended.hasMoved && ended.label) this.onSelect(ended.label);
      else if (!ended.hasMoved) {
        if (recording !== playback.recording) this.selectedLabelId = null;
        playback.seek(ended.seconds, recording, lane.locatePointer(ended.x).passage);
      }
    });
    canvas.addEventListener("pointercancel", () => {
      gesture = this.drag = null;
      this.onChange();
    });
    canvas.addEventListener("dblclick", ({ offsetX: x, offsetY: y }) => {
      if (isEditable && !lane.findLabel(x, y)) this.onAdd(recording, lane.locatePointer(x));
    });
  }
}
