// Asking the server. Addresses are relative, since the page's own holds the secret.

import { byId } from "./dom.js";

export class Gone extends Error {}

// The server has said why not.
export class Refused extends Error {}

async function ask(address, options) {
  const response = await fetch(address, options).catch(() => null);
  const isGone = response === null || response.status === 403; // a server that was started anew has another secret
  byId("gone").hidden = !isGone;
  if (isGone) throw new Gone();
  const answer = await response.json();
  if (response.ok) return answer;
  throw new Refused(answer.message);
}

export function get(name, query = {}) {
  return ask(`api/${name}?${new URLSearchParams(query)}`);
}

export function post(name, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return ask(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
}
