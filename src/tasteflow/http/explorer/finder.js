// A search box whose matches drop down, and can be picked by pointer or by arrow keys and Enter.

import { fill, h } from "./dom.js";

/** `search` gives matches for a text, each with a `label` and a `detail`. */
export function finder(input, search, pick) {
  const list = h("ul", { id: `${input.id}-matches`, role: "listbox", "aria-label": "Matches", hidden: true });
  const attributes = { role: "combobox", autocomplete: "off", "aria-controls": list.id, "aria-expanded": false };
  for (const pair of Object.entries(attributes)) input.setAttribute(...pair);
  input.after(list);
  let matches = [];
  let active = 0;
  let latest = null;

  function show(open) {
    list.hidden = !open;
    input.setAttribute("aria-expanded", open);
    input.setAttribute("aria-activedescendant", open && matches.length ? `${list.id}-${active}` : "");
    const options = matches.map((match, at) =>
      h(
        "li",
        { id: `${list.id}-${at}`, role: "option", "aria-selected": String(at === active), onclick: () => choose(match) },
        h("span", null, match.label),
        h("span", { class: "muted" }, match.detail),
      ),
    );
    fill(list, options.length ? options : h("li", { class: "muted" }, "Nothing matches."));
    options[active]?.scrollIntoView({ block: "nearest" });
  }

  function choose(match) {
    input.value = "";
    latest = null;
    show(false);
    pick(match);
  }

  async function look() {
    const asked = (latest = search(input.value).catch(() => []));
    const found = await asked;
    if (asked !== latest) return;
    [matches, active] = [found, 0];
    show(document.activeElement === input);
  }

  input.oninput = input.onclick = look;
  input.onblur = () => show(false);
  list.onmousedown = (event) => event.preventDefault(); // or the box would lose the focus before the click lands
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (list.hidden) return look();
      active = (active + step + matches.length) % (matches.length || 1);
      show(true);
    } else if (event.key === "Enter" && (await latest)?.length && !list.hidden) choose(matches[active]);
    else if (event.key === "Escape") show(false);
  };
}
