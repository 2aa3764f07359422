// Tempo and loudness by bar, as the server computed them (analysis.py).

import { clamp } from "./arrays.js";
import {
  getElement,
  getRecordingColour,
  getThemeColour,
  listTicks,
  prepareCanvas,
} from "./drawing.js";

/**
 * @typedef {{quantity: string, window: number, is_normalised: boolean, title: string,
 *   values: (number | null)[][], mean: (number | null)[]}} CurveSet
 * @typedef {{getX: (index: number) => number, getY: (value: number) => number}} Scale
 */

const LEFT_PIXELS = 42;
const TOP_PIXELS = 22;
const BOTTOM_PIXELS = 20;
const MIN_ROUNDED_BAR_PIXELS = 4;
const PATH_POINTS = 32;

/** @param {CanvasRenderingContext2D} context
 * @param {(number | null)[]} curve
 * @param {Scale} scale
 * @param {string} colour
 * @param {number} lineWidth */
function drawCurve(context, curve, { getX, getY }, colour, lineWidth) {
  const isDense = getX(1) - getX(0) < MIN_ROUNDED_BAR_PIXELS;
  const lineJoin = isDense ? "bevel" : "round";
  Object.assign(context, { strokeStyle: colour, lineWidth, lineJoin, lineCap: "round" });
  // Short paths are rasterised far faster than one long path that overlaps itself.
  for (let start = 0; start < curve.length; start += PATH_POINTS) {
    context.beginPath();
    for (let index = start; index <= start + PATH_POINTS; index++) {
      const value = curve[index] ?? null;
      if (value === null) continue;
      const isFirst = index === start || curve[index - 1] === null;
      if (isFirst) context.moveTo(getX(index) - 0.1, getY(value));
      context.lineTo(getX(index), getY(value));
    }
    context.stroke();
  }
}

/** Restrict drawing to the area between the title and the bar names.
 * @param {ReturnType<typeof prepareCanvas>} surface */
function clipToPlot({ context, width, height }) {
  context.rect(LEFT_PIXELS, TOP_PIXELS, width, height - TOP_PIXELS - BOTTOM_PIXELS);
  context.clip();
}

/** The group and the active recording have separate canvases, so that a switch draws one curve. */
export class CurvePlot {
  /** @type {CurveSet[]} */
  #curveSets = [];
  /** @type {{curves: CurveSet, options: string, scale: Scale, recording: number} | null} */
  #drawn = null;
  plot = getElement("curve-plot", HTMLElement);
  highlight = getElement("curve-bar", HTMLElement);
  quantity = getElement("curve-quantity", HTMLSelectElement);
  smoothing = getElement("curve-smoothing", HTMLSelectElement);
  normalised = getElement("curve-normalised", HTMLInputElement);
  mean = getElement("curve-mean", HTMLInputElement);
  /** @type {(barIndex: number) => void} */
  onSelect = () => {};

  /** @param {import("./playback.js").Playback} playback */
  constructor(playback) {
    this.playback = playback;
    this.plot.addEventListener("click", ({ offsetX }) => {
      const { length } = playback.model.bars;
      const fraction = (offsetX - LEFT_PIXELS) / (this.plot.clientWidth - LEFT_PIXELS);
      this.onSelect(clamp(Math.floor(fraction * length), 0, length - 1));
    });
  }

  /** @param {CurveSet[]} curveSets */
  setCurves(curveSets) {
    this.#curveSets = curveSets;
    if (this.smoothing.length) return;
    for (const window of new Set(curveSets.map((curves) => curves.window))) {
      this.smoothing.add(new Option(window > 1 ? String(window) : "off", String(window)));
    }
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.plot;
    const curves = this.#curveSets.find(
      ({ quantity, window, is_normalised }) =>
        quantity === this.quantity.value &&
        window === Number(this.smoothing.value) &&
        is_normalised === this.normalised.checked,
    );
    if (!curves || !width) return;
    const options = [width, height, devicePixelRatio, getThemeColour("text"), this.mean.checked];
    if (curves !== this.#drawn?.curves || options.join() !== this.#drawn.options) {
      const scale = this.#drawGroup(curves);
      this.#drawn = { curves, options: options.join(), scale, recording: -1 };
    }
    const { recording } = this.playback;
    if (recording === this.#drawn.recording) return;
    this.#drawn.recording = recording;
    const surface = prepareCanvas(getElement("curve-active", HTMLCanvasElement));
    clipToPlot(surface);
    const colour = getRecordingColour(recording);
    drawCurve(surface.context, curves.values[recording], this.#drawn.scale, colour, 2.5);
  }

  /** @param {number} index An index of the model's bars, or -1. */
  highlightBar(index) {
    const getX = this.#drawn?.scale.getX;
    this.highlight.hidden = !getX || index < 0;
    if (!getX) return;
    Object.assign(this.highlight.style, {
      inset: `${TOP_PIXELS}px auto ${BOTTOM_PIXELS}px 0`,
      width: `${Math.max(getX(1) - getX(0), 3)}px`,
      translate: `${getX(index - 0.5)}px`,
    });
  }

  /** Draw the axes, every recording and the mean, and return the scale.
   * @param {CurveSet} curves */
  #drawGroup(curves) {
    const surface = prepareCanvas(getElement("curve-group", HTMLCanvasElement));
    const { context, width, height } = surface;
    const { bars } = this.playback.model;
    const values = Float64Array.from(curves.values.flat().filter((x) => x !== null)).sort();
    const outlierCount = Math.floor(values.length / 200);
    const [minimum, maximum] = [values[outlierCount] ?? 0, values.at(-1 - outlierCount) ?? 0];
    const margin = 0.06 * (maximum - minimum) || 0.5;
    const [low, high] = [minimum - margin, maximum + margin];
    const barWidth = (width - LEFT_PIXELS) / bars.length;
    const plotHeight = height - TOP_PIXELS - BOTTOM_PIXELS;
    /** @type {Scale} */
    const scale = {
      getX: (index) => LEFT_PIXELS + (index + 0.5) * barWidth,
      getY: (value) => TOP_PIXELS + (plotHeight * (high - value)) / (high - low),
    };

    context.textAlign = "right";
    for (const tick of values.length ? listTicks(low, high, 6) : []) {
      context.fillStyle = getThemeColour("border");
      context.fillRect(LEFT_PIXELS, Math.round(scale.getY(tick)), width, 1);
      context.fillStyle = getThemeColour("muted");
      context.fillText(String(tick), LEFT_PIXELS - 6, scale.getY(tick) + 4);
    }
    context.fillStyle = getThemeColour("muted");
    context.textAlign = "center";
    for (let index = 0; index < bars.length; index += Math.ceil(50 / barWidth)) {
      context.fillText(bars[index].name.slice(0, 8), scale.getX(index), height - 6);
    }
    context.textAlign = "left";
    context.fillText(curves.title, LEFT_PIXELS, 15);
    clipToPlot(surface);
    context.globalAlpha = 0.55;
    for (const [index, curve] of curves.values.entries()) {
      drawCurve(context, curve, scale, getRecordingColour(index), 1);
    }
    context.globalAlpha = 1;
    context.setLineDash([4, 5]);
    if (this.mean.checked) drawCurve(context, curves.mean, scale, getThemeColour("text"), 1.5);
    return scale;
  }
}
