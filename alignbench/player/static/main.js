// The entry point: loads the view, and binds the keyboard, the buttons and the text fields.

import { Application, showMessage } from "./application.js";
import { createCommands } from "./commands.js";
import { createElement, getElement } from "./drawing.js";
import { fetchJson } from "./http.js";

/** @import { Command } from "./commands.js" */

/** @type {Record<string, string>} */
const KEY_NAMES = { " ": "Space", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

/** @param {string} key */
function formatKey(key) {
  return key.replace(/^ $|Arrow\w+/, (name) => KEY_NAMES[name]);
}

/** Return the event in the notation of `Command.keys`. @param {KeyboardEvent} event */
function serialiseKey({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const name = key.length === 1 ? key.toLowerCase() : key;
  // Some layouts need Shift or AltGr for digits and punctuation.
  if (!/^[a-z]/i.test(name) && (altKey || !(ctrlKey || metaKey))) return name;
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${altKey ? "Alt+" : ""}${shiftKey ? "Shift+" : ""}${name}`;
}

/** Return whether the focused element handles `key` itself. @param {string} key */
function isHandledByFocusedElement(key) {
  const target = document.activeElement;
  if (document.querySelector("dialog[open]")) return true;
  if (target instanceof HTMLInputElement && target.type === "text") return true;
  const isControl = target instanceof HTMLElement && target.matches("input, select, button");
  return isControl && (key === " " || (target.matches("select") && key.startsWith("Arrow")));
}

/** @param {Application} application */
function bindCommands(application) {
  const commands = Object.entries(createCommands(application)).filter(
    ([, command]) => application.status || !command.isEdit,
  );
  /** @param {Command} command
   * @param {Event} event */
  const runCommand = (command, event) => {
    command.run(event);
    application.invalidate();
  };
  /** @type {[HTMLButtonElement, Command][]} */
  const buttons = [];
  for (const [name, command] of commands) {
    const key = formatKey(command.keys[0]);
    const term = createElement("dt", "", createElement("kbd", "", key));
    const row = createElement("div", "", term, createElement("dd", "", command.description));
    getElement("shortcuts", HTMLElement).append(row);
    const button = document.querySelector(`[data-command="${name}"]`);
    if (button instanceof HTMLButtonElement) {
      button.title = `${command.description} (${key})`;
      button.addEventListener("click", (event) => runCommand(command, event));
      buttons.push([button, command]);
    }
  }
  application.onDraw = () => {
    for (const [button, { isPressed, isEnabled }] of buttons) {
      if (isPressed) button.ariaPressed = String(isPressed());
      button.disabled = isEnabled?.() === false;
    }
  };
  addEventListener("keydown", (event) => {
    if (isHandledByFocusedElement(event.key)) return;
    const key = serialiseKey(event);
    const command = commands.find(([, { keys }]) => keys.includes(key))?.[1];
    if (command) runCommand(command, event);
    else if (/^[1-9]$/.test(key)) void application.switchRecording(Number(key) - 1);
    else return;
    event.preventDefault();
  });
  // After a mouse click, Space must still start playback rather than press the control again.
  addEventListener("click", ({ detail }) => {
    const element = document.activeElement;
    if (detail && element instanceof HTMLElement && element.matches("button, [type=checkbox]")) {
      element.blur();
    }
  });
  for (const select of document.querySelectorAll("select")) {
    let isPointerUsed = false;
    select.addEventListener("pointerdown", () => {
      isPointerUsed = true;
    });
    select.addEventListener("blur", () => {
      isPointerUsed = false;
    });
    select.addEventListener("change", () => isPointerUsed && select.blur());
  }
}

/** @param {Application} application */
function bindBarField(application) {
  const input = getElement("bar", HTMLInputElement);
  input.addEventListener("keydown", ({ key, isComposing }) => {
    if (isComposing || (key !== "Enter" && key !== "Escape")) return;
    if (key === "Enter") application.goToName(input.value.trim());
    input.value = "";
    input.blur();
  });
}

/** Rename the label when its field loses focus, unless by Escape. @param {Application} application */
function bindLabelField(application) {
  const input = getElement("label-text", HTMLInputElement);
  let original = { id: -1, text: "" };
  input.addEventListener("focus", () => {
    original = { id: application.selectedLabel?.id ?? -1, text: input.value };
  });
  input.addEventListener("blur", () => {
    if (input.value === original.text) return;
    void application.sendEdit({ action: "rename", label: original.id, text: input.value });
    original.text = input.value;
  });
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") input.value = original.text;
    if (["Enter", "Escape", "Ctrl+s"].includes(serialiseKey(event))) input.blur();
  });
}

addEventListener("unhandledrejection", ({ reason }) => showMessage(reason.message, true));

const view = await fetchJson("view.json").catch((error) => {
  showMessage(error.message, true);
  return Promise.withResolvers().promise; // without a view, nothing more is run
});

/** Exported for tests and for the browser's console. */
export const application = new Application(view);
bindCommands(application);
bindBarField(application);
bindLabelField(application);
await application.load();
showMessage("Space plays, ↑ and ↓ switch recordings, and ? lists the keys.");
document.body.dataset.ready = "true";
