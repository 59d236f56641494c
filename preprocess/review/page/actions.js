// What a person does to clips and speakers.

import { choose } from "./chooser.js";
import { byId } from "./dom.js";
import * as history from "./history.js";
import * as list from "./list.js";
import { inform, notify } from "./notices.js";
import { post } from "./server.js";
import * as speakers from "./speakers.js";
import * as wave from "./wave.js";
import * as work from "./work.js";

const text = byId("text");
let isCaretLatest = true; // of the two places at which a clip could be split
let waiting = 0; // steps

// A step is about the clip that is chosen when its turn comes.
function onClip(step) {
  waiting++;
  return work.inTurn(() => work.clip && step(work.clip)).finally(() => waiting--);
}

// The next clip's sound is at hand, and need not wait for anything to be saved.
function playAhead(step) {
  const line = list.lineBeside(step);
  if (line && !waiting && !work.isUnsaved()) wave.show(line, { plays: true });
}

async function move(step) {
  const id = list.beside(step);
  if (id !== undefined) return work.open(id);
  inform(step > 0 ? "That was the last clip in this list." : "This is the first clip in this list.");
  await list.draw();
}

export function go(step) {
  playAhead(step);
  onClip(() => move(step));
}

export const goTo = (id) => work.inTurn(() => work.open(id));
export const goToNeighbour = (side) => onClip((clip) => clip[side] && work.open(clip[side].id));

export function accept() {
  playAhead(1);
  onClip(async (clip) => {
    if (clip.correctable && !clip.reviewed) await work.edit({ accept: true }, "accepting");
    await move(1);
  });
}

export function dropOrKeep() {
  onClip(async (clip) => {
    if (clip.dropped) await work.edit({ drop: false }, "bringing back");
    else if (clip.rejected === "filtered") await work.edit({ keep: true }, "keeping");
    else return work.edit({ drop: true }, "drop").then(() => move(1));
    await list.draw();
  });
}

// The dialog opens at once, so that no key that is meant for it goes elsewhere.
function setChosen(field, chosen) {
  onClip(async () => {
    const value = await chosen;
    if (!value) return;
    await work.edit({ [field]: value }, field);
    await Promise.all([list.draw(), speakers.load()]);
  });
}

export function chooseSpeaker() {
  if (!work.clip) return;
  const { speaker, before, after } = work.clip;
  const nearby = [before?.speaker, after?.speaker];
  setChosen("speaker", speakers.ask("Who speaks in this clip?", speaker, "a new speaker", nearby));
}

export const chooseLanguage = () => setChosen("language", choose("Its language, such as en or German", [], ""));

export function split() {
  const caret = text.selectionStart;
  const place = { time: wave.time(), before: text.value.slice(0, caret), after: text.value.slice(caret) };
  onClip(async () => {
    const { ids } = await work.split({ ...place, is_by_caret: isCaretLatest });
    list.choose(ids[1]);
    await work.open(ids[0]);
    wave.show(work.clip, { plays: true });
  });
}

function surprisesOfJoin(clip, next) {
  const found = [];
  if (next.speaker !== clip.speaker) found.push(`This clip of ${clip.speaker} now holds speech of ${next.speaker}.`);
  if (next.dropped && !clip.dropped) found.push("Speech that you had dropped is now back.");
  if (clip.rejected && !next.rejected) found.push("Speech that was kept is now left out with this clip.");
  return found;
}

export function join() {
  onClip(async (clip) => {
    if (!clip.after) return inform("No clip follows this one in its recording.");
    await work.edit({ join: clip.after.id }, "join");
    const surprises = surprisesOfJoin(clip, clip.after);
    if (surprises.length) notify(`${surprises.join(" ")} Undo parts the two again.`);
    await list.draw();
  });
}

export function rename() {
  const old = speakers.chosen();
  if (old === undefined) return;
  const chosen = speakers.ask(`Merge ${old} into another, or type a new name`, old, "a new name");
  work.inTurn(async () => {
    const name = await chosen;
    if (!name || name === old) return;
    history.add(await work.write("rename", { old, new: name }), "renaming");
    await showRenamed(name);
  });
}

async function showRenamed(name) {
  await speakers.load(name);
  speakers.draw();
  if (work.clip) await work.refresh();
  await list.draw();
}

function reverse(from, to, word) {
  work.inTurn(async () => {
    const step = await history.reverse(from, to, (key) => work.write("undo", { key }));
    if (!step) return inform(`Nothing can be ${word.toLowerCase()}.`);
    inform(`${word}: ${step.label} of ${step.rename ?? step.ids[0]}`);
    if (step.rename) return showRenamed(step.rename);
    const clips = await post("lines", { ids: step.ids });
    for (const { id } of clips) list.choose(id); // one that is a clip again comes back into the list
    if (clips.length) await work.open(clips[0].id, { plays: false });
    await speakers.load();
    speakers.draw();
  });
}

export const undo = () => reverse(history.done, history.undone, "Undone");
export const redo = () => reverse(history.undone, history.done, "Redone");

text.addEventListener("keydown", (event) => (isCaretLatest ||= /^(Arrow|Home|End)/.test(event.key)));
text.addEventListener("pointerup", () => (isCaretLatest = true));
byId("sound").addEventListener("cursor", () => (isCaretLatest = false));
