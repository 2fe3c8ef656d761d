// The charts that are drawn from the live feed.

import { bytes, compact, count, milliseconds } from "../core/format.js";
import { lineChart } from "./chart.js";

/** @import { Feed } from "../core/feed.js" */
/** @import { History } from "../core/history.js" */

/** @param {Feed} feed */
export function throughputChart({ history }) {
  const chart = lineChart(history, {
    title: "Throughput",
    unit: "messages a second",
    format: (rate) => (rate < 10 ? compact(Math.round(rate * 10) / 10) : count(rate)),
    formatAxis: compact,
    series: [
      { name: "In", of: ({ traffic }) => traffic?.messages_in ?? null },
      { name: "Out", of: ({ traffic }) => traffic?.messages_out ?? null },
    ],
  });
  return () => {
    const traffic = history.latest?.traffic;
    return chart(traffic && `${bytes(traffic.bytes_in)}/s in\n${bytes(traffic.bytes_out)}/s out`);
  };
}

/** @param {Feed} feed */
export function latencyChart({ history }) {
  return lineChart(history, {
    title: "Publish latency",
    unit: "milliseconds",
    format: milliseconds,
    formatAxis: compact,
    series: [
      { name: "p50", of: ({ traffic }) => traffic?.publish_p50_ms ?? null },
      { name: "p99", of: ({ traffic }) => traffic?.publish_p99_ms ?? null },
    ],
  });
}

/**
 * @template T
 * @param {History<T>} history
 * @param {(sample: T) => {total: number, unacked: number}} lagOf
 */
export function lagChart(history, lagOf) {
  return lineChart(history, {
    title: "Consumer lag",
    unit: "messages",
    format: count,
    formatAxis: compact,
    series: [
      { name: "Lag", of: (sample) => lagOf(sample).total },
      { name: "Unacked", of: (sample) => lagOf(sample).unacked },
    ],
  });
}
