// How an item is shown wherever it appears, and how it is rated.

import { counted, h } from "./dom.js";
import { change, state } from "./state.js";

const ATTRIBUTES_SHOWN = 3;
const IS_AN_ID = /(^|_)id$/;

export const nameOf = (item) => item.name ?? item.item;

/** Its first attributes, and how many people have it. */
export function detailOf(item, about) {
  const shown = Object.entries(item.attributes).filter(([name]) => !IS_AN_ID.test(name)).slice(0, ATTRIBUTES_SHOWN);
  const values = shown.map(([name, value]) => (about.attributes[name]?.numeric ? `${name} ${value}` : value.replaceAll("|", ", ")));
  return [...values, counted(item.count, about.feedback === "events" ? "user" : "rating")].join(" · ");
}

/** Its name, which opens its similar items. */
export function itemLink(item) {
  const open = () => change({ item: item.item });
  return h("button", { class: "name", "data-key": `open ${item.item}`, "aria-haspopup": "dialog", onclick: open }, nameOf(item));
}

/** The whole numbers of the scale, or five even steps if those are too few or too many. */
export function ratingSteps({ low, high }) {
  const count = Math.floor(high) - Math.ceil(low) + 1;
  if (count >= 3 && count <= 11) return Array.from({ length: count }, (_, at) => Math.ceil(low) + at);
  return [...new Set([0, 1, 2, 3, 4].map((at) => Number((low + ((high - low) * at) / 4).toFixed(2))))];
}

export const rate = (id, rating) => change({ rated: new Map(state.rated).set(id, rating) });

export function ratingButtons(item, about) {
  const given = state.rated.get(item.item);
  const steps = [...new Set([...ratingSteps(about.scale), ...(given == null ? [] : [given])])].sort((a, b) => a - b);
  const buttons = steps.map((step) =>
    h(
      "button",
      { "aria-pressed": String(step === given), "data-key": `rate ${step} ${item.item}`, onclick: () => rate(item.item, step) },
      String(step),
    ),
  );
  return h("div", { class: "steps", role: "group", "aria-label": `Your rating of ${nameOf(item)}` }, buttons);
}
