// The chosen clip, and saving what is done to it.
//
// All that asks the server about it runs in turn, after any edit that is still unsaved. So no edit is overtaken, and
// nothing is shown as saved before the server has said that it is.

import * as clipView from "./clip.js";
import { byId } from "./dom.js";
import * as history from "./history.js";
import * as list from "./list.js";
import { notify, showSaving } from "./notices.js";
import { get, Gone, post, Refused } from "./server.js";
import * as wave from "./wave.js";

const PAUSE = 500; // ms without a key after which typing is saved
const text = byId("text");
let queue = Promise.resolve();
let timer = null;
let unsaved = {}; // the text or the edges, as they are on the screen
let isWriting = false;
let refused = null; // a text, and the id of its clip

export let clip = null;

export const isUnsaved = () => isWriting || Object.keys(unsaved).length > 0;

export function inTurn(step) {
  queue = queue.then(saveUnsaved).then(step).catch(explain);
  return queue;
}

function explain(error) {
  if (clip && wave.shownId() !== clip.id) wave.show(clip); // the next clip had begun to play
  if (!(error instanceof Gone || error.isExplained)) notify(error.message);
  if (!(error instanceof Gone || error instanceof Refused)) reportError(error);
}

export async function open(id, { plays = true } = {}) {
  const opened = id === undefined ? null : await get("clip", { id });
  if (isUnsaved()) return saveUnsaved().then(() => open(id, { plays })); // typed meanwhile, in the clip that is shown
  clip = opened;
  showSaving("saved");
  byId("clip").hidden = !clip;
  byId("no-clip").hidden = Boolean(clip);
  if (clip) {
    list.choose(id);
    clipView.draw(clip);
    clipView.drawText(clip);
    if (wave.shownId() === id) wave.update(clip);
    else wave.show(clip, { plays });
  }
  document.dispatchEvent(new Event("shown"));
  await list.draw();
}

// For the same clip. What has been typed or moved since the server was asked stays as it is.
function update(updated) {
  clip = updated;
  clipView.draw(clip);
  if (!("text" in unsaved)) clipView.drawText(clip);
  if (!("start" in unsaved) && wave.shownId() === clip.id) wave.update(clip);
  document.dispatchEvent(new Event("shown"));
}

// After something else has changed the corrections. Returns whether that has changed this clip.
export async function refresh() {
  const now = await get("clip", { id: clip.id });
  if (isUnsaved()) return false; // saving it will meet the change
  const isChanged = now.version !== clip.version;
  update(now);
  return isChanged;
}

export async function write(name, request) {
  isWriting = true;
  showSaving("saving");
  try {
    const answer = await post(name, request);
    showSaving(Object.keys(unsaved).length ? "saving" : "saved");
    if (byId("mine").hidden) notify("");
    document.dispatchEvent(new Event("written"));
    return answer;
  } catch (error) {
    showSaving("failed");
    throw error;
  } finally {
    isWriting = false;
  }
}

async function change(name, request, label) {
  try {
    const answer = await write(name, { id: clip.id, version: clip.version, ...request });
    history.add(answer, label);
    update(answer.clip);
    return answer;
  } catch (error) {
    if (error instanceof Refused) await giveWay(error, unsaved.text ?? request.changes?.text);
    throw error;
  }
}

// The clip is shown as it is now, and a text that was refused stays within reach.
async function giveWay(error, mine) {
  const now = await get("clip", { id: clip.id }).catch(() => clip);
  unsaved = {};
  update(now);
  refused = mine ? { id: clip.id, text: mine } : null;
  notify(error.message + (mine ? ` Your text was: ${mine}` : ""), { offersMine: Boolean(mine) });
  error.isExplained = true;
}

export const edit = (changes, label) => change("edit", { changes }, label);
export const split = (request) => change("split", request, "split");

async function saveUnsaved() {
  while (Object.keys(unsaved).length) {
    clearTimeout(timer);
    const changes = unsaved;
    unsaved = {};
    if (changes.text?.trim() === "") {
      update(clip);
      showSaving("failed");
      throw new Refused("A text cannot be empty, so it is put back. To leave the clip out, drop it.");
    }
    try {
      await edit(changes, "text" in changes ? "text" : "edges");
    } catch (error) {
      if (error instanceof Gone) unsaved = { ...changes, ...unsaved }; // a broken tunnel may come back
      throw error;
    }
    list.draw().catch(explain);
  }
}

export const retry = () => byId("saved").className === "failed" && saveSoon({});

function saveSoon(changes) {
  Object.assign(unsaved, changes);
  showSaving("saving");
  clearTimeout(timer);
  const isRetyping = unsaved.text?.trim() === ""; // all is deleted, and the new text is still to come
  if (isRetyping) showSaving("failed");
  else timer = setTimeout(() => inTurn(() => {}), PAUSE);
}

export function setText(value) {
  if (!value || !clip.correctable) return;
  text.value = value;
  text.dispatchEvent(new Event("input"));
}

export function useRefusedText() {
  if (byId("mine").hidden) return;
  notify("");
  inTurn(() => open(refused.id, { plays: false }).then(() => setText(refused.text)));
}

text.addEventListener("input", () => {
  clipView.drawMarks();
  saveSoon({ text: text.value });
});
byId("sound").addEventListener("edges", () => wave.shownId() === clip.id && saveSoon(wave.edges));
addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
