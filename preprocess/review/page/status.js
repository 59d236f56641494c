// Watching the server: the progress, and the run that applies the corrections.

import { byId, counted, element } from "./dom.js";
import { notify } from "./notices.js";
import { get, post } from "./server.js";

let last = null;

function pendingText({ pending, unfit, applying }) {
  if (applying.running) return "Applying…";
  const parts = [pending ? `${counted(pending, "correction")} to apply` : "nothing to apply"];
  if (unfit) parts.push(`${unfit} unfit`);
  if (applying.failed) parts.push("the run failed");
  return parts.join(" · ");
}

function draw(state) {
  const { applying } = state;
  document.title = `Review ${state.name}`;
  byId("name").textContent = state.name;
  Object.assign(byId("progress"), { max: state.clips || 1, value: state.reviewed });
  const reviewed = `${state.reviewed.toLocaleString("en")} of ${state.clips.toLocaleString("en")} reviewed`;
  const rejected = state.rejected ? `, but ${state.rejected.toLocaleString("en")} of those rejected` : "";
  byId("reviewed").textContent = reviewed + rejected + (state.checking ? " · checks are running" : "");
  byId("pending").textContent = pendingText(state);
  byId("apply").classList.toggle("due", state.pending > 0);
  byId("run").disabled = applying.running;
  byId("unfit").replaceChildren(...state.why_unfit.map((why) => element("li", {}, `Not applied: ${why}`)));
  if (byId("command").textContent !== applying.command) byId("command").textContent = applying.command;
  if (byId("output").textContent !== applying.output) {
    byId("output").textContent = applying.output;
    byId("output").scrollTop = byId("output").scrollHeight;
  }
}

export async function poll() {
  const state = await get("state");
  if (last?.applying.running && state.applying.failed) notify("The run has failed. Apply shows what it said.");
  last = state;
  draw(state);
  return state;
}

byId("run").onclick = () => post("apply").then(draw, (error) => notify(error.message));
