// Elements, colours, canvases and axis ticks.

const HUES = [255, 45, 160, 330, 95, 210, 15, 295, 135, 70, 235, 355];
export const darkScheme = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const themeColours = new Map();
darkScheme.addEventListener("change", () => themeColours.clear());

/** Return the element with `id`, which must be of `type`.
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type */
export function getElement(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new TypeError(`#${id} is not a ${type.name}.`);
  return element;
}

/** Create an element. Strings among `children` become text, never markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children */
export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Return the current value of the style sheet's colour `--name`.
 * @param {string} name */
export function getThemeColour(name) {
  if (!themeColours.has(name)) {
    const probe = document.body.appendChild(createElement("span", ""));
    probe.style.color = `var(--${name})`;
    themeColours.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return String(themeColours.get(name));
}

/** @param {number} recording */
export function getRecordingColour(recording) {
  return `oklch(${darkScheme.matches ? "0.74 0.12" : "0.58 0.14"} ${HUES[recording % HUES.length]})`;
}

/** Clear `canvas` and return its context, which draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas */
export function prepareCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return { context, width, height };
}

/** Return at most about `maxCount` round values from `start` to `end`.
 * @param {number} start
 * @param {number} end
 * @param {number} maxCount
 * @param {boolean} [isTime] Whether steps above 15 are fractions or multiples of a minute. */
export function listTicks(start, end, maxCount, isTime = false) {
  const minStep = (end - start) / maxCount;
  const unit = isTime && minStep > 10 ? 60 : 1;
  const power = 10 ** Math.floor(Math.log10(minStep / unit));
  const step = unit * power * ([1, 2, 5].find((x) => x * power * unit >= minStep) ?? 10);
  const first = Math.ceil(start / step);
  const length = Math.floor(end / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/** Format `seconds` as `m:ss.mmm`. @param {number} seconds */
export function formatTime(seconds) {
  const milliseconds = Math.round(Math.max(seconds, 0) * 1000);
  const rest = ((milliseconds % 60_000) / 1000).toFixed(3).padStart(6, "0");
  return `${Math.floor(milliseconds / 60_000)}:${rest}`;
}

/** Format `seconds` as `formatTime` does, without trailing zeros. @param {number} seconds */
export function formatTick(seconds) {
  return formatTime(seconds).replace(/\.?0{1,3}$/, "");
}
