// A clip in brief, as the list and the neighbours show it.

import { element } from "./dom.js";

const STATES = { new: "not reviewed", accepted: "✓ accepted", pending: "saved, to apply", applied: "✓ applied" };

export function stateOf(clip) {
  const words = [STATES[clip.state]];
  if (clip.dropped) words.unshift("dropped");
  else if (clip.rejected) words.unshift("rejected");
  return element("span", { className: `state ${clip.state}` }, words.join(" · "));
}

export function lineOf(clip, note = "") {
  const length = clip.end === null ? "" : `${(clip.end - clip.start).toFixed(1)} s`;
  const dot = clip.speaker && length ? " · " : "";
  const about = element("small", {}, element("bdi", {}, clip.speaker), dot, length, note);
  const line = element("li", { className: clip.dropped ? "line dropped" : "line" }, about);
  if (clip.state !== "new" || clip.rejected) line.append(stateOf(clip));
  line.append(element("p", { dir: "auto" }, clip.text || clip.id));
  if (clip.doubt) line.append(element("small", { className: "reason" }, clip.doubt));
  line.dataset.id = clip.id;
  return line;
}
