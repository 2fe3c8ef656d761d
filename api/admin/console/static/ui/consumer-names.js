// Calls consumers what their users do. A classic queue is a stream, whose own subscribers
// and groups are consumers with reserved names.

import { link, muted } from "./parts.js";

const ownConsumer = "_queue";
const groupPrefix = "_grp:";

/** @param {string} stream One that holds a queue. */
export function queueOf(stream) {
  return stream.replaceAll("~", ".");
}

/** @param {string} name A queue's, or a stream's, which has no dots. */
export function streamOf(name) {
  return name.replaceAll(".", "~");
}

/**
 * @param {string} stream
 * @param {string} consumer
 * @returns {{name: string, of: string, queue?: string}}
 */
export function consumerName(stream, consumer) {
  const queue = queueOf(stream);
  if (consumer === ownConsumer) return { name: queue, of: "queue", queue };
  if (!consumer.startsWith(groupPrefix)) return { name: consumer, of: stream };
  // It is escaped as a query's value is.
  const group = new URLSearchParams(`name=${consumer.slice(groupPrefix.length)}`).get("name") ?? "";
  return { name: group, of: `group of ${queue}`, queue };
}

/**
 * A consumer's name, and whose it is.
 * @param {string} stream
 * @param {string} consumer
 * @param {boolean} [linked]
 * @returns {View}
 */
export function consumerLabel(stream, consumer, linked = false) {
  const { name, of } = consumerName(stream, consumer);
  return [linked ? link(name, ["consumers", stream, consumer]) : name, " ", muted(of)];
}
