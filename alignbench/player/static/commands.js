// Every command of the page, with its keys. The buttons and the help dialog derive from this table.

import { showMessage } from "./application.js";
import { getElement } from "./drawing.js";
import { mapTime, POSITION } from "./model.js";

/**
 * @typedef {object} Command
 * @property {string[]} keys Values of `KeyboardEvent.key`, after any `Ctrl+` and `Shift+`.
 * @property {string} description
 * @property {(event: Event) => unknown} run
 * @property {boolean} [isEdit] Whether an exported page lacks it.
 * @property {() => boolean} [isPressed]
 * @property {() => boolean} [isEnabled]
 */

const NUDGE_SECONDS = 0.01;
const DEFAULT_LOOP_SECONDS = 4;
const NO_SELECTION_MESSAGE = "Select a label first, with ← or →.";

/** @param {import("./application.js").Application} application
 * @returns {Record<string, Command>} */
export function createCommands(application) {
  const { playback, timeline, model } = application;
  const curves = getElement("curves", HTMLElement);
  const recordingCount = model.recordings.length;

  /** @param {number} step */
  const stepRecording = (step) =>
    application.switchRecording((playback.recording + step + recordingCount) % recordingCount);

  /** @param {number} step */
  const stepLabel = (step) => {
    const { recording, seconds } = playback.cursor;
    const margin = playback.isPlaying ? 0.3 : 0.001;
    const label =
      step > 0
        ? model.sliceLabels(recording, seconds + 0.001, Infinity)[0]
        : model.sliceLabels(recording, -Infinity, seconds - margin).at(-1);
    if (label) application.selectLabel(label);
    else playback.seek(seconds + 2 * step);
  };

  /** @param {number} step */
  const scrollTimeline = (step) =>
    timeline.setRange(timeline.start + (step * timeline.span) / 2, timeline.span);

  const toggleLoop = () => {
    const { cursor } = playback;
    const bar = model.hasBarNumbers && model.bars[application.barIndex];
    const passage = model.findPassage(cursor);
    const range = bar
      ? [bar.start, bar.end].map((position) => mapTime(passage, POSITION, position))
      : [cursor.seconds, cursor.seconds + DEFAULT_LOOP_SECONDS];
    playback.setLoop(playback.loop ? null : range);
  };

  const goToNextPass = () => {
    const { cursor } = playback;
    const position = model.getPosition(cursor);
    const passes = model.listPasses(cursor.recording, position);
    if (passes.length < 2) return showMessage("This recording does not repeat the passage.");
    const index = (passes.indexOf(model.findPassage(cursor)) + 1) % passes.length;
    playback.seek(mapTime(passes[index], POSITION, position), cursor.recording, passes[index]);
    showMessage(`Pass ${index + 1} of ${passes.length}.`);
  };

  /** @param {string} action
   * @param {(label: import("./model.js").Label) => object} [getFields] */
  const editSelectedLabel = (action, getFields) => {
    const id = application.selectedLabel?.id;
    if (id === undefined) return showMessage(NO_SELECTION_MESSAGE, true);
    return application.sendEdit(() => {
      const label = model.labelsById.get(id);
      return { action, label: id, ...(label && getFields?.(label)) };
    });
  };

  /** @param {number} step */
  const nudgeLabel = (step) =>
    editSelectedLabel("move", (label) => ({ seconds: label.seconds + step * NUDGE_SECONDS }));

  /** Return the cursor at `event.timeStamp`, which precedes the handler. @param {Event} event */
  const getCursorAt = (event) =>
    playback.getPastCursor((performance.now() - event.timeStamp) / 1000);

  /** @param {"hasClicks" | "matchesLoudness"} option */
  const toggleOption = (option) => {
    playback[option] = !playback[option];
    playback.reschedule();
  };

  /** @type {(keys: string[], description: string, run: Command["run"], extra?: Partial<Command>) => Command} */
  const defineCommand = (keys, description, run, extra) => ({ keys, description, run, ...extra });
  /** @type {typeof defineCommand} */
  const defineEdit = (keys, description, run, extra) =>
    defineCommand(keys, description, run, { ...extra, isEdit: true });

  return {
    play: defineCommand([" "], "Play or pause", () =>
      playback.isPlaying ? playback.pause() : playback.play(),
    ),
    previousRecording: defineCommand(["ArrowUp"], "Previous recording", () => stepRecording(-1)),
    nextRecording: defineCommand(["ArrowDown"], "Next recording; or press its number", () =>
      stepRecording(1),
    ),
    previousLabel: defineCommand(["ArrowLeft"], "Previous label", () => stepLabel(-1)),
    nextLabel: defineCommand(["ArrowRight"], "Next label", () => stepLabel(1)),
    previousBar: defineCommand(["PageUp"], "Previous bar", () =>
      application.goToBarIndex(application.barIndex - 1),
    ),
    nextBar: defineCommand(["PageDown"], "Next bar", () =>
      application.goToBarIndex(application.barIndex + 1),
    ),
    start: defineCommand(["Home"], "Go to the start", () => playback.seek(0)),
    goToBar: defineCommand(["g"], "Go to a bar or label", () =>
      getElement("bar", HTMLElement).focus(),
    ),
    nextPass: defineCommand(["p"], "Next pass of a repeat", goToNextPass),
    loop: defineCommand(["l"], "Loop this bar, or end the loop", toggleLoop, {
      isPressed: () => playback.loop !== null,
    }),
    loopStart: defineCommand(["["], "Start the loop here", () =>
      playback.setLoop([playback.cursor.seconds, playback.loop?.[1] ?? Infinity]),
    ),
    loopEnd: defineCommand(["]"], "End the loop here", () =>
      playback.setLoop([playback.loop?.[0] ?? 0, playback.cursor.seconds]),
    ),
    clicks: defineCommand(["c"], "Clicks on the labels", () => toggleOption("hasClicks"), {
      isPressed: () => playback.hasClicks,
    }),
    matchLoudness: defineCommand(["m"], "Match loudness", () => toggleOption("matchesLoudness"), {
      isPressed: () => playback.matchesLoudness,
    }),
    timeline: defineCommand(["v"], "Common timeline or own clocks", () => timeline.toggleAxis(), {
      isPressed: () => timeline.isCommon,
    }),
    zoomIn: defineCommand(["+", "="], "Zoom in", () => timeline.scaleSpan(0.5)),
    zoomOut: defineCommand(["-"], "Zoom out", () => timeline.scaleSpan(2)),
    zoomAll: defineCommand(["0"], "Show the whole piece", () => timeline.setRange(0, Infinity)),
    scrollLeft: defineCommand(["Shift+ArrowLeft"], "Scroll left", () => scrollTimeline(-1)),
    scrollRight: defineCommand(["Shift+ArrowRight"], "Scroll right", () => scrollTimeline(1)),
    curves: defineCommand(
      ["k"],
      "Show or hide the curves",
      () => curves.toggleAttribute("hidden"),
      {
        isPressed: () => !curves.hidden,
      },
    ),
    nextDifference: defineCommand(["d"], "Next difference", () =>
      application.differences.selectAdjacent(1),
    ),
    previousDifference: defineCommand(["Shift+d"], "Previous difference", () =>
      application.differences.selectAdjacent(-1),
    ),
    nextDoubtful: defineCommand(["n"], "Next doubtful label", () => application.reviewLabel(1)),
    previousDoubtful: defineCommand(["Shift+n"], "Previous doubtful label", () =>
      application.reviewLabel(-1),
    ),
    confirm: defineEdit(["a"], "Accept the label as an anchor", () => editSelectedLabel("confirm")),
    nudgeLeft: defineEdit([","], "Move the label 10 ms earlier", () => nudgeLabel(-1)),
    nudgeRight: defineEdit(["."], "Move the label 10 ms later", () => nudgeLabel(1)),
    moveHere: defineEdit(["h"], "Move the label to the playhead", (event) => {
      const recording = application.selectedLabel?.recording ?? playback.recording;
      const { seconds } = model.mapCursor(getCursorAt(event), recording);
      return editSelectedLabel("move", () => ({ seconds }));
    }),
    tap: defineEdit(["t"], "Tap: add a label at the playhead", (event) =>
      application.sendEdit({ action: "add", ...getCursorAt(event) }),
    ),
    rename: defineEdit(["r"], "Rename the label", () => {
      if (!application.selectedLabel) return showMessage(NO_SELECTION_MESSAGE, true);
      application.updateControls(); // the selection may be newer than the last frame
      const input = getElement("label-text", HTMLInputElement);
      input.focus();
      input.select();
    }),
    delete: defineEdit(["Delete", "Backspace"], "Delete the label", () =>
      editSelectedLabel("delete"),
    ),
    undo: defineEdit(["Ctrl+z"], "Undo", () => application.sendEdit({ action: "undo" }), {
      isEnabled: () => Boolean(application.status?.can_undo),
    }),
    redo: defineEdit(
      ["Ctrl+Shift+z", "Ctrl+y"],
      "Redo",
      () => application.sendEdit({ action: "redo" }),
      {
        isEnabled: () => Boolean(application.status?.can_redo),
      },
    ),
    save: defineEdit(["Ctrl+s"], "Save the label files", () =>
      application.sendEdit({ action: "save" }),
    ),
    help: defineCommand(["?"], "This help", () =>
      getElement("help", HTMLDialogElement).showModal(),
    ),
  };
}
