// Which consumers have dead letters, and where those go.

import { h } from "../core/dom.js";
import { capital, count, none, sum } from "../core/format.js";
import { consumerLabel, queueOf } from "../ui/consumer-names.js";
import { Paging } from "../ui/list.js";
import { badge, card, code, heading, link, muted } from "../ui/parts.js";
import { loaded } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */
/** @typedef {Schema<"DeadLetterRoute">} DeadRoute */

/** @type {Column<DeadRoute>[]} */
const columns = [
  {
    title: "Letters are kept in",
    kind: "wide",
    cell: ({ queues, prefix }) =>
      queues.length === 0
        ? muted("Nothing yet")
        : queues.map(({ stream }) => h("div", {}, link(toQueue(prefix) ? queueOf(stream) : stream, ["dead-letters", stream]))),
  },
  { title: "From consumer", kind: "wide", cell: ({ stream, consumer }) => consumerLabel(stream, consumer) },
  { title: "Prefix", cell: ({ prefix }) => (toQueue(prefix) ? muted(none) : code(prefix)) },
  { title: "State", kind: "wide", cell: state },
  {
    title: "Messages there",
    kind: "number",
    cell: ({ queues }) => (queues.every(({ messages }) => messages !== undefined) ? count(held(queues)) : none),
  },
  { title: "On their way", kind: "number", cell: ({ waiting }) => count(waiting) },
];

/** @param {string} prefix */
function toQueue(prefix) {
  return prefix.startsWith("$Q.");
}

/** @param {DeadRoute["queues"]} queues */
function held(queues) {
  return sum(queues.map(({ messages = 0 }) => messages));
}

/** @param {DeadRoute} route */
function state({ problem, queues }) {
  if (problem !== undefined) return [badge("bad", "Stuck"), " ", muted(capital(problem))];
  if (queues.some(({ messages }) => messages === undefined)) return badge("bad", "No answer");
  return held(queues) > 0 ? badge("warning", "Not empty") : badge("good", "Empty");
}

/** @param {Scope} scope */
export function deadLettersPage(scope) {
  const routes = scope.poll(() => scope.call("GET /v1/dead-letters", {}), 5000);
  const paging = new Paging("dead-letter routes");
  const textOf = (/** @type {DeadRoute} */ route) =>
    [route.stream, route.consumer, ...route.queues.map(({ stream }) => stream)].join(" ");
  const searched = (/** @type {DeadRoute} */ route) => `${textOf(route)} ${queueOf(textOf(route))}`;
  const draw = (/** @type {DeadRoute[]} */ rows) =>
    table("Dead-letter routes", columns, rows, (route) => ({ key: textOf(route) }));
  const advice = "A consumer with a dead-letter prefix, or a queue with a dead-letter queue, is listed here.";
  return () => [
    heading({ title: "Dead letters", about: "Messages that a consumer gave up on.", actions: paging.searchBox() }),
    card(
      {},
      loaded(routes, ({ consumers }) => paging.showPartOf(consumers, searched, draw, advice)),
    ),
  ];
}
