// Opening the page, and keeping it up with the filters and the server.

import * as actions from "./actions.js";
import { commands } from "./commands.js";
import { byId } from "./dom.js";
import * as history from "./history.js";
import { bind, drawHints } from "./keys.js";
import * as list from "./list.js";
import { notify } from "./notices.js";
import { Gone, post } from "./server.js";
import * as speakers from "./speakers.js";
import * as status from "./status.js";
import * as work from "./work.js";

const POLL = 1500; // ms
const FILTER_PAUSE = 250;
const CHANGED = "This clip was changed in another tab or in the file, and is shown as it is now.";
let followed = {}; // the state of the server that the page shows
let filterTimer = null;
let isUntouched = true; // nobody has begun to work on the clip that the page chose

// A clip that is being worked on stays in view as long as it exists, even if it no longer fits the filters.
async function relist(current) {
  const resumed = await list.load(current);
  const [kept] = current ? await post("lines", { ids: [current] }) : [];
  await work.open(kept?.id ?? resumed, { plays: false });
}

function focusClip() {
  byId(work.clip?.text ? "text" : "clip").focus({ preventScroll: true });
}

async function followServer() {
  const state = await status.poll();
  const isListed = state.listing === followed.listing;
  if (work.isUnsaved()) return work.retry();
  if (isListed && state.revision === followed.revision) return;
  followed = state;
  await work.inTurn(async () => {
    if (!isListed) await relist(isUntouched ? undefined : work.clip?.id);
    else if (work.clip && (await work.refresh())) notify(CHANGED);
    await Promise.all([list.draw(), speakers.load()]);
    speakers.draw();
  });
}

async function watch() {
  await followServer().catch((error) => error instanceof Gone || notify(error.message));
  setTimeout(watch, POLL);
}

function onFilter() {
  clearTimeout(filterTimer);
  filterTimer = null;
  return work.inTurn(() => relist());
}

byId("filters").addEventListener("input", () => {
  clearTimeout(filterTimer);
  filterTimer = setTimeout(onFilter, FILTER_PAUSE);
});
byId("filters").addEventListener("keydown", async (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault(); // a select would open
  await (filterTimer ? onFilter() : work.inTurn(() => {}));
  if (document.activeElement === event.target) focusClip();
});
byId("clips").addEventListener("click", (event) => {
  const line = event.target.closest(".line");
  if (line) actions.goTo(line.dataset.id).then(focusClip);
});
for (const name of ["keydown", "pointerdown"]) addEventListener(name, () => (isUntouched = false));
document.addEventListener("written", () => status.poll().catch(() => {}));
// The address holds the filters and the clip, so that a reload comes back to them.
document.addEventListener("shown", () => {
  const chosen = Object.entries({ ...list.filters(), clip: work.clip?.id }).filter(([, value]) => value);
  window.history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  drawHints();
});

const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
isUntouched = !asked.clip;
list.setFilters(asked);
bind(commands);
await work.inTurn(async () => {
  followed = await status.poll();
  await relist(asked.clip);
  focusClip();
  await Promise.all([speakers.load(), history.load()]);
});
watch();
