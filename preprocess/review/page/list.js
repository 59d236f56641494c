// The filters, and the clips that they choose. The order is fixed when they change, so no edit moves a clip away.

import { byId, counted, element } from "./dom.js";
import { lineOf } from "./lines.js";
import { get, post } from "./server.js";
import { soundOf } from "./sounds.js";

const BEHIND = 15; // lines around the chosen one; the list may have a million
const AHEAD = 45;
const PREFETCHED = 3;
const fields = [...byId("filters").querySelectorAll("[name]")];
let ids = [];
let place = 0;
let drawings = 0;
let drawn = [];

export const filters = () => Object.fromEntries(fields.map((field) => [field.name, field.value]));

export function setFilters(values) {
  offer({ findings: [values.finding].filter(Boolean), scores: [values.score].filter(Boolean) });
  for (const field of fields) field.value = values[field.name] ?? field.value;
}

function offer({ findings, scores }) {
  const chosen = filters();
  for (const [name, options] of [["finding", findings], ["score", scores]]) {
    const select = fields.find((field) => field.name === name);
    select.replaceChildren(select.options[0], ...options.map((option) => element("option", {}, option)));
    select.value = options.includes(chosen[name]) ? chosen[name] : "";
  }
}

// Returns the id at which to go on: `wanted` if it is listed, and else where the review had got to.
export async function load(wanted) {
  const answer = await get("clips", filters());
  offer(answer);
  ids = answer.ids;
  place = ids.includes(wanted) ? ids.indexOf(wanted) : answer.resume;
  return ids[place];
}

export const beside = (step) => ids[place + step];
export const lineBeside = (step) => drawn.find((clip) => clip.id === beside(step));

// A clip that the filters leave out, such as a neighbour, takes the next place in the list.
export function choose(id) {
  if (!ids.includes(id)) ids.splice(place + 1, 0, id);
  place = ids.indexOf(id);
}

export async function draw() {
  const drawing = ++drawings;
  const asked = ids.slice(Math.max(place - BEHIND, 0), place + AHEAD);
  const clips = await post("lines", { ids: asked });
  if (drawing !== drawings) return;
  drawn = clips;
  const chosen = ids[place];
  const gone = new Set(asked.filter((id) => !clips.some((clip) => clip.id === id))); // joined to others
  if (gone.size) {
    ids = ids.filter((id) => id === chosen || !gone.has(id));
    place = ids.indexOf(chosen);
  }
  const number = (place + 1).toLocaleString("en");
  byId("place").textContent = ids.length ? `${number} of ${counted(ids.length, "clip")}` : "No clips";
  byId("list").replaceChildren(...clips.map((clip) => lineOf(clip)));
  const at = clips.findIndex((clip) => clip.id === chosen);
  const line = byId("list").children[at];
  line?.setAttribute("aria-current", "true");
  line?.scrollIntoView({ block: "nearest" });
  prefetch(clips.slice(Math.max(at, 0), at + 1 + PREFETCHED), drawing);
}

// One after another, so that they do not slow the clip that is waited for.
async function prefetch(clips, drawing) {
  for (const clip of clips) {
    if (drawing === drawings) await soundOf(clip).catch(() => {}); // it is reported when the clip is shown
  }
}
