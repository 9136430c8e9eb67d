// Building the page. Strings always become text nodes, so names from users' files are never read as markup.

export const find = (selector, within = document) => within.querySelector(selector);

/** `properties` may hold a `style` object. Children that are null, false or empty are left out. */
export function element(tag, { style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  fill(made, ...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, ...children);
  return made;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
}

export const note = (...children) => element("p", { className: "note" }, ...children);
