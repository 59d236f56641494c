// Making elements and wording numbers. Users' text enters the page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function clock(seconds) {
  const time = new Date(Math.round(seconds * 100) * 10).toISOString();
  return seconds < 3600 ? time.slice(14, 22) : `${Math.floor(seconds / 3600)}:${time.slice(14, 22)}`;
}

export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
