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

const command = (name, keys, label, run, more = {}) => ({ name, keys, label, run, ...more });
const shown = (word) => ({ shown: () => word });
const REPEATS = { repeats: true };

function edge(key, name, direction) {
  const [word, hint] = direction < 0 ? ["earlier", `◂ ${name}`] : ["later", `${name} ▸`];
  const run = (event) => wave.stepEdge(name, direction * (event.shiftKey ? FINE_STEP : EDGE_STEP));
  return command(hint, [key], `Move the ${name} ${word} (Shift: finely)`, run, { ...REPEATS, ...shown(hint) });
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
  command("play", ["Tab", " "], "Play or pause", wave.playOrPause, shown("Play")),
  command("again", ["r"], "Play from the start", wave.playClip),
  command("around", ["c"], "Play with what is around it", wave.playAround),
  command("back", [",", "ArrowLeft"], "Go back half a second", () => wave.stepCursor(-CURSOR_STEP), REPEATS),
  command("on", [".", "ArrowRight"], "Go on half a second", () => wave.stepCursor(CURSOR_STEP), REPEATS),
  command("part", ["g"], "Next part of a long clip", wave.nextPart),
  command("accept", ["Enter"], "Accept it, and go to the next", actions.accept, shown("Accept")),
  command("next", ["j", "ArrowDown", "PageDown"], "Next clip", () => actions.go(1), shown("Next")),
  command("previous", ["k", "ArrowUp", "PageUp"], "Previous clip", () => actions.go(-1)),
  command("before", ["b"], "The clip before it in the recording", () => actions.goToNeighbour("before")),
  command("after", ["n"], "The clip after it in the recording", () => actions.goToNeighbour("after")),
  command("drop", ["d"], "Drop it, bring it back, or keep it against a rule", actions.dropOrKeep, { shown: dropWord }),
  command("speaker", ["s"], "Choose its speaker", actions.chooseSpeaker),
  command("language", ["l"], "Give its language", actions.chooseLanguage),
  command("text", ["e"], "Edit the text", () => byId("text").focus()),
  command("leave", ["Escape"], "Leave the text, and close a message", leaveText),
  command("heard", ["t"], "Take what Whisper heard as the text", () => work.setText(work.clip?.heard)),
  command("mine", ["i"], "Use my text, after another tab's edit", work.useRefusedText),
  edge("q", "start", -1),
  edge("w", "start", 1),
  edge("o", "end", -1),
  edge("p", "end", 1),
  command("split", ["x"], "Split at the caret, or where it is paused", actions.split, shown("Split")),
  command("join", ["m"], "Join the clip after it to this one", actions.join, shown("Join")),
  command("search", ["/"], "Search; Tab goes on to the filters", () => byId("search").focus()),
];

const ofSpeakers = [
  command("hear", [" "], "Play or pause", speakers.playOrPause, shown("Play")),
  command("down", ["ArrowDown", "j"], "Next speaker", () => speakers.step(1), shown("Next speaker")),
  command("up", ["ArrowUp", "k"], "Previous speaker", () => speakers.step(-1), shown("Previous")),
  command("right", ["ArrowRight"], "Next sample", () => speakers.stepSample(1), shown("Next sample")),
  command("left", ["ArrowLeft"], "Previous sample", () => speakers.stepSample(-1)),
  command("rename", ["Enter", "m"], "Rename or merge", actions.rename, shown("Rename or merge")),
];

export const commands = [
  ...ofClips.map((each) => ({ ...each, view: "clips" })),
  ...ofSpeakers.map((each) => ({ ...each, view: "speakers" })),
  command("faster", ["f"], "Faster, and then slower", faster, { shown: () => `Speed ${player.audio.playbackRate}×` }),
  command("undo", ["u"], "Undo", actions.undo, shown("Undo")),
  command("redo", ["y"], "Redo", actions.redo),
  command("speakers", ["v"], "Switch between clips and speakers", switchView),
  command("apply", ["a"], "Apply the corrections", () => byId("applying").showModal()),
  command("help", ["h", "?"], "These keys", showHelp),
];
