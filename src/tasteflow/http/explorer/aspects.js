// A slider for each aspect, and under it how much that aspect drives the overall ratings.

import { $, bar, fill, h } from "./dom.js";
import { change, state } from "./state.js";

const MOST_WEIGHT = 5;

export function setUpAspects(about) {
  $("#aspects").hidden = !about.aspects.length;
  $("#reset").onclick = () => change({ weights: null });
  const weights = () => Object.fromEntries(sliders().map((slider, at) => [about.aspects[at], slider.valueAsNumber]));
  const moved = { oninput: () => change({ weights: weights() }, false), onchange: () => change({ weights: weights() }) };
  fill(
    $("#sliders"),
    about.aspects.map((aspect, at) =>
      h(
        "div",
        null,
        h("div", { class: "row spread" }, h("label", { for: `aspect-${at}` }, aspect), h("b")),
        h("input", { id: `aspect-${at}`, type: "range", min: 0, max: MOST_WEIGHT, step: 0.1, value: 1, ...moved }),
        h("div", { class: "driver muted" }),
      ),
    ),
  );
}

/** `usual` are the weights that apply when the page gives none. */
export function showWeights(about, usual) {
  sliders().forEach((slider, at) => {
    const weight = (state.weights ?? usual)?.[about.aspects[at]] ?? 1;
    slider.max = Math.max(MOST_WEIGHT, weight);
    if (slider.valueAsNumber !== weight) slider.value = weight; // setting it would interrupt a drag
    $("b", slider.parentNode).textContent = `×${weight.toFixed(1)}`;
  });
}

export function showDrivers(about, profile) {
  const drivers = profile.drivers ?? profile.usual_drivers;
  if (!drivers) return;
  const share = (weights, aspect) => weights[aspect] / about.aspects.length;
  const percent = (weights, aspect) => `${Math.round(100 * share(weights, aspect))}%`;
  sliders().forEach((slider, at) => {
    const aspect = about.aspects[at];
    const others = profile.drivers ? ` (everyone: ${percent(profile.usual_drivers, aspect)})` : "";
    fill($(".driver", slider.parentNode), bar(share(drivers, aspect)), percent(drivers, aspect) + others);
  });
  const whose = profile.drivers ? `${state.user}'s` : "everyone's";
  $("#drivers-note").textContent = `The bars show how much each aspect drives ${whose} overall ratings.`;
  $("#use-drivers").textContent = "Set the sliders to the bars";
  const rounded = Object.entries(drivers).map(([aspect, weight]) => [aspect, Number(weight.toFixed(1))]);
  $("#use-drivers").onclick = () => change({ weights: Object.fromEntries(rounded) });
}

const sliders = () => [...document.querySelectorAll("#sliders input")];
