// Building the page. Text goes in only as text nodes and attribute values, so that no name can become markup.

export const $ = (selector, within = document) => within.querySelector(selector);

/** An element. `on…` properties are listeners, and children that are null or false are left out. */
export function h(tag, properties, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** Replaces a node's children. The keyboard stays on the control with the same `data-key`. */
export function fill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...present(children));
  if (key) [...node.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}

/** A bar that is filled to `share` of its width. */
export function bar(share) {
  const filled = h("i");
  filled.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return h("span", { class: "bar", "aria-hidden": "true" }, filled);
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const present = (children) => children.flat().filter((child) => child != null && child !== false);
