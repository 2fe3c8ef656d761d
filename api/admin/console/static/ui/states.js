// What stands in for data that is awaited, missing or stale.

import { hasStatus } from "../core/api.js";
import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { currentTenant, session } from "../core/session.js";
import { icon } from "./icons.js";
import { button, code, notice } from "./parts.js";

/**
 * @param {string} title
 * @param {View} [advice]
 */
export function empty(title, advice) {
  return h("div.state", {}, icon("empty"), h("strong", {}, title), advice && h("p", {}, advice));
}

/**
 * Advice for an empty list. An admin's command would act on the default tenant unless it named this one.
 * @param {string} command
 */
export function makeOneWith(command) {
  const tenant = currentTenant();
  const flag = tenant === session.identity?.tenant ? "" : ` --tenant ${tenant}`;
  return ["Make one with ", code(`flotilla ${command}${flag}`)];
}

export function loading() {
  return h("div.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
}

/**
 * Draws a resource's value. After a failure the last one is shown as stale.
 * @template T
 * @param {Resource<T>} resource
 * @param {(value: T) => View} draw
 * @returns {View}
 */
export function loaded({ value, error, refresh }, draw) {
  if (value === undefined) return error ? failure(error, refresh) : loading();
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
