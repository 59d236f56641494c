// What the page says of its own state: whether all is saved, and what went wrong.

import { byId } from "./dom.js";

const SAVING = { saved: "✓ Saved", saving: "Saving…", failed: "Not saved" };

export function showSaving(state) {
  byId("saved").className = state;
  byId("saved").textContent = SAVING[state];
}

export function notify(message, { offersMine = false } = {}) {
  byId("notice").hidden = !message;
  byId("notice-text").textContent = message;
  byId("mine").hidden = !offersMine;
}
