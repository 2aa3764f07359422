// The list of differences, which seeks to the selected one.

import { getElement } from "./drawing.js";

const PRE_ROLL_SECONDS = 1;
const MIN_SPAN_SECONDS = 8;

export class DifferenceList {
  #select = getElement("differences", HTMLSelectElement);

  /** @param {import("./timeline.js").Timeline} timeline
   * @param {(text: string) => void} showMessage */
  constructor(timeline, showMessage) {
    this.timeline = timeline;
    this.showMessage = showMessage;
    const { recordings, view } = timeline.model;
    this.differences = view.differences;
    const heading = new Option(`Differences (${this.differences.length})`, "", true, true);
    heading.disabled = true;
    const options = this.differences.map(({ text, intervals }) => {
      const names = intervals.map(({ recording }) => recordings[recording].name);
      return new Option(`${names.length > 1 ? "First group" : names[0]}, ${text}`);
    });
    this.#select.append(heading, ...options);
    this.#select.addEventListener("change", () => {
      this.#select.blur(); // so that the next key is a command
      this.#goToSelection();
    });
    getElement("difference-group", HTMLElement).hidden = !options.length;
  }

  /** Select the next or previous difference. @param {number} step */
  selectAdjacent(step) {
    const count = this.differences.length;
    if (!count) return this.showMessage("`alignbench differences --view` shows differences here.");
    const index = this.#select.selectedIndex || (step > 0 ? 0 : 1);
    this.#select.selectedIndex = ((index - 1 + step + count) % count) + 1;
    this.#goToSelection();
  }

  #goToSelection() {
    const { recording, start, end } = this.differences[this.#select.selectedIndex - 1].intervals[0];
    const { timeline } = this;
    timeline.playback.seek(Math.max(start - PRE_ROLL_SECONDS, 0), recording);
    const span = Math.max(2 * (end - start), MIN_SPAN_SECONDS);
    timeline.setRange(timeline.cursorValue - span / 5, span);
    this.showMessage(this.#select.selectedOptions[0].text);
  }
}
