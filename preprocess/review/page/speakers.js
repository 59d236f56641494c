// The view of the speakers: hearing samples of each, and renaming or merging them.

import { choose } from "./chooser.js";
import { byId, clamp, counted, element } from "./dom.js";
import { notify } from "./notices.js";
import * as player from "./player.js";
import { get } from "./server.js";
import { soundOf } from "./sounds.js";

const AROUND = 30; // speakers drawn on each side of the chosen one
let speakers = [];
let place = 0;
let sample = 0;

export const chosen = () => speakers[place]?.name;

export async function load(wanted = chosen()) {
  speakers = await get("speakers");
  const found = speakers.findIndex(({ name }) => name === wanted);
  place = clamp(found < 0 ? place : found, 0, Math.max(speakers.length - 1, 0));
  byId("speaker-names").replaceChildren(...speakers.map(({ name }) => element("option", { value: name })));
}

function sizeOf({ clips, seconds }) {
  return `${counted(clips, "clip")}, ${seconds < 60 ? `${seconds.toFixed(0)} s` : `${(seconds / 60).toFixed(1)} min`}`;
}

// Asks for another speaker than `own`. Those named in `likeliest` come first.
export function ask(title, own, noteOnNew, likeliest = []) {
  const others = speakers.filter(({ name }) => name !== own);
  others.sort((a, b) => likeliest.includes(b.name) - likeliest.includes(a.name));
  return choose(title, others.map((speaker) => [speaker.name, sizeOf(speaker)]), noteOnNew);
}

export function draw() {
  const first = Math.max(place - AROUND, 0);
  const shown = speakers.slice(first, place + AROUND);
  const lines = shown.map((speaker, at) => lineOf(speaker, first + at));
  byId("speaker-list").replaceChildren(...lines);
  lines[place - first]?.setAttribute("aria-current", "true");
  lines[place - first]?.scrollIntoView({ block: "nearest" });
}

function lineOf(speaker, at) {
  const name = element("div", {}, element("b", {}, element("bdi", {}, speaker.name)));
  name.append(element("p", { className: "soft" }, sizeOf(speaker)));
  const samples = speaker.samples.map((clip, number) => {
    const isPlaying = at === place && number === sample;
    const properties = { className: isPlaying ? "playing" : "", dir: "auto", tabIndex: -1, value: number };
    return element("button", properties, `▶ ${clip.text || clip.id}`);
  });
  const onclick = (event) => go(at, Number(event.target.value ?? 0));
  return element("li", { className: "speaker", onclick }, name, ...samples);
}

async function go(toPlace, toSample) {
  if (!speakers.length) return;
  place = clamp(toPlace, 0, speakers.length - 1);
  sample = clamp(toSample, 0, speakers[place].samples.length - 1);
  draw();
  byId("speaker-list").focus({ preventScroll: true });
  player.audio.pause();
  const clip = speakers[place].samples[sample];
  const sound = await soundOf(clip).catch((error) => notify(error.message));
  const isStillWanted = clip === speakers[place]?.samples[sample] && !byId("speakers").hidden;
  if (sound && isStillWanted) player.play(sound, clip.start, clip.end);
}

export const step = (by) => go(place + by, 0);
export const stepSample = (by) => go(place, sample + by);
export const playOrPause = () => (player.audio.paused ? go(place, sample) : player.audio.pause());
