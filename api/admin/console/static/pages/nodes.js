// The nodes, and what an operator does with them.

import { h } from "../core/dom.js";
import { bytes, count, none } from "../core/format.js";
import { may } from "../core/session.js";
import { nodeHealth } from "../ui/health.js";
import { icon } from "../ui/icons.js";
import { badge, button, chips, code, facts, heading } from "../ui/parts.js";
import { loaded } from "../ui/states.js";
import { confirmStepDown } from "../ui/step-down.js";
import { confirmDrain, confirmUndrain, stuckNotice } from "./drain.js";
import { confirmRebalance } from "./rebalance.js";

/** @import { Scope } from "../core/scope.js" */

/** @param {Scope} scope */
export function nodesPage(scope) {
  const clusterNow = scope.cluster();
  const stats = may("cluster.monitor") ? scope.poll(() => scope.call("GET /v1/cluster/stats", {})) : undefined;

  return () => {
    const cluster = clusterNow();
    const { value } = cluster;
    const offline = value?.nodes.filter((node) => !node.online).length ?? 0;
    const statuses = stats?.error ? undefined : stats?.value?.nodes;
    return [
      heading({
        title: "Nodes",
        badges: offline > 0 && badge("bad", `${offline} offline`),
        about: value && `Cluster ${value.id}, at version ${value.version}`,
        actions: value && [
          may("cluster.stepdown") &&
            button("Step down meta leader", () => stepDown(scope, value), {
              icon: "handOver",
              disabled: value.leader === "",
            }),
          may("cluster.rebalance") && button("Rebalance", () => confirmRebalance(scope), { icon: "balance" }),
        ],
      }),
      loaded(cluster, ({ nodes, leader }) =>
        h(
          "div.nodes",
          {},
          nodes.map((node) =>
            nodeCard(
              scope,
              node,
              node.name === leader,
              statuses?.find(({ id }) => id === node.id),
            ),
          ),
        ),
      ),
    ];
  };
}

/**
 * @param {Scope} scope
 * @param {Schema<"ClusterInfo">} cluster
 */
function stepDown(scope, { leader, nodes }) {
  confirmStepDown(scope, {
    name: "the meta group",
    leader,
    candidates: nodes.filter((node) => node.voter && node.online && node.name !== leader).map(({ name }) => name),
    stepDown: (json) => scope.call("POST /v1/cluster/stepdown", { json }),
  });
}

/**
 * @param {Scope} scope
 * @param {Schema<"NodeInfo">} node
 * @param {boolean} leads
 * @param {Schema<"NodeStatus">} [status]
 */
function nodeCard(scope, node, leads, status) {
  const { name, online, addresses } = node;
  const { state, tone, words } = nodeHealth(node);
  const key = status?.encryption?.key;
  const action = node.draining
    ? button("Undrain", () => confirmUndrain(scope, name), { look: "small", label: `Undrain ${name}` })
    : button("Drain", () => confirmDrain(scope, node), { look: "small", label: `Drain ${name}` });
  return h(
    "section.card.node",
    {
      key: node.id,
      class: tone,
      "aria-label": name,
      "data-node": name,
      "data-state": state,
      "data-meta-leader": leads,
    },
    h(
      "header",
      {},
      h("div.title", {}, icon("node"), h("h2", {}, name), badge(tone, words)),
      may("node.drain") && action,
    ),
    facts([
      ["Meta group", leads ? badge("info", "Leader") : node.voter ? "Voter" : "Not a voter"],
      ["Replicas", status && count(node.replicas)],
      ["Leads", status && (online ? count(status.leaders) : none)],
      ["Stored", status && (online ? bytes(status.bytes) : none)],
      ["Free disk", status && (online ? bytes(node.free_bytes) : none)],
      ["Encryption key", key && [code(key), !status.encryption?.settled && " (being applied)"]],
      ["Tags", node.tags.length > 0 && chips(node.tags)],
    ]),
    h(
      "details",
      {},
      h("summary", {}, "Addresses"),
      facts([
        ["NATS", addresses.nats && code(addresses.nats)],
        ["Queue protocol", addresses.queue && code(addresses.queue)],
        ["SQS", addresses.sqs && code(addresses.sqs)],
        ["HTTP", addresses.http && code(addresses.http)],
        ["Admin", addresses.admin && addresses.admin !== addresses.http && code(addresses.admin)],
      ]),
    ),
    node.draining && stuckNotice(status?.stuck),
  );
}
