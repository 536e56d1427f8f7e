// Two models' lists side by side, with what they share, and what the weights have moved.

import { itemOf, learnItems, post } from "./api.js";
import { $, bar, fill, h } from "./dom.js";
import { detailOf, itemLink, nameOf } from "./items.js";
import { change, state } from "./state.js";

const SIDES = ["model", "versus"];
const unweighted = new Map();

export function setUpLists(about) {
  unweighted.clear();
  for (const side of SIDES) {
    const select = $(`#${side} select`);
    fill(select, Object.keys(about.models).map((name) => h("option", { value: name }, name + (name === about.model ? " (default)" : ""))));
    select.onchange = () => change({ [side]: select.value });
  }
}

/** By default the second is the best other one that can follow the sliders. */
function chosenModels(about) {
  const names = Object.keys(about.models);
  const first = names.includes(state.model) ? state.model : about.model;
  const others = names.filter((name) => name !== about.model);
  const usual = others.find((name) => !about.aspects.length || about.models[name].takes_weights) ?? others[0] ?? first;
  return [first, names.includes(state.versus) ? state.versus : usual];
}

/** For each side: the model, and its `answer` or its `error`; and with weights, its answer `before` them. */
export async function fetchLists(about) {
  const { user, where, weights } = state;
  const ratings = state.rated.size ? Object.fromEntries(state.rated) : null;
  async function fetchList(model) {
    const query = { user, ratings, where, model };
    const weighted = weights && about.models[model].takes_weights;
    const key = JSON.stringify(query);
    try {
      // A slider asks many times a second, and the list without weights stays the same meanwhile.
      const before = (weighted && unweighted.get(model)?.key === key && unweighted.get(model).answer) || (await post("recommend", query));
      unweighted.set(model, { key, answer: before });
      return weighted ? { model, before, answer: await post("recommend", { ...query, weights }) } : { model, answer: before };
    } catch (error) {
      return { model, error };
    }
  }
  const lists = await Promise.all(chosenModels(about).map(fetchList));
  await learnItems(lists.flatMap((list) => list.answer?.items ?? []).map((row) => row.item));
  return lists;
}

export function showLists(about, lists) {
  lists.forEach((list, at) => {
    const panel = $(`#${SIDES[at]}`);
    const rows = list.answer?.items ?? [];
    const shared = new Set(lists[1 - at].answer?.items.map((row) => row.item));
    $("select", panel).value = list.model;
    $("p", panel).textContent = list.error?.message ?? summaryOf(list, shared, about);
    $("p", panel).className = list.error ? "problem" : "muted";
    glide($("ol", panel), rows.map((row) => card(row, shared.has(row.item), list.before, about)));
    const dropped = list.before?.items.filter((old) => !rows.some((row) => row.item === old.item)) ?? [];
    $(".dropped", panel).textContent = dropped.length ? `Fell out of the list: ${dropped.map(nameOf).join("; ")}` : "";
  });
}

function summaryOf({ model, answer }, shared, about) {
  if (!answer.items.length) return "No item is left to list. Try fewer filters.";
  const { by_rating, takes_weights } = about.models[model];
  return [
    answer.visitor && "A visitor's list.",
    by_rating && "Highest predicted rating first.",
    state.weights && !takes_weights && "This model does not use the sliders.",
    `${answer.items.filter((row) => shared.has(row.item)).length} of ${answer.items.length} are in both lists.`,
    ...answer.warnings,
  ]
    .filter(Boolean)
    .join(" ");
}

function card(row, isShared, before, about) {
  const { low, high } = about.scale;
  const aspects = about.aspects.map((aspect) => [aspect, row[`${aspect}_rating`] ?? row[aspect]]).filter(([, rating]) => rating != null);
  const figures = aspects.map(([aspect, rating]) =>
    h("div", null, h("dt", null, aspect), h("dd", null, rating.toFixed(2), bar((rating - low) / (high - low || 1)))),
  );
  return h(
    "li",
    { "data-item": row.item, class: isShared && "shared" },
    h("div", { class: "rank" }, String(row.rank), before && movement(row, before)),
    h(
      "div",
      null,
      itemLink(row),
      isShared && h("span", { class: "both" }, "in both"),
      h("p", { class: "muted" }, detailOf(itemOf(row.item), about)),
      figures.length > 0 && h("dl", null, figures),
      h("p", { class: "reason" }, row.reason),
    ),
    row.rating != null && h("div", { class: "predicted" }, row.rating.toFixed(2), h("small", null, "predicted")),
  );
}

function movement(row, before) {
  const places = before.items.find((old) => old.item === row.item)?.rank - row.rank;
  if (Number.isNaN(places)) return h("small", { class: "rose" }, "new");
  const [word, arrow] = places > 0 ? ["rose", "▲"] : ["fell", "▼"];
  return places !== 0 && h("small", { class: word, role: "img", "aria-label": `${word} ${Math.abs(places)}` }, arrow + Math.abs(places));
}

/** Each card slides from where it was. */
function glide(list, cards) {
  const tops = new Map([...list.children].map((each) => [each.dataset.item, each.getBoundingClientRect().top]));
  fill(list, cards);
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  for (const each of cards) {
    const distance = tops.get(each.dataset.item) - each.getBoundingClientRect().top;
    if (distance) each.animate({ transform: [`translateY(${distance}px)`, "none"] }, { duration: 200, easing: "ease-out" });
  }
}
