// One stream: its state, and its messages.

import { h } from "../core/dom.js";
import { bytes, capital, count, none, plural } from "../core/format.js";
import { may } from "../core/session.js";
import { messageBrowser } from "../messages/browser.js";
import { publishToQueue, publishToStream } from "../messages/publish.js";
import { streamBadge } from "../ui/health.js";
import { lagChart } from "../ui/live-charts.js";
import { button, card, figures, heading, link, notice, tabs } from "../ui/parts.js";
import { settingsCard } from "../ui/settings.js";
import { loaded } from "../ui/states.js";
import { table } from "../ui/table.js";
import { consumerList } from "./consumers.js";
import { replicasCard } from "./replicas.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function streamPage(scope, name) {
  const stream = pollStream(scope, name);
  const chart = lagChart(scope.watch(name).history, ({ lag }) => lag);
  const consumers = consumerList(scope, name);
  return () => [
    streamHeading(scope, name, stream.value, "Overview"),
    loaded(stream, (value) => [
      outboxNotice(value.outbox),
      totals(value),
      h("div.columns.two", {}, replicasCard(scope, value), chart()),
      card({ title: "Consumers", tools: consumers.searchBox() }, consumers.view()),
      value.sources && sourcesCard(value.sources),
      settingsCard(value.config),
    ]),
  ];
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function streamMessagesPage(scope, name) {
  const stream = pollStream(scope, name);
  const browser = messageBrowser(scope, () => Promise.resolve(name));
  return () => [streamHeading(scope, name, stream.value, "Messages", browser.showNewest), browser.view()];
}

/**
 * @param {Scope} scope
 * @param {string} stream
 */
function pollStream(scope, stream) {
  return scope.poll(() => scope.call("GET /v1/streams/{stream}", { path: { stream } }), 2000);
}

/**
 * @param {Scope} scope
 * @param {string} name
 * @param {Schema<"Stream"> | undefined} stream
 * @param {string} tab
 * @param {() => void} [published]
 */
function streamHeading(scope, name, stream, tab, published) {
  const queue = stream?.queue;
  const subjects = stream?.config.subjects ?? [];
  const publish = () => {
    if (queue === undefined) publishToStream(scope, name, subjects, published);
    else publishToQueue(scope, queue, stream?.queue_mode === "stream", published);
  };
  return [
    heading({
      title: name,
      trail: [link("Streams", ["streams"])],
      badges: stream && streamBadge(stream),
      about:
        queue === undefined ? stream?.config.description : ["It holds the queue ", link(queue, ["queues", queue]), "."],
      actions:
        subjects.length > 0 && may("message.publish") && button("Publish", publish, { icon: "send", look: "primary" }),
    }),
    tabs(tab, [
      ["Overview", ["streams", name]],
      ["Messages", ["streams", name, "messages"]],
    ]),
  ];
}

/** @param {Schema<"Outbox"> | undefined} outbox */
export function outboxNotice(outbox) {
  if (outbox?.problem === undefined) return undefined;
  return notice(
    "warning",
    h("strong", {}, `${plural(outbox.letters, "letter")} cannot move on. `),
    capital(outbox.problem),
  );
}

/** @param {Schema<"Stream">} stream */
function totals(stream) {
  const known = (/** @type {string} */ text) => (stream.leader ? text : none);
  const delayed = stream.delayed !== undefined && `${count(stream.delayed)} not yet due`;
  return figures([
    {
      label: "Messages",
      value: known(count(stream.messages)),
      note: delayed,
      props: { "data-messages": stream.messages },
    },
    { label: "Size", value: known(bytes(stream.bytes)) },
    { label: "First sequence", value: known(count(stream.first_seq)) },
    { label: "Last sequence", value: known(count(stream.last_seq)) },
    { label: "Consumers", value: known(count(stream.consumers)) },
  ]);
}

/** @param {Schema<"SourceState">[]} sources */
function sourcesCard(sources) {
  /** @type {Column<Schema<"SourceState">>[]} */
  const columns = [
    { title: "Stream", kind: "wide", cell: ({ stream }) => link(stream, ["streams", stream]) },
    { title: "Problem", kind: "wide", cell: ({ problem }) => capital(problem ?? none) },
    { title: "Copied up to", kind: "number", cell: ({ seq }) => count(seq) },
    { title: "Lag", kind: "number", cell: ({ lag }) => count(lag) },
  ];
  return card(
    { title: "Copies from" },
    table("Sources", columns, sources, (source) => ({ key: sources.indexOf(source) })),
  );
}
