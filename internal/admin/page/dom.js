export const byId = (id) => document.getElementById(id);

// el builds an element from "tag.class.class". Strings become text nodes, which
// is why markup from a registry stays text: nothing here parses HTML.
export function el(kind, attributes, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);

const drawn = new WeakMap();

// draw refills an element only if its data changed, so that a selection survives
// polling. Keyboard focus returns to the element with the same data-key.
export function draw(element, data, build) {
  const state = JSON.stringify(data);
  if (drawn.get(element) === state) return;
  drawn.set(element, state);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present([build(data)]));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export const number = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const pill = (tone, text) => el(`span.pill.${tone}`, {}, text);

export const serviceHref = (name) => `#${encodeURIComponent(name)}`;

export const serviceLink = (name, key = name) => el("a", { href: serviceHref(name), "data-key": key }, name);

// span writes the time between two moments in its largest unit.
export function span(from, to) {
  const seconds = Math.max(0, (new Date(to) - new Date(from)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
