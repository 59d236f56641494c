// Every command, with its keys. keys.js says what the properties mean.

import * as actions from "./actions.js";
import { byId } from "./dom.js";
import { drawHints, showHelp } from "./keys.js";
import { notify } from "./notices.js";
import * as player from "./player.js";
import * as speakers from "./speakers.js";
import * as wave from "./wave.js";
import * as work from "./work.js";

const EDGE_STEP = 0.05; // seconds
const FINE_STEP = 0.01;
const CURSOR_STEP = 0.5;
let focusAmongClips = null;

function edge(key, name, direction) {
  const label = `Move the ${name} ${direction < 0 ? "earlier" : "later"} (Shift: finely)`;
  const run = (event) => wave.stepEdge(name, direction * (event.shiftKey ? FINE_STEP : EDGE_STEP));
  return { name: `${name}${direction}`, keys: [key], label, run, repeats: true, shown: () => (direction < 0 ? `◂ ${name}` : `${name} ▸`) };
}

function dropWord() {
  if (work.clip?.dropped) return "Bring back";
  return work.clip?.rejected === "filtered" ? "Keep" : "Drop";
}

function faster() {
  player.nextSpeed();
  drawHints();
}

function switchView() {
  const toSpeakers = byId("speakers").hidden;
  if (toSpeakers) focusAmongClips = document.activeElement;
  player.audio.pause();
  byId("speakers").hidden = !toSpeakers;
  byId("clips").hidden = toSpeakers;
  byId("other-view").textContent = toSpeakers ? "Clips" : "Speakers";
  (toSpeakers ? byId("speaker-list") : focusAmongClips).focus({ preventScroll: true });
  drawHints();
  if (toSpeakers) work.inTurn(() => speakers.load(work.clip?.speaker).then(() => speakers.step(0)));
}

function leaveText() {
  notify("");
  byId("clip").focus();
}

const ofClips = [
  { name: "play", keys: ["Tab", " "], label: "Play or pause", run: wave.playOrPause, shown: () => "Play" },
  { name: "again", keys: ["r"], label: "Play from the start", run: wave.playClip },
  { name: "around", keys: ["c"], label: "Play with what is around it", run: wave.playAround },
  { name: "back", keys: [",", "ArrowLeft"], label: "Go back half a second", run: () => wave.stepCursor(-CURSOR_STEP), repeats: true },
  { name: "on", keys: [".", "ArrowRight"], label: "Go on half a second", run: () => wave.stepCursor(CURSOR_STEP), repeats: true },
  { name: "part", keys: ["g"], label: "Next part of a long clip", run: wave.nextPart },
  { name: "accept", keys: ["Enter"], label: "Accept it, and go to the next", run: actions.accept, shown: () => "Accept" },
  { name: "next", keys: ["j", "ArrowDown", "PageDown"], label: "Next clip", run: () => actions.go(1), shown: () => "Next" },
  { name: "previous", keys: ["k", "ArrowUp", "PageUp"], label: "Previous clip", run: () => actions.go(-1) },
  { name: "before", keys: ["b"], label: "The clip before it in the recording", run: () => actions.goToNeighbour("before") },
  { name: "after", keys: ["n"], label: "The clip after it in the recording", run: () => actions.goToNeighbour("after") },
  { name: "drop", keys: ["d"], label: "Drop it, bring it back, or keep it against a rule", run: actions.dropOrKeep, shown: dropWord },
  { name: "speaker", keys: ["s"], label: "Choose its speaker", run: actions.chooseSpeaker },
  { name: "language", keys: ["l"], label: "Give its language", run: actions.chooseLanguage },
  { name: "text", keys: ["e"], label: "Edit the text", run: () => byId("text").focus() },
  { name: "leave", keys: ["Escape"], label: "Leave the text, and close a message", run: leaveText },
  { name: "heard", keys: ["t"], label: "Take what Whisper heard as the text", run: () => work.setText(work.clip?.heard) },
  { name: "mine", keys: ["i"], label: "Use my text, after another tab's edit", run: work.useRefusedText },
  edge("q", "start", -1),
  edge("w", "start", 1),
  edge("o", "end", -1),
  edge("p", "end", 1),
  { name: "split", keys: ["x"], label: "Split at the caret, or where it is paused", run: actions.split, shown: () => "Split" },
  { name: "join", keys: ["m"], label: "Join the clip after it to this one", run: actions.join, shown: () => "Join" },
  { name: "search", keys: ["/"], label: "Search; Tab goes on to the filters", run: () => document.querySelector("[name=search]").focus() },
];

const ofSpeakers = [
  { name: "hear", keys: [" "], label: "Play or pause", run: speakers.playOrPause, shown: () => "Play" },
  { name: "down", keys: ["ArrowDown", "j"], label: "Next speaker", run: () => speakers.step(1), shown: () => "Next speaker" },
  { name: "up", keys: ["ArrowUp", "k"], label: "Previous speaker", run: () => speakers.step(-1), shown: () => "Previous" },
  { name: "right", keys: ["ArrowRight"], label: "Next sample", run: () => speakers.stepSample(1), shown: () => "Next sample" },
  { name: "left", keys: ["ArrowLeft"], label: "Previous sample", run: () => speakers.stepSample(-1) },
  { name: "rename", keys: ["Enter", "m"], label: "Rename or merge", run: actions.rename, shown: () => "Rename or merge" },
];

export const commands = [
  ...ofClips.map((command) => ({ ...command, view: "clips" })),
  ...ofSpeakers.map((command) => ({ ...command, view: "speakers" })),
  { name: "faster", keys: ["f"], label: "Faster, and then slower", run: faster, shown: () => `Speed ${player.audio.playbackRate}×` },
  { name: "undo", keys: ["u"], label: "Undo", run: actions.undo, shown: () => "Undo" },
  { name: "redo", keys: ["y"], label: "Redo", run: actions.redo },
  { name: "speakers", keys: ["v"], label: "Switch between clips and speakers", run: switchView },
  { name: "apply", keys: ["a"], label: "Apply the corrections", run: () => byId("applying").showModal() },
  { name: "help", keys: ["h", "?"], label: "These keys", run: showHelp },
];
