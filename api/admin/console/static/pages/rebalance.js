// Rebalancing, after a look at its plan.

import { h } from "../core/dom.js";
import { capital, count, none, plural } from "../core/format.js";
import { confirmAction } from "../ui/dialog.js";
import { Paging } from "../ui/list.js";
import { muted, notice } from "../ui/parts.js";
import { loaded } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */

/** @type {Column<Schema<"RebalanceMove">>[]} */
const columns = [
  { title: "Stream", kind: "wide", cell: ({ stream, tenant }) => [stream, " ", muted(tenant)] },
  { title: "Moves", cell: ({ kind }) => capital(kind) },
  { title: "From", cell: ({ from }) => from || none },
  { title: "To", cell: ({ to }) => to },
];

/** @param {Scope} parent */
export function confirmRebalance(parent) {
  confirmAction(parent, "Rebalance the cluster?", (scope) => {
    const dryRun = async () => (await scope.call("POST /v1/cluster/rebalance", { json: { dry_run: true } })).moves;
    const plan = scope.poll(dryRun, Infinity);
    const paging = new Paging("moves", { limit: 6, inAddress: false });
    /**
     * The rebalance answers only at its end. Until then, a new plan has what is left to do.
     * @type {Resource<Schema<"RebalanceMove">[]> | undefined}
     */
    let left;

    const showPlan = (/** @type {Schema<"RebalanceMove">[]} */ moves) => {
      if (moves.length === 0) return notice("good", "Leaders and replicas are even. There is nothing to move.");
      const draw = (/** @type {typeof moves} */ rows) =>
        table("Planned moves", columns, rows, (move) => ({ key: JSON.stringify(move) }));
      return [
        h(
          "p",
          {},
          `The plan has ${plural(moves.length, "move")}. Streams stay available meanwhile. Keep this tab open until it ends.`,
        ),
        h(
          "div.card",
          {},
          paging.showPartOf(moves, ({ stream }) => stream, draw),
        ),
      ];
    };

    return {
      verb: "Rebalance",
      view: () => loaded(plan, showPlan),
      ready: () => Boolean(plan.value?.length),
      progress: () => {
        const total = plan.value?.length ?? 0;
        const done = Math.max(0, total - (left?.value?.length ?? total));
        return { done, total, text: `About ${count(done)} of ${plural(total, "move")} made` };
      },
      run: async () => {
        const watching = scope.child();
        left = watching.poll(dryRun, 2000);
        try {
          const { moves } = await scope.call("POST /v1/cluster/rebalance", { json: {} });
          return `Rebalanced, with ${plural(moves.length, "move")}.`;
        } finally {
          watching.close();
        }
      },
    };
  });
}
