// One consumer.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { History } from "../core/history.js";
import { href } from "../core/router.js";
import { consumerName } from "../ui/consumer-names.js";
import { lagChart } from "../ui/live-charts.js";
import { card, chips, facts, figures, heading, link, moment, since } from "../ui/parts.js";
import { settingsCard } from "../ui/settings.js";
import { loaded } from "../ui/states.js";
import { consumerBadge } from "./consumers.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {Scope} scope
 * @param {string} stream
 * @param {string} name
 */
export function consumerPage(scope, stream, name) {
  /**
   * The feed names only the consumers that are furthest behind, so this chart takes its own samples.
   * @type {History<Schema<"Consumer">>}
   */
  const history = new History();
  const consumer = scope.poll(async () => {
    const value = await scope.call("GET /v1/streams/{stream}/consumers/{consumer}", {
      path: { stream, consumer: name },
    });
    history.add(value);
    return value;
  }, 1000);
  // The feed lists a stream queue's groups among the consumers. They are on the queue's page.
  scope.poll(async () => {
    const { queue, queue_mode } = await scope.call("GET /v1/streams/{stream}", { path: { stream } });
    if (queue !== undefined && queue_mode === "stream") location.replace(href(["queues", queue]));
  }, Infinity);
  const chart = lagChart(history, ({ pending, ack_pending }) => ({ total: pending, unacked: ack_pending }));
  const known = consumerName(stream, name);

  return () => [
    heading({
      title: known.name,
      trail:
        known.queue === undefined
          ? [link("Streams", ["streams"]), link(stream, ["streams", stream])]
          : [link("Queues", ["queues"]), link(known.queue, ["queues", known.queue])],
      badges: consumer.value && consumerBadge(consumer.value),
      about: consumer.value?.config.description,
    }),
    loaded(consumer, (value) => [
      figures([
        {
          label: "Lag",
          value: count(value.pending),
          note: "not yet delivered",
          props: { "data-consumer": `${stream}/${name}`, "data-lag": value.pending },
        },
        { label: "Unacked", value: count(value.ack_pending), note: "delivered, with no verdict" },
        { label: "Redelivered", value: count(value.redelivered), note: "of those unacked" },
        { label: "Pulls", value: count(value.waiting), note: "waiting for messages" },
      ]),
      chart(),
      h("div.columns.two", {}, position(value), settingsCard(value.config)),
    ]),
  ];
}

/** @param {Schema<"Consumer">} consumer */
function position(consumer) {
  const { stream, delayed, dead_letters, paused_until, pins } = consumer;
  const next = link("Read on from there", ["streams", stream, "messages"], {
    from: String(consumer.ack_floor_seq + 1),
  });
  return card(
    { title: "Position" },
    facts([
      ["Delivered up to", count(consumer.delivered_seq)],
      ["Acknowledged up to", h("span.row", {}, count(consumer.ack_floor_seq), next)],
      ["Last delivery", since(consumer.last_delivery)],
      ["Last acknowledgement", since(consumer.last_ack)],
      ["Not yet due", delayed !== undefined && count(delayed)],
      ["Dead letters on their way", dead_letters !== undefined && count(dead_letters)],
      ["Paused until", paused_until && moment(paused_until)],
      ["Pinned groups", pins && chips(pins.map(({ group }) => group))],
    ]),
  );
}
