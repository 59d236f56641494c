// Fetching clips' sounds, and keeping the latest, so that the next clip is there before it is asked for.

import { get } from "./server.js";

const MOST_KEPT = 12;
const WAV_HEADER = 44; // bytes
const LEAST_PEAK = 256; // -42 dB of full scale
const AUDIBLE_PEAK = 8192; // -12 dB
const kept = new Map();

// A sound has the time in the recording of its `start` and `end`, its `samples` at `rate`, and its `picture`.
export function soundOf(clip, part = 0) {
  const key = JSON.stringify([clip.id, clip.start, clip.end, part]);
  const sound = kept.get(key) ?? get("sound", { id: clip.id, part }).then(unpacked);
  kept.delete(key);
  kept.set(key, sound);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  sound.catch(() => kept.delete(key));
  return sound;
}

function unpacked({ wav, ...sound }) {
  const letters = atob(wav);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const samples = new Int16Array(bytes.buffer, WAV_HEADER);
  return { ...sound, header: bytes.slice(0, WAV_HEADER), samples, end: sound.start + samples.length / sound.rate };
}

function samplesOf(sound, start, end) {
  const place = (time) => Math.max(Math.round((time - sound.start) * sound.rate), 0);
  return sound.samples.subarray(place(start), place(end));
}

// A plain loop, since this runs over every sample between a key and the first sound.
export function extremesOf(samples) {
  let low = 0;
  let high = 0;
  for (let at = 0; at < samples.length; at++) {
    if (samples[at] < low) low = samples[at];
    if (samples[at] > high) high = samples[at];
  }
  return [low, high];
}

// Never quite 0, so that silence stays a line and is not raised to a hiss.
export function peakOf(sound, start, end) {
  const [low, high] = extremesOf(samplesOf(sound, start, end));
  return Math.max(-low, high, LEAST_PEAK);
}

// By which a quiet span is raised, so that nobody need reach for the volume between clips.
export const gainOf = (sound, start, end) => Math.max(AUDIBLE_PEAK / peakOf(sound, start, end), 1);

// A WAV file of just that span. A player that was told to stop at an edge would run past it.
export function wavOf(sound, start, end, mostGain) {
  const gain = Math.min(gainOf(sound, start, end), mostGain);
  const samples = samplesOf(sound, start, end).slice();
  for (let at = 0; at < samples.length; at++) samples[at] *= gain;
  const header = new DataView(sound.header.slice().buffer);
  header.setUint32(4, WAV_HEADER - 8 + samples.byteLength, true);
  header.setUint32(WAV_HEADER - 4, samples.byteLength, true);
  return new Blob([header, samples], { type: "audio/wav" });
}
