// One item, with the items most like it.

import { itemOf, learnItems, post } from "./api.js";
import { $, counted, fill, h } from "./dom.js";
import { detailOf, itemLink, nameOf, rate, ratingButtons } from "./items.js";
import { change, state } from "./state.js";

const dialog = $("dialog");

export function setUpSimilar() {
  const close = () => change({ item: null });
  $("#close").onclick = close;
  dialog.oncancel = close;
  dialog.onclick = (event) => event.target === dialog && close(); // its backdrop
}

export async function showSimilar(about) {
  const { item: id, where } = state;
  if (!id) return dialog.close();
  const answer = await post("similar", { item: id, where }).catch((error) => ({ items: [], error }));
  await learnItems([id, ...answer.items.map((row) => row.item)]);
  if (state.item !== id) return;
  const item = itemOf(id);
  const rows = answer.items.map((row) =>
    h(
      "li",
      null,
      itemLink(row),
      h("p", { class: "muted" }, detailOf(itemOf(row.item), about)),
      h("p", { class: "muted" }, `similarity ${row.similarity.toFixed(2)} · ${counted(row.co_raters, "user")} in common`),
    ),
  );
  const has = { "aria-pressed": String(state.rated.has(id)), "data-key": "has", onclick: () => rate(id, null) };
  $("#item-title").textContent = nameOf(item);
  fill(
    $("#item"),
    h("p", { class: "muted" }, detailOf(item, about)),
    about.feedback === "ratings" ? ratingButtons(item, about) : h("button", has, "They have this"),
    h("h3", null, where.length ? "Similar items that pass the filters" : "Similar items"),
    rows.length ? h("ol", null, rows) : h("p", { class: answer.error ? "problem" : "muted" }, answer.error?.message ?? "No item is similar to it."),
  );
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement)) $("#close").focus();
}
