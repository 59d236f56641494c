// Showing the chosen clip.

import { byId, element } from "./dom.js";
import { lineOf, stateOf } from "./lines.js";

const text = byId("text");

function marked(pieces) {
  return pieces.map(([piece, differs]) => (differs ? element("mark", {}, piece) : piece));
}

// The marks behind the text also give it its height, so a last empty line needs something in it.
export function drawMarks(pieces = [[text.value, false]]) {
  byId("marks").replaceChildren(...marked(pieces), "\u200b");
}

export function drawText(clip) {
  const isSameClip = text.dataset.id === clip.id;
  const isAsTyped = isSameClip && text.value.trim() === clip.text; // a space must not vanish mid-sentence
  if (!isAsTyped) text.value = clip.text ?? "";
  if (!isSameClip) {
    text.setSelectionRange(0, 0);
    byId("texts").scrollTop = 0;
  }
  text.dataset.id = clip.id;
  text.readOnly = !clip.correctable;
  const indent = isAsTyped ? text.value.match(/^\s*/)[0] : "";
  drawMarks(clip.differences && [[indent, false], ...clip.differences.text]);
}

// All but its text and its sound, which may hold an edit that is not saved yet.
export function draw(clip) {
  byId("clip").classList.toggle("dropped", clip.dropped);
  byId("clip").dataset.id = clip.id;
  byId("clip-id").textContent = clip.id;
  byId("clip-id").title = clip.id;
  byId("clip-state").replaceChildren(stateOf(clip));
  byId("clip-speaker").textContent = clip.speaker || "no speaker";
  byId("clip-language").textContent = clip.language ?? "no language";
  const reasons = clip.reasons.map((reason) => element("li", {}, reason));
  if (!reasons.length) reasons.push(element("li", { className: "soft" }, "No check or score singles it out."));
  byId("reasons").replaceChildren(...reasons);
  byId("scores").textContent = Object.entries(clip.scores).map((score) => score.join(" ")).join(" · ");
  byId("texts").lang = clip.language ?? ""; // it chooses between Chinese and Japanese shapes
  byId("heard-side").hidden = !clip.differences;
  byId("heard").replaceChildren(...marked(clip.differences?.heard ?? []));
  drawNeighbour("before", clip.before, clip.start - clip.before?.end);
  drawNeighbour("after", clip.after, clip.after?.start - clip.end);
}

function drawNeighbour(side, neighbour, gap) {
  byId(side).classList.toggle("none", !neighbour);
  const note = gap < 0 ? ` · overlaps by ${(-gap).toFixed(1)} s` : ` · ${gap.toFixed(1)} s away`;
  byId(side).querySelector("ol").replaceChildren(neighbour ? lineOf(neighbour, note) : "");
}
