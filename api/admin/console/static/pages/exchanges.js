// The list of exchanges, and one exchange with its bindings.

import { capital, count, none } from "../core/format.js";
import { may } from "../core/session.js";
import { publishToExchange } from "../messages/publish.js";
import { Paging, remoteList } from "../ui/list.js";
import { badge, button, card, chips, code, heading, link, muted } from "../ui/parts.js";
import { loaded, makeOneWith } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */

/** @type {Column<Schema<"Exchange">>[]} */
const exchangeColumns = [
  { title: "Name", kind: "wide", cell: ({ name }) => link(name, ["exchanges", name]) },
  { title: "Type", cell: ({ type }) => capital(type) },
  { title: "Routes to", cell: ({ bindings }) => chips([...new Set(bindings.map(({ queue }) => queue))], 3) },
  { title: "Bindings", kind: "number", cell: ({ bindings }) => count(bindings.length) },
];

/** @type {Column<Schema<"Binding">>[]} */
const bindingColumns = [
  { title: "Key", kind: "wide", cell: ({ key }) => (key ? code(key) : muted(none)) },
  { title: "Queue", kind: "wide", cell: ({ queue }) => link(queue, ["queues", queue]) },
];

const routing = {
  direct: "A message goes to the queues that are bound with its key.",
  fanout: "A message goes to every bound queue, whatever its key.",
  topic: "A message goes to the queues whose pattern matches its key: * is one word, and # any number.",
};

/** @param {Scope} scope */
export function exchangesPage(scope) {
  const list = remoteList(scope, new Paging("exchanges"), "exchanges", (/** @type {ListQuery} */ query) =>
    scope.call("GET /v1/exchanges", { query }),
  );
  return () => [
    heading({ title: "Exchanges", actions: list.searchBox() }),
    card(
      {},
      list.view(
        (rows) => table("Exchanges", exchangeColumns, rows, ({ name }) => ({ key: name, "data-exchange": name })),
        makeOneWith("exchange add events --type topic"),
      ),
    ),
  ];
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function exchangePage(scope, name) {
  const exchange = scope.poll(() => scope.call("GET /v1/exchanges/{exchange}", { path: { exchange: name } }));
  const paging = new Paging("bindings");
  const textOf = (/** @type {Schema<"Binding">} */ { queue, key = "" }) => `${queue} ${key}`;
  const draw = (/** @type {Schema<"Binding">[]} */ rows) =>
    table("Bindings", bindingColumns, rows, (row) => ({ key: textOf(row) }));
  const publish = () => publishToExchange(scope, name);
  return () => [
    heading({
      title: name,
      trail: [link("Exchanges", ["exchanges"])],
      badges: exchange.value && badge("plain", capital(exchange.value.type)),
      about: exchange.value && routing[exchange.value.type],
      actions:
        exchange.value && may("message.publish") && button("Publish", publish, { icon: "send", look: "primary" }),
    }),
    loaded(exchange, ({ bindings }) =>
      card(
        { title: "Bindings", tools: paging.searchBox() },
        paging.showPartOf(bindings, textOf, draw, "Its messages go nowhere."),
      ),
    ),
  ];
}
