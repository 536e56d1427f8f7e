// Draws the page from the state. Changes that arrive meanwhile are drawn together, once that is done.

import { forgetItems, get, learnItems } from "./api.js";
import { setUpAspects, showDrivers, showWeights } from "./aspects.js";
import { $, counted } from "./dom.js";
import { setUpFilters, showFilters } from "./filters.js";
import { fetchLists, setUpLists, showLists } from "./lists.js";
import { setUpPerson, showPerson } from "./person.js";
import { setUpSimilar, showSimilar } from "./similar.js";
import { follow, state } from "./state.js";

const RETRY_MILLISECONDS = 5000;
let about = null;
let profile = null;
let usualWeights = null;
let drawing = false;
let outdated = false;
let retry = null;

async function openVersion() {
  about = await get("about");
  profile = null;
  forgetItems();
  const size = `${counted(about.users, "user")} · ${counted(about.items, "item")}`;
  $("#version").textContent = `Version ${about.version} · ${about.created.slice(0, 10)} · ${size}`;
  if (about.prefect_ui) Object.assign($("#prefect"), { href: about.prefect_ui, textContent: "Prefect UI" });
  for (const setUp of [setUpAspects, setUpFilters, setUpLists]) setUp(about);
}

async function draw() {
  if (!about) await openVersion();
  const { user } = state;
  const [lists, fetched] = await Promise.all([
    fetchLists(about),
    profile?.user === user ? profile : get("profile", user ? { user } : {}),
    learnItems([...state.rated.keys()]),
  ]);
  if (lists.some(({ answer }) => answer && answer.version !== about.version)) return openVersion().then(draw);
  profile = { ...fetched, user };
  usualWeights = (lists[0].before ?? lists[0].answer)?.weights;
  $("#explorer").hidden = false;
  showPerson(about, profile);
  showWeights(about, usualWeights);
  showDrivers(about, profile);
  showFilters();
  showLists(about, lists);
  await showSimilar(about);
}

async function redraw() {
  if (about) showWeights(about, usualWeights);
  outdated = true;
  if (drawing) return;
  clearTimeout(retry);
  $("#explorer").ariaBusy = drawing = true;
  while (outdated) {
    outdated = false;
    try {
      await draw();
      $("#problem").textContent = "";
    } catch (error) {
      $("#problem").textContent = error.message;
      retry = setTimeout(redraw, RETRY_MILLISECONDS);
    }
  }
  $("#explorer").ariaBusy = drawing = false;
}

setUpPerson(() => about);
setUpSimilar();
follow(redraw);
