// What this tab can undo and redo: its own edits, and those that were made before it opened.

import { get } from "./server.js";

const RUNS = ["text", "edges"]; // several saves of these in a row are one step
export const done = [];
export const undone = [];

const stepOf = ({ key, ids, rename }, label) => ({ keys: [key], ids, rename, label });

export async function load() {
  done.push(...(await get("history")).map((row) => stepOf(row, "earlier edit")));
}

export function add(row, label) {
  const last = done.at(-1);
  if (RUNS.includes(label) && last?.label === label && last.ids[0] === row.ids[0]) last.keys.push(row.key);
  else done.push(stepOf(row, label));
  undone.length = 0;
}

// Moves the latest step from one of the two lists to the other. `undo` takes a row back, and gives the row that does.
export async function reverse(from, to, undo) {
  const step = from.at(-1);
  if (!step) return null;
  const keys = [];
  while (step.keys.length) {
    keys.push((await undo(step.keys.at(-1))).key);
    step.keys.pop();
  }
  from.pop();
  to.push({ ...step, keys });
  return step;
}
