// Puts the state of nodes, streams and replicas into words. Colour only repeats them.

import { h } from "../core/dom.js";
import { compact, label } from "../core/format.js";
import { icon } from "./icons.js";
import { badge } from "./parts.js";

/** @import { Tone } from "./parts.js" */

/**
 * @param {Schema<"NodeInfo">} node
 * @returns {{state: string, tone: Tone, words: string}}
 */
export function nodeHealth(node) {
  const [shortage] = node.shortages;
  if (node.superseded) return { state: "superseded", tone: "bad", words: "Superseded" };
  if (!node.online) return { state: "offline", tone: "bad", words: "Offline" };
  if (!node.healthy) return { state: "unhealthy", tone: "bad", words: "Disk fault" };
  if (shortage) return { state: "short", tone: "warning", words: `Low on ${label(shortage).toLowerCase()}` };
  if (node.draining) return { state: "draining", tone: "warning", words: node.replicas > 0 ? "Draining" : "Drained" };
  return { state: "online", tone: "good", words: "Online" };
}

/** @param {Schema<"Stream">} stream */
export function streamBadge({ leader, restoring, importing, moving, replicas }) {
  if (leader === "") return badge("bad", "No leader");
  if (restoring) return badge("info", importing ? "Importing" : "Restoring");
  if (replicas.some((replica) => !replica.online)) return badge("warning", "Degraded");
  if (moving) return badge("info", "Moving");
  return replicas.every((replica) => replica.current) ? badge("good", "Healthy") : badge("warning", "Catching up");
}

/**
 * @typedef {object} Standing
 * @property {"leader" | "follower" | "behind" | "moving" | "offline" | "unknown"} kind
 * @property {string} words
 */

/**
 * @param {Schema<"Replica">} replica
 * @param {boolean} led Only a leader knows how far the others are.
 * @returns {Standing}
 */
export function standingOf({ leader, online, current, lag, joining, leaving }, led) {
  if (!online) return { kind: "offline", words: "Offline" };
  if (leader) return { kind: "leader", words: "Leader" };
  if (!led) return { kind: "unknown", words: "No leader" };
  if (joining || leaving) return { kind: "moving", words: joining ? "Joining" : "Leaving" };
  if (!current) return { kind: "behind", words: lag > 0 ? `${compact(lag)} behind` : "Behind" };
  return { kind: "follower", words: "Follower" };
}

/** @param {Standing["kind"]} kind */
export function marker(kind) {
  return h("span.marker", { class: kind }, kind === "leader" && icon("star"), kind === "offline" && icon("cross"));
}

/**
 * A stream's replicas on one line.
 * @param {Schema<"Stream">} stream
 */
export function replicaList({ replicas, leader }) {
  const items = replicas.map((replica) => {
    const { kind, words } = standingOf(replica, leader !== "");
    return h("span", { title: words }, marker(kind), replica.node, h("span.unseen", {}, ` (${words})`));
  });
  return h("span.replicas", {}, items);
}
