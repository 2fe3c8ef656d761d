// The map of the cluster: a lane for each node, crossed by a line for each Raft group.
// It shows one page of streams, so its cost does not grow with their number.

import { h } from "../core/dom.js";
import { compact, count } from "../core/format.js";
import { marker, nodeHealth, standingOf } from "./health.js";
import { icon } from "./icons.js";
import { link, muted } from "./parts.js";

/** @import { Standing } from "./health.js" */
/** @typedef {Standing & {lag?: number}} Stop */

/**
 * @param {Schema<"ClusterInfo">} cluster
 * @param {Schema<"Stream">[]} streams
 * @param {Schema<"NodeStatus">[]} [statuses] For those who may see them.
 */
export function clusterMap(cluster, streams, statuses) {
  const { nodes } = cluster;
  const heads = nodes.map((node) =>
    nodeHead(
      node,
      statuses?.find(({ id }) => id === node.id),
    ),
  );
  return h(
    "div.scroll",
    {},
    h(
      "table.map",
      { "aria-label": "Replicas by node", class: nodes.length > 5 ? "crowded" : undefined },
      h("thead", {}, h("tr", {}, h("td", {}, legend()), heads)),
      h(
        "tbody",
        {},
        line({ "data-meta": true }, muted("Meta group"), nodes, (node) => metaStop(cluster, node)),
        streams.map((stream) => {
          const props = {
            key: stream.name,
            title: stream.queue ?? stream.name,
            "data-stream": stream.name,
            "data-leader": stream.leader,
          };
          const name =
            stream.queue === undefined
              ? link(stream.name, ["streams", stream.name])
              : link(stream.queue, ["queues", stream.queue]);
          const title = [icon(stream.queue === undefined ? "stream" : "queue"), name];
          return line(props, title, nodes, (node) => streamStop(stream, node));
        }),
      ),
    ),
  );
}

function legend() {
  /** @type {[Standing["kind"], string][]} */
  const keys = [
    ["leader", "Leader"],
    ["follower", "Follower"],
    ["behind", "Behind"],
    ["offline", "Offline"],
  ];
  return h(
    "div.key",
    { "aria-hidden": true },
    keys.map(([kind, words]) => h("span", {}, marker(kind), words)),
  );
}

/**
 * @param {Schema<"NodeInfo">} node
 * @param {Schema<"NodeStatus">} [status]
 */
function nodeHead(node, status) {
  const { state, tone, words } = nodeHealth(node);
  return h(
    "th",
    { key: node.id, scope: "col" },
    h(
      "div.station",
      { class: tone, "data-node": node.name, "data-state": state },
      h("strong", { title: node.name }, icon("node"), h("span", {}, node.name)),
      h("span.condition", {}, words),
      status &&
        h(
          "small",
          {},
          node.online ? `leads ${count(status.leaders)} of ${count(node.replicas)}` : `holds ${count(node.replicas)}`,
        ),
    ),
  );
}

/**
 * @param {Schema<"ClusterInfo">} cluster
 * @param {Schema<"NodeInfo">} node
 * @returns {Stop | undefined}
 */
function metaStop({ leader }, { name, voter, online }) {
  const member = { node: name, leader: name === leader, online, current: true, lag: 0, joining: false, leaving: false };
  return voter ? standingOf(member, leader !== "") : undefined;
}

/**
 * @param {Schema<"Stream">} stream
 * @param {Schema<"NodeInfo">} node Its state is fresher than the stream's.
 * @returns {Stop | undefined}
 */
function streamStop({ replicas, leader }, { name, online }) {
  const replica = replicas.find(({ node }) => node === name);
  return replica && { ...standingOf({ ...replica, online }, leader !== ""), lag: replica.lag };
}

/**
 * @param {Props} props
 * @param {View} title
 * @param {Schema<"NodeInfo">[]} nodes
 * @param {(node: Schema<"NodeInfo">) => Stop | undefined} stopAt
 */
function line(props, title, nodes, stopAt) {
  const stops = nodes.map(stopAt);
  const first = stops.findIndex(Boolean);
  const last = stops.findLastIndex(Boolean);
  const cells = nodes.map((node, i) => {
    const classes = [
      i > first && i <= last && "from-left",
      i >= first && i < last && "to-right",
      !node.online && "down",
    ];
    const stop = stops[i];
    return h(
      "td",
      { key: node.id, class: classes.filter(Boolean).join(" "), "data-replica": stop?.kind },
      stop && stopView(stop),
    );
  });
  const led = stops.some((stop) => stop?.kind === "leader");
  return h(
    "tr",
    { ...props, class: led ? undefined : "unled" },
    h("th", { scope: "row" }, h("div", {}, title, !led && h("small", {}, "No leader"))),
    cells,
  );
}

/** @param {Stop} stop */
function stopView({ kind, words, lag = 0 }) {
  const usual = kind === "leader" || kind === "follower" || kind === "offline";
  const trailing = kind === "follower" && lag > 0 && h("span.remark.slight", {}, `−${compact(lag)}`);
  const title = lag > 0 ? `${words}: ${count(lag)} log entries behind the leader` : words;
  return h("span.stop", { title }, marker(kind), h(usual ? "span.unseen" : "span.remark", {}, words), trailing);
}
