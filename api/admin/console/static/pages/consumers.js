// Lists of consumers: a tenant's durable ones, or all of one stream.

import { count, none } from "../core/format.js";
import { consumerName } from "../ui/consumer-names.js";
import { Paging, remoteList } from "../ui/list.js";
import { badge, card, heading, link, muted, since } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */

const idleAfter = 60_000;

/** @param {Scope} scope */
export function consumersPage(scope) {
  const list = consumerList(scope);
  return () => [
    heading({
      title: "Consumers",
      about: "The durable ones. A stream's page has its ephemeral ones too.",
      actions: list.searchBox(),
    }),
    card({}, list.view()),
  ];
}

/**
 * @param {Scope} scope
 * @param {string} [stream]
 */
export function consumerList(scope, stream) {
  const paging = new Paging("consumers", { limit: stream === undefined ? 25 : 10 });
  const list = remoteList(scope, paging, "consumers", (/** @type {ListQuery} */ query) =>
    stream === undefined
      ? scope.call("GET /v1/consumers", { query })
      : scope.call("GET /v1/streams/{stream}/consumers", { path: { stream }, query }),
  );
  /** @type {(Column<Schema<"Consumer">> | false)[]} */
  const columns = [
    { title: "Name", kind: "wide", cell: nameCell },
    stream === undefined && { title: "Stream or queue", kind: "wide", cell: sourceCell },
    { title: "State", cell: consumerBadge },
    { title: "Lag", kind: "number", cell: (row) => (row.unavailable ? none : count(row.pending)) },
    { title: "Unacked", kind: "number", cell: (row) => (row.unavailable ? none : count(row.ack_pending)) },
    { title: "Redelivered", kind: "number", cell: (row) => (row.unavailable ? none : count(row.redelivered)) },
    { title: "Last delivery", kind: "number", cell: ({ last_delivery }) => since(last_delivery) },
  ];
  const draw = (/** @type {Schema<"Consumer">[]} */ rows) =>
    table("Consumers", columns, rows, (row) => {
      const key = `${row.stream}/${row.name}`;
      return { key, "data-consumer": key, "data-lag": row.unavailable ? undefined : row.pending };
    });
  return {
    searchBox: list.searchBox,
    view: () => list.view(draw, "A client makes one when it subscribes to a stream."),
  };
}

/** @param {Schema<"Consumer">} consumer */
function nameCell({ stream, name: consumer }) {
  const { name, of, queue } = consumerName(stream, consumer);
  return [link(name, ["consumers", stream, consumer]), queue !== undefined && [" ", muted(of)]];
}

/** @param {Schema<"Consumer">} consumer */
function sourceCell({ stream, name }) {
  const { queue } = consumerName(stream, name);
  return queue === undefined ? link(stream, ["streams", stream]) : link(queue, ["queues", queue]);
}

/** @param {Schema<"Consumer">} consumer */
export function consumerBadge({ unavailable, paused_until, pending, ack_pending, last_delivery, config }) {
  if (unavailable) return badge("bad", "No answer");
  if (paused_until !== undefined) return badge("warning", "Paused");
  if (pending === 0) return badge("good", "Caught up");
  const limit = config.max_ack_pending ?? 0;
  if (limit > 0 && ack_pending >= limit) return badge("warning", "Waits for acks");
  const active = last_delivery !== undefined && Date.now() - Date.parse(last_delivery) < idleAfter;
  return active ? badge("info", "Consuming") : badge("plain", "Idle");
}
