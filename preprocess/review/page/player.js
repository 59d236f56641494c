// Playing a span of a sound. Times are the recording's.

import { byId, clamp } from "./dom.js";
import { wavOf } from "./sounds.js";

const SPEEDS = [1, 1.25, 1.5, 2, 0.75];
export const audio = byId("player");
let began = 0;

export function play(sound, start, end, mostGain = Infinity) {
  began = clamp(start, sound.start, sound.end);
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(wavOf(sound, began, clamp(end, began, sound.end), mostGain));
  audio.play().catch(() => {}); // the next span has cut it short, or the browser waits for a first key
}

export const time = () => began + audio.currentTime;

export function nextSpeed() {
  const speed = SPEEDS[(SPEEDS.indexOf(audio.playbackRate) + 1) % SPEEDS.length];
  audio.defaultPlaybackRate = speed;
  audio.playbackRate = speed;
}
