// One queue: its groups and partitions, and its messages.

import { h } from "../core/dom.js";
import { count, none } from "../core/format.js";
import { may } from "../core/session.js";
import { messageBrowser } from "../messages/browser.js";
import { publishToQueue } from "../messages/publish.js";
import { Paging } from "../ui/list.js";
import { lagChart } from "../ui/live-charts.js";
import { button, card, figures, heading, link, muted, tabs } from "../ui/parts.js";
import { settingsCard } from "../ui/settings.js";
import { loaded } from "../ui/states.js";
import { table } from "../ui/table.js";
import { queueBadge, queueCounts, queueKind } from "./queues.js";
import { replicasCard } from "./replicas.js";
import { outboxNotice } from "./stream.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function queuePage(scope, name) {
  /** @type {(() => View) | undefined} */
  let chart;
  const state = scope.poll(async () => {
    const queue = await getQueue(scope, name);
    const stream = await scope.call("GET /v1/streams/{stream}", { path: { stream: queue.stream } });
    chart ??= lagChart(scope.watch(queue.stream).history, ({ lag }) => lag);
    return { queue, stream };
  }, 2000);
  const groups = new Paging("groups", { limit: 10, inAddress: false });
  const partitions = new Paging("partitions", { limit: 8, inAddress: false });

  return () => [
    queueHeading(scope, name, state.value?.queue, "Overview"),
    loaded(state, ({ queue, stream }) => {
      const counts = queueCounts(queue);
      return [
        outboxNotice(queue.outbox),
        figures([
          { label: "Pending", value: counts.pending },
          { label: "In flight", value: counts.inFlight },
          { label: "Subscribers", value: counts.members },
          { label: "Messages stored", value: counts.stored },
          { label: "Size", value: counts.size },
        ]),
        h("div.columns.two", {}, replicasCard(scope, stream), chart?.()),
        groupsCard(queue, groups),
        queue.partitions && partitionsCard(queue, partitions),
        settingsCard(queue.config),
      ];
    }),
  ];
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function queueMessagesPage(scope, name) {
  const queue = scope.poll(() => getQueue(scope, name));
  const browser = messageBrowser(scope, async () => (queue.value ?? (await getQueue(scope, name))).stream, true);
  return () => [queueHeading(scope, name, queue.value, "Messages", browser.showNewest), browser.view()];
}

/**
 * @param {Scope} scope
 * @param {string} queue
 */
function getQueue(scope, queue) {
  return scope.call("GET /v1/queues/{queue}", { path: { queue } });
}

/**
 * @param {Scope} scope
 * @param {string} name
 * @param {Schema<"Queue"> | undefined} queue
 * @param {string} tab
 * @param {() => void} [published]
 */
function queueHeading(scope, name, queue, tab, published) {
  const publish = () => publishToQueue(scope, name, queue?.config.mode === "stream", published);
  const dead = queue?.config.dead_letter_queue;
  return [
    heading({
      title: name,
      trail: [link("Queues", ["queues"])],
      badges: queue && queueBadge(queue),
      about: queue && [`${queueKind(queue)}.`, dead && [" Its dead letters go to ", link(dead, ["queues", dead]), "."]],
      actions: queue && may("message.publish") && button("Publish", publish, { icon: "send", look: "primary" }),
    }),
    tabs(tab, [
      ["Overview", ["queues", name]],
      ["Messages", ["queues", name, "messages"]],
    ]),
  ];
}

/**
 * @param {Schema<"Queue">} queue
 * @param {Paging} paging
 */
function groupsCard({ groups, config }, paging) {
  const classic = config.mode !== "stream";
  /** @type {(Column<Schema<"QueueGroup">> | false)[]} */
  const columns = [
    { title: "Group", kind: "wide", cell: ({ name }) => name || muted("Without a group") },
    { title: "Subscribers", kind: "number", cell: ({ members }) => count(members) },
    { title: "Pending", kind: "number", cell: ({ pending }) => count(pending) },
    classic && { title: "In flight", kind: "number", cell: ({ in_flight = 0 }) => count(in_flight) },
    classic && { title: "Not yet due", kind: "number", cell: ({ delayed = 0 }) => count(delayed) },
    classic && { title: "Exhausted", kind: "number", cell: ({ exhausted = 0 }) => count(exhausted) },
  ];
  const draw = (/** @type {typeof groups} */ rows) => table("Groups", columns, rows, ({ name }) => ({ key: name }));
  return card(
    { title: "Groups" },
    paging.showPartOf(groups, ({ name }) => name, draw, "The first subscription makes one."),
  );
}

/**
 * @param {Schema<"Queue">} queue
 * @param {Paging} paging
 */
function partitionsCard({ partitions = [], groups }, paging) {
  const slowest = (/** @type {Schema<"QueuePartition">} */ { partition, first, next }) => {
    const lags = groups.map(({ name, positions }) => {
      const offset = positions?.find((position) => position.partition === partition)?.offset ?? first;
      return { name, lag: Math.max(0, next - Math.max(offset, first)) };
    });
    return lags.toSorted((a, b) => b.lag - a.lag)[0];
  };
  /** @type {Column<Schema<"QueuePartition">>[]} */
  const columns = [
    { title: "Partition", cell: ({ partition }) => partition },
    { title: "Slowest group", kind: "wide", cell: (row) => slowest(row)?.name ?? none },
    { title: "Its lag", kind: "number", cell: (row) => (groups.length > 0 ? count(slowest(row)?.lag ?? 0) : none) },
    { title: "First offset", kind: "number", cell: ({ first }) => count(first) },
    { title: "Next offset", kind: "number", cell: ({ next }) => count(next) },
  ];
  const draw = (/** @type {typeof partitions} */ rows) =>
    table("Partitions", columns, rows, ({ partition }) => ({ key: partition }));
  return card(
    { title: "Partitions" },
    paging.showPartOf(partitions, ({ partition }) => String(partition), draw),
  );
}
