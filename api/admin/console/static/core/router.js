// The address of a page is the URL's fragment, such as #/streams/ORDERS?tenant=acme.

export function currentPlace() {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query.join("?")) };
}

/**
 * A part that was typed with a bare % stands for itself.
 * @param {string} part
 */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * The address of a page, in the present tenant unless the query names one. What is empty is left out.
 * @param {string[]} path
 * @param {Record<string, string>} [query]
 */
export function href(path, query = {}) {
  const all = { tenant: currentPlace().query.get("tenant") ?? "", ...query };
  const search = new URLSearchParams(Object.entries(all).filter(([, value]) => value !== "")).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

/** @param {string} name */
export function parameter(name) {
  return currentPlace().query.get(name) ?? "";
}

/**
 * Keeps a page's state in its address, for a reload or the Back button, without opening it anew.
 * @param {Record<string, string>} changes
 */
export function remember(changes) {
  const { path, query } = currentPlace();
  history.replaceState(null, "", href(path, { ...Object.fromEntries(query), ...changes }));
}
