// What stands in for data that is awaited, missing or stale.

import { hasStatus } from "../core/api.js";
import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { icon } from "./icons.js";
import { button, notice } from "./parts.js";

/**
 * @param {string} title
 * @param {View} [advice]
 */
export function empty(title, advice) {
  return h("div.state", {}, icon("empty"), h("strong", {}, title), advice && h("p", {}, advice));
}

export function loading() {
  return h("div.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
}

/**
 * Draws a resource's value. After a failure the last one is shown as stale, unless it is gone or forbidden.
 * @template T
 * @param {Resource<T>} resource
 * @param {(value: T) => View} draw
 * @returns {View}
 */
export function loaded({ value, error, refresh }, draw) {
  if (error && (value === undefined || hasStatus(error, 400, 403, 404))) return failure(error, refresh);
  if (value === undefined) return loading();
  return [
    error &&
      h("div.stale", {}, notice("warning", h("strong", {}, "This may be out of date. "), capital(error.message))),
    draw(value),
  ];
}

/**
 * @param {Error} error
 * @param {() => void} retry
 */
function failure(error, retry) {
  const title = hasStatus(error, 404)
    ? "Not found"
    : hasStatus(error, 403)
      ? "Not allowed"
      : "This could not be loaded";
  return h(
    "div.state.failed",
    { role: "alert" },
    icon("bad"),
    h("strong", {}, title),
    h("p", {}, capital(error.message)),
    button("Try again", retry),
  );
}
