// Draining a node, and taking that back.

import { h } from "../core/dom.js";
import { capital, count, plural } from "../core/format.js";
import { closeDialog, confirmAction, openDialog, progressView } from "../ui/dialog.js";
import { button, notice } from "../ui/parts.js";
import { loaded } from "../ui/states.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {Scope} scope
 * @param {Schema<"NodeInfo">} node
 */
export function confirmDrain(scope, { name, replicas }) {
  confirmAction(scope, `Drain ${name}?`, () => ({
    verb: "Drain",
    view: () => [
      h(
        "p",
        {},
        `It gives up its leaderships, and its ${plural(replicas, "replica")} will move to other nodes. It goes on serving clients.`,
      ),
      h("p.muted", {}, "Each replica needs a node that does not hold its stream yet. A restart needs no drain."),
    ],
    run: async () => {
      const status = await scope.call("POST /v1/nodes/{node}/drain", { path: { node: name } });
      return status.replicas === 0
        ? `${name} is drained.`
        : () => followDrain(scope, name, Math.max(replicas, status.replicas));
    },
  }));
}

/**
 * @param {Scope} parent
 * @param {string} name
 * @param {number} total The replicas that it had.
 */
function followDrain(parent, name, total) {
  openDialog(parent, `Draining ${name}`, (scope) => {
    const node = scope.poll(() => scope.call("GET /v1/nodes/{node}", { path: { node: name } }), 1000);
    const progress = (/** @type {Schema<"NodeStatus">} */ { draining, replicas, stuck }) => {
      if (!draining) return notice("warning", "The drain has been taken back.");
      if (replicas === 0) return notice("good", `${name} is drained.`);
      const done = Math.max(0, total - replicas);
      return [
        progressView({ done, total, text: `${count(done)} of ${plural(total, "replica")} moved` }),
        stuckNotice(stuck),
        h("p.muted", {}, "The cluster carries on if you close this."),
      ];
    };
    return () => h("div.stack", {}, loaded(node, progress), h("footer", {}, button("Close", closeDialog)));
  });
}

/** @param {string[]} [reasons] */
export function stuckNotice(reasons = []) {
  return (
    reasons.length > 0 &&
    notice(
      "warning",
      h(
        "details",
        {},
        h("summary", {}, `${plural(reasons.length, "replica")} cannot leave`),
        h(
          "ul.long",
          {},
          reasons.map((reason) => h("li", {}, capital(reason))),
        ),
      ),
    )
  );
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function confirmUndrain(scope, name) {
  confirmAction(scope, `Undrain ${name}?`, () => ({
    verb: "Undrain",
    view: () => h("p", {}, "It may take replicas and lead again. Those that have left return only with a rebalance."),
    run: async () => {
      await scope.call("POST /v1/nodes/{node}/undrain", { path: { node: name } });
      return `${name} takes replicas again.`;
    },
  }));
}
