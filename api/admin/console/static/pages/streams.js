// The list of streams.

import { bytes, count, none } from "../core/format.js";
import { replicaList, streamBadge } from "../ui/health.js";
import { Paging, remoteList } from "../ui/list.js";
import { card, chips, heading, link, muted } from "../ui/parts.js";
import { makeOneWith } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */

/** @type {Column<Schema<"Stream">>[]} */
const columns = [
  { title: "Name", kind: "wide", cell: ({ name }) => link(name, ["streams", name]) },
  { title: "State", cell: streamBadge },
  {
    title: "Subjects",
    cell: ({ queue, config }) => (queue === undefined ? chips(config.subjects, 2) : muted("Holds a queue")),
  },
  { title: "Messages", kind: "number", cell: ({ leader, messages }) => (leader ? count(messages) : none) },
  { title: "Size", kind: "number", cell: (stream) => (stream.leader ? bytes(stream.bytes) : none) },
  { title: "Consumers", kind: "number", cell: ({ leader, consumers }) => (leader ? count(consumers) : none) },
  { title: "Replicas", cell: replicaList },
];

/** @param {Scope} scope */
export function streamsPage(scope) {
  const list = remoteList(scope, new Paging("streams"), "streams", (/** @type {ListQuery} */ query) =>
    scope.call("GET /v1/streams", { query }),
  );
  return () => [
    heading({ title: "Streams", actions: list.searchBox() }),
    card(
      {},
      list.view(
        (rows) =>
          table("Streams", columns, rows, ({ name, leader }) => ({
            key: name,
            "data-stream": name,
            "data-leader": leader,
          })),
        makeOneWith("stream add ORDERS --subjects 'orders.>'"),
      ),
    ),
  ];
}
