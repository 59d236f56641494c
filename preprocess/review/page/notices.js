// What the page says of its own state: whether all is saved, and what went wrong.

import { byId } from "./dom.js";

const SAVING = { saved: "✓ Saved", saving: "Saving…", failed: "Not saved" };
let timer = null;

export function showSaving(state) {
  byId("saved").className = state;
  byId("saved").textContent = SAVING[state];
}

// Of something that needs no action, so it goes away by itself.
export function inform(message) {
  byId("info").textContent = message;
  clearTimeout(timer);
  timer = setTimeout(() => (byId("info").textContent = ""), 4000);
}

export function notify(message, { offersMine = false } = {}) {
  byId("notice").hidden = !message;
  byId("notice-text").textContent = message;
  byId("mine").hidden = !offersMine;
}
