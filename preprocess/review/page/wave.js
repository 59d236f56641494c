// The clip's sound on the screen: its waveform and spectrogram, its edges, and the cursor from which it plays.

import { byId, clamp, clock } from "./dom.js";
import * as player from "./player.js";
import { Refused } from "./server.js";
import { extremesOf, gainOf, peakOf, soundOf } from "./sounds.js";

const SHORTEST = 0.1; // seconds between the edges
const AT_EDGE = 1; // seconds that are played to judge an edge
const MARGIN = 0.3; // seconds that stay in sight beyond an edge
const box = byId("sound");
let clip = null;
let sound = null; // null until it has come
let part = 0; // of a clip that is too long to show at once
let gain = 1;
let loads = 0;
let isDragging = false;
let cursor = null; // where playing has paused, or the waveform was clicked

export const edges = { start: 0, end: 0 };
export const shownId = () => clip?.id;
export const time = () => (player.audio.paused ? cursor : player.time());

export async function show(shown, { plays = false, partNumber = 0 } = {}) {
  const load = ++loads;
  clip = shown;
  part = partNumber;
  sound = null;
  cursor = null;
  player.audio.pause();
  setEdges(clip);
  showInstead("Reading the recording…");
  try {
    const loaded = await soundOf(clip, part);
    if (load !== loads) return;
    sound = loaded;
  } catch (error) {
    if (load === loads) showInstead(error instanceof Refused ? error.message : "");
    return;
  }
  gain = gainOf(sound, clip.start, clip.end ?? sound.end);
  if (plays) playClip();
  box.classList.remove("silent");
  byId("spectrogram").src = sound.picture;
  byId("part").hidden = sound.parts === 1;
  byId("part-name").textContent = `Part ${part + 1} of ${sound.parts}`;
  drawWave();
  place();
}

// For the same clip after an edit. The picture stays still, unless an edge has come near its border.
export function update(shown) {
  const isMoved = shown.start !== clip.start || shown.end !== clip.end;
  clip = shown;
  if (isDragging) return;
  setEdges(clip);
  if (!isMoved) return;
  if (sound?.parts > 1) return show(clip, { partNumber: part });
  const isTightBefore = sound?.start > 0 && clip.start - sound.start < MARGIN;
  const isTightAfter = sound?.goes_on && sound.end - clip.end < MARGIN;
  if (!sound || isTightBefore || isTightAfter) show(clip);
}

export function nextPart() {
  if (sound?.parts > 1) show(clip, { plays: true, partNumber: (part + 1) % sound.parts });
}

function showInstead(message) {
  box.classList.add("silent");
  byId("no-sound").textContent = message;
  byId("part").hidden = true;
}

function setEdges({ start, end }) {
  Object.assign(edges, { start, end });
  place();
}

function drawWave() {
  if (!sound) return;
  const canvas = byId("wave");
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const step = sound.samples.length / canvas.width;
  const middle = canvas.height / 2;
  const scale = (0.92 * middle) / peakOf(sound, clip.start, clip.end ?? sound.end);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#9db0f5";
  for (let x = 0; x < canvas.width; x++) {
    const [low, high] = extremesOf(sound.samples.subarray(Math.floor(x * step), Math.ceil((x + 1) * step)));
    pen.fillRect(x, middle - high * scale, 1, Math.max((high - low) * scale, 1));
  }
}

function place() {
  const length = `${(edges.end - edges.start).toFixed(2)} s`;
  const span = edges.end === null ? "" : `, ${clock(edges.start)} to ${clock(edges.end)} (${length})`;
  const raised = sound && gain > 1.4 ? `, played ${(20 * Math.log10(gain)).toFixed(0)} dB louder` : "";
  byId("span").textContent = clip.recording + span + raised;
  if (!sound) return;
  const share = (second) => (100 * (second - sound.start)) / (sound.end - sound.start);
  const end = edges.end ?? Infinity;
  byId("edge-start").style.left = `${share(edges.start)}%`;
  byId("edge-end").style.left = `${Math.min(share(end), 200)}%`;
  byId("outside-start").style.width = `${clamp(share(edges.start), 0, 100)}%`;
  byId("outside-end").style.width = `${clamp(100 - share(end), 0, 100)}%`;
  byId("cursor").style.left = `${time() === null ? -1 : share(time())}%`;
}

function follow() {
  place();
  if (!player.audio.paused) requestAnimationFrame(follow);
}

const play = (start, end) => player.play(sound, start, end, gain);

export function playClip() {
  cursor = null;
  if (sound) play(edges.start, edges.end ?? sound.end);
}

export function playAround() {
  if (sound) play(sound.start, sound.end);
}

export function playOrPause() {
  if (!sound) return;
  if (!player.audio.paused) moveCursor(player.time());
  else if (cursor === null) playClip();
  else play(cursor, cursor < edges.end ? edges.end : sound.end);
}

function moveCursor(time) {
  player.audio.pause();
  cursor = clamp(time, sound.start, sound.end);
  box.dispatchEvent(new Event("cursor"));
  place();
}

export function stepCursor(seconds) {
  if (!sound) return;
  const wasPlaying = !player.audio.paused;
  moveCursor((wasPlaying ? player.time() : (cursor ?? edges.start)) + seconds);
  if (wasPlaying) playOrPause();
}

function moveEdge(name, time) {
  const [least, most] = name === "start" ? [sound.start, edges.end - SHORTEST] : [edges.start + SHORTEST, sound.end];
  edges[name] = Math.floor(clamp(time, least, most) * 1000 + 1e-6) / 1000;
  place();
}

function finishMove(name) {
  box.dispatchEvent(new Event("edges"));
  if (name === "start") play(edges.start, Math.min(edges.start + AT_EDGE, edges.end));
  else play(Math.max(edges.end - AT_EDGE, edges.start), edges.end);
}

function isMovable(name) {
  if (!sound || !clip.correctable || edges.end === null) return false;
  return edges[name] >= sound.start - 0.01 && edges[name] <= sound.end + 0.01; // it is in sight
}

export function stepEdge(name, seconds) {
  if (!isMovable(name)) return;
  moveEdge(name, edges[name] + seconds);
  finishMove(name);
}

function timeAt(event) {
  const { left, width } = box.getBoundingClientRect();
  return sound.start + ((event.clientX - left) / width) * (sound.end - sound.start);
}

for (const name of ["start", "end"]) {
  const handle = byId(`edge-${name}`);
  handle.onpointerdown = (event) => {
    event.stopPropagation();
    isDragging = Boolean(isMovable(name));
    if (isDragging) handle.setPointerCapture(event.pointerId);
  };
  handle.onpointermove = (event) => {
    if (sound && handle.hasPointerCapture(event.pointerId)) moveEdge(name, timeAt(event));
  };
  handle.onlostpointercapture = () => {
    isDragging = false;
    if (sound) finishMove(name);
  };
}
box.onpointerdown = (event) => sound && moveCursor(timeAt(event));
box.onmousedown = (event) => event.preventDefault(); // the text keeps its caret
player.audio.addEventListener("play", () => clip && follow());
player.audio.addEventListener("ended", () => (cursor = null));
new ResizeObserver(() => box.clientWidth && drawWave()).observe(box);
