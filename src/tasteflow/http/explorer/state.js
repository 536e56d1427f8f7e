// Everything that the visitor has chosen. The address holds it, so reload, Back and sharing a link all work.

export const state = {};
let listener = () => {};

/** "a=b=4" gives ["a=b", 4]. With nothing after the sign, the number is null. */
function named(entry) {
  const at = entry.lastIndexOf("=");
  return at < 0 ? [entry, null] : [entry.slice(0, at), entry.slice(at + 1) ? Number(entry.slice(at + 1)) : null];
}

function read() {
  const query = new URLSearchParams(location.search);
  for (const name of ["user", "model", "versus", "item"]) state[name] = query.get(name) || null;
  state.rated = new Map(query.getAll("rated").map(named));
  state.weights = query.get("weights") ? Object.fromEntries(query.get("weights").split(",").map(named)) : null;
  state.where = query.getAll("where");
}

function written() {
  const weights = state.weights && Object.entries(state.weights).map((pair) => pair.join("=")).join(",");
  const pairs = [
    ["user", state.user],
    ...[...state.rated].map(([item, rating]) => ["rated", `${item}=${rating ?? ""}`]),
    ["weights", weights],
    ...state.where.map((condition) => ["where", condition]),
    ...["model", "versus", "item"].map((name) => [name, state[name]]),
  ];
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value)));
  return query && `?${query}`;
}

/** While a slider is being dragged, its steps are not `final`, so that Back undoes the whole drag. */
export function change(changes, final = true) {
  Object.assign(state, changes);
  if (final && written() !== location.search) history.pushState(null, "", written() || "./");
  listener();
}

export function follow(onChange) {
  listener = onChange;
  addEventListener("popstate", () => (read(), listener()));
  read();
  listener();
}
