// Conditions on the items' attributes, as `--where` takes them.

import { $, fill, h } from "./dom.js";
import { change, state } from "./state.js";

const RELATIONS = {
  text: { "=": "is", "!=": "is not", "~": "contains" },
  numeric: { "<=": "at most", ">=": "at least", "=": "is" },
  name: { "~": "contains" },
};

export function setUpFilters(about) {
  const option = ([value, label]) => h("option", { value }, label);
  function offer() {
    const attribute = about.attributes[$("#attribute").value];
    const kind = !attribute ? "name" : attribute.numeric ? "numeric" : "text";
    fill($("#relation"), Object.entries(RELATIONS[kind]).map(option));
    fill($("#values"), (attribute?.values ?? []).map((value) => h("option", { value })));
    $("#value").value = "";
  }
  fill($("#attribute"), [...new Set([...Object.keys(about.attributes), "name"])].map((name) => option([name, name])));
  $("#attribute").onchange = offer;
  offer();
  $("#filter").onsubmit = (event) => {
    event.preventDefault();
    const condition = $("#attribute").value + $("#relation").value + $("#value").value.trim();
    $("#value").value = "";
    change({ where: [...new Set([...state.where, condition])] });
  };
}

export function showFilters() {
  const chip = (condition) => {
    function remove() {
      $("#value").focus();
      change({ where: state.where.filter((each) => each !== condition) });
    }
    const properties = { class: "chip", "aria-label": `Remove the filter ${condition}`, "data-key": condition, onclick: remove };
    return h("li", null, h("button", properties, `${condition} ×`));
  };
  fill($("#conditions"), state.where.map(chip));
}
