// From keys and buttons to commands, and the keys' names on the page.
//
// A command has a `name`, `keys`, a `label` and `run`. One with a `view` works only there, and one that is `shown` is
// listed at the foot of the page. While a text is typed, a key that the text has a use for needs the modifier.
// Holding a key down runs its command again only if that `repeats`.

import { byId, element } from "./dom.js";

const IS_MAC = navigator.platform.startsWith("Mac"); // where Option types letters
const MODIFIER = IS_MAC ? "Ctrl" : "Alt";
const FREE_IN_TEXT = ["Enter", "Tab", "Escape", "PageDown", "PageUp"];
const NAMES = { " ": "Space", Escape: "Esc", ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→" };
let commands = [];

const view = () => (byId("clips").hidden ? "speakers" : "clips");
const available = () => commands.filter((command) => (command.view ?? view()) === view());
const isTyping = () => document.activeElement.matches("textarea, input, select");

function keyOf(event) {
  if (/^[ -~]$/.test(event.key)) return event.key.toLowerCase();
  const letter = /^Key([A-Z])$/.exec(event.code); // on a keyboard for another script, its place counts
  return letter ? letter[1].toLowerCase() : event.key;
}

function isForThePage(event, key) {
  const [isHeld, isOtherHeld] = IS_MAC ? [event.ctrlKey, event.altKey] : [event.altKey, event.ctrlKey];
  if (event.isComposing || event.defaultPrevented || event.metaKey || isOtherHeld) return false;
  if (document.querySelector("dialog[open]")) return false;
  if (key === "Tab") return event.target === byId("text") && !event.shiftKey;
  if (key === "Enter" || key === " ") {
    if (event.shiftKey || event.target.matches("button, input, select")) return false;
  }
  if (isTyping()) return FREE_IN_TEXT.includes(key) || (isHeld && !["ArrowLeft", "ArrowRight"].includes(key));
  return !(isHeld && key.startsWith("Arrow"));
}

function onKey(event) {
  const key = keyOf(event);
  const command = available().find(({ keys }) => keys.includes(key));
  if (!command || !isForThePage(event, key)) return;
  event.preventDefault();
  if (!event.repeat || command.repeats) command.run(event);
}

function nameOf(key) {
  return NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
}

function hintOf({ keys }) {
  if (!isTyping()) return element("kbd", {}, nameOf(keys.find((key) => key !== "Tab")));
  const free = FREE_IN_TEXT.includes(keys[0]);
  return element("kbd", {}, free ? nameOf(keys[0]) : `${MODIFIER} ${nameOf(keys[0])}`);
}

// The hints name the keys that work where the focus is now.
export function drawHints() {
  const buttons = available()
    .filter((command) => command.shown)
    .map((command) => {
      const button = element("button", { tabIndex: -1 }, command.shown());
      button.dataset.command = command.name;
      return button;
    });
  byId("keys").replaceChildren(...buttons);
  for (const button of document.querySelectorAll("[data-command]")) {
    button.querySelector("kbd")?.remove();
    button.append(hintOf(commands.find(({ name }) => name === button.dataset.command)));
  }
}

export function showHelp() {
  const lines = available().map(({ label, keys }) => {
    const hints = keys.flatMap((key) => [" ", element("kbd", {}, nameOf(key))]);
    return element("li", {}, label, element("span", {}, ...hints));
  });
  byId("modifier").textContent = MODIFIER;
  byId("all-keys").replaceChildren(...lines);
  byId("help").showModal();
}

export function bind(all) {
  commands = all;
  const commandAt = (event) => event.target.closest("[data-command]")?.dataset.command;
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", (event) => commands.find(({ name }) => name === commandAt(event))?.run(event));
  document.addEventListener("mousedown", (event) => commandAt(event) && event.preventDefault()); // the focus stays
  document.addEventListener("focusin", drawHints);
  drawHints();
}
