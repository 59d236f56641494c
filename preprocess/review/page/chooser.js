// A dialog for choosing a name, or typing a new one.

import { byId, clamp, element } from "./dom.js";

const MOST_SHOWN = 9;
const dialog = byId("chooser");
const input = byId("chooser-input");

function lineOf([name, note]) {
  const onclick = () => dialog.close(name);
  return element("li", { onclick }, element("bdi", {}, name), element("span", { className: "soft" }, note));
}

// A capital must match, or else the new name Al would be taken for a part of talk/speaker1.
const holds = (name, typed) => name.includes(typed) || name.toLowerCase().includes(typed);

// `choices` are pairs of a name and a note, the likeliest first. Resolves to a name, or to "" if none is chosen.
export function choose(title, choices, noteOnNew) {
  let names = [];
  let place = 0;

  function draw() {
    const typed = input.value.trim();
    const same = choices.filter(([name]) => name === typed);
    const alike = choices.filter(([name]) => name !== typed && holds(name, typed));
    const shown = [...same, ...alike].slice(0, MOST_SHOWN);
    if (typed && !same.length) shown.push([typed, noteOnNew]);
    names = shown.map(([name]) => name);
    place = clamp(place, 0, Math.max(names.length - 1, 0));
    const lines = shown.map(lineOf);
    lines[place]?.setAttribute("aria-current", "true");
    byId("choices").replaceChildren(...lines);
  }

  input.oninput = () => {
    place = 0;
    draw();
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") return dialog.close(names[place] ?? "");
    place += event.key === "ArrowDown" ? 1 : -1;
    draw();
  };
  byId("chooser-title").textContent = title;
  input.value = "";
  dialog.returnValue = "";
  draw();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
