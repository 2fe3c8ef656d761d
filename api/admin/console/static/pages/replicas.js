// The replicas of a stream or a queue, and the stepping down of their leader.

import { h } from "../core/dom.js";
import { count, none } from "../core/format.js";
import { may } from "../core/session.js";
import { marker, standingOf } from "../ui/health.js";
import { button, card } from "../ui/parts.js";
import { confirmStepDown } from "../ui/step-down.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {Scope} scope
 * @param {Schema<"Stream">} stream
 */
export function replicasCard(scope, { name, queue, leader, replicas }) {
  const standing = (/** @type {Schema<"Replica">} */ replica) => standingOf(replica, leader !== "");
  /** @type {Column<Schema<"Replica">>[]} */
  const columns = [
    { title: "Node", kind: "wide", cell: ({ node }) => node },
    { title: "Role", cell: (replica) => h("span.row", {}, marker(standing(replica).kind), standing(replica).words) },
    {
      title: "Entries behind",
      kind: "number",
      cell: (replica) => (leader && !replica.leader ? count(replica.lag) : none),
    },
  ];
  const stepDown = () =>
    confirmStepDown(scope, {
      name: queue ?? name,
      leader,
      candidates: replicas
        .filter((replica) => replica.online && !replica.leader && !replica.joining)
        .map(({ node }) => node),
      stepDown: (json) => scope.call("POST /v1/streams/{stream}/stepdown", { path: { stream: name }, json }),
    });
  const disabled = leader === "" || replicas.length < 2;
  return card(
    {
      title: "Replicas",
      tools: may("stream.stepdown") && button("Step down", stepDown, { icon: "handOver", look: "small", disabled }),
    },
    table("Replicas", columns, replicas, (replica) => ({
      key: replica.node,
      "data-replica": standing(replica).kind,
      "data-on": replica.node,
    })),
  );
}
