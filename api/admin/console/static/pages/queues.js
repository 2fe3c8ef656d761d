// The list of queues.

import { bytes, count, none, plural, sum } from "../core/format.js";
import { Paging, remoteList } from "../ui/list.js";
import { badge, card, heading, link } from "../ui/parts.js";
import { makeOneWith } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */

/** @param {Schema<"Queue">} queue */
export function queueKind({ sqs, config }) {
  if (sqs) return sqs === "fifo" ? "SQS FIFO" : "SQS standard";
  return config.mode === "stream" ? `Stream, ${plural(config.partitions ?? 1, "partition")}` : "Classic";
}

/** @param {Schema<"Queue">} queue */
export function queueBadge({ leader, at_capacity }) {
  if (leader === "") return badge("bad", "No leader");
  return at_capacity ? badge("warning", "At capacity") : badge("good", "Available");
}

/**
 * The counts of a queue over all its groups. Without a leader they are unknown.
 * @param {Schema<"Queue">} queue
 */
export function queueCounts(queue) {
  const known = (/** @type {string} */ text) => (queue.leader ? text : none);
  return {
    pending: known(count(sum(queue.groups.map((group) => group.pending)))),
    inFlight: known(count(sum(queue.groups.map((group) => group.in_flight ?? 0)))),
    members: known(count(sum(queue.groups.map((group) => group.members)))),
    stored: known(count(queue.messages)),
    size: known(bytes(queue.bytes)),
  };
}

/** @type {Column<Schema<"Queue">>[]} */
const columns = [
  { title: "Name", kind: "wide", cell: ({ name }) => link(name, ["queues", name]) },
  { title: "State", cell: queueBadge },
  { title: "Kind", cell: queueKind },
  { title: "Pending", kind: "number", cell: (queue) => queueCounts(queue).pending },
  { title: "In flight", kind: "number", cell: (queue) => queueCounts(queue).inFlight },
  { title: "Subscribers", kind: "number", cell: (queue) => queueCounts(queue).members },
  { title: "Size", kind: "number", cell: (queue) => queueCounts(queue).size },
  { title: "Leader", cell: ({ leader }) => leader || none },
];

/** @param {Scope} scope */
export function queuesPage(scope) {
  const list = remoteList(scope, new Paging("queues"), "queues", (/** @type {ListQuery} */ query) =>
    scope.call("GET /v1/queues", { query }),
  );
  return () => [
    heading({ title: "Queues", actions: list.searchBox() }),
    card(
      {},
      list.view(
        (rows) => table("Queues", columns, rows, ({ name }) => ({ key: name, "data-queue": name })),
        makeOneWith("queue add jobs"),
      ),
    ),
  ];
}
