// Whom the lists are for: a user of the version or a new person, and the ratings given on this page.

import { get, itemOf } from "./api.js";
import { $, counted, fill, h } from "./dom.js";
import { finder } from "./finder.js";
import { detailOf, itemLink, nameOf, rate, ratingButtons, ratingSteps } from "./items.js";
import { change, state } from "./state.js";

export function setUpPerson(currentAbout) {
  const become = (user) => change({ user, rated: new Map(), weights: null });
  $("#new-person").onclick = () => (become(null), $("#find-item").focus());
  finder(
    $("#find-user"),
    async (q) => (await get("users", { q })).users.map((each) => ({ label: each.user, detail: counted(each.count, "item") })),
    (match) => become(match.label),
  );
  finder(
    $("#find-item"),
    async (q) =>
      (await get("items", { q })).items.map((each) => ({ id: each.item, label: nameOf(each), detail: detailOf(each, currentAbout()) })),
    (match) => {
      const { feedback, scale } = currentAbout();
      rate(match.id, feedback === "events" ? null : (state.rated.get(match.id) ?? ratingSteps(scale).at(-1)));
    },
  );
}

export function showPerson(about, profile) {
  const rates = about.feedback === "ratings";
  $("#who").textContent = state.user ?? "A new person";
  $("#new-person").hidden = !state.user && !state.rated.size;
  $("#ratings-title").textContent = !rates ? "Add what they have" : state.user ? "Add ratings" : "Rate a few items";
  const favourites = profile.favourites.map((item) =>
    h("li", { class: "row spread" }, itemLink(item), item.rating != null && h("b", null, String(item.rating))),
  );
  const summary = `${counted(profile.count, rates ? "rating" : "item")} in this version`;
  fill(
    $("#history"),
    state.user && h("p", { class: "muted" }, profile.known ? summary : "This version has no history for them."),
    profile.known && h("ul", { "aria-label": rates ? "Their favourites" : "Their latest" }, favourites),
  );
  fill($("#rated"), [...state.rated.keys()].map((id) => ratedRow(itemOf(id), about)));
}

function ratedRow(item, about) {
  function remove() {
    $("#find-item").focus();
    change({ rated: new Map([...state.rated].filter(([id]) => id !== item.item)) });
  }
  const removal = h("button", { class: "quiet", "aria-label": `Remove ${nameOf(item)}`, "data-key": `remove ${item.item}`, onclick: remove }, "×");
  return h("li", null, h("div", { class: "row spread" }, itemLink(item), removal), about.feedback === "ratings" && ratingButtons(item, about));
}
