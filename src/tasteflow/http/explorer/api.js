// Calls to the server. Addresses are relative, so that the page works under a proxy's prefix too.

async function call(path, options) {
  const response = await fetch(`v1/${path}`, options).catch(() => {
    throw new Error("The server cannot be reached. Is `tasteflow serve` still running?");
  });
  if (response.status === 401) location.reload(); // which shows the form to sign in
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

const items = new Map();

/** Fetches the names and attributes of those not seen yet, for `itemOf`. */
export async function learnItems(ids) {
  const missing = [...new Set(ids)].filter((id) => !items.has(id));
  if (!missing.length) return;
  for (const found of (await get("items", missing.map((id) => ["item", id]))).items) items.set(found.item, found);
}

export const itemOf = (id) => items.get(id) ?? { item: id, name: null, count: 0, attributes: {} };
export const forgetItems = () => items.clear();
