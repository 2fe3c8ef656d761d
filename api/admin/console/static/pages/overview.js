// The cluster at a glance: what is wrong, how much flows, and where each replica is.

import { h } from "../core/dom.js";
import { bytes, compact, count, none, plural } from "../core/format.js";
import { may } from "../core/session.js";
import { consumerLabel } from "../ui/consumer-names.js";
import { nodeHealth } from "../ui/health.js";
import { Paging, remoteList } from "../ui/list.js";
import { lagChart, latencyChart, throughputChart } from "../ui/live-charts.js";
import { clusterMap } from "../ui/map.js";
import { badge, bar, card, figures, heading, link, muted } from "../ui/parts.js";
import { empty, loaded, loading } from "../ui/states.js";
import { findingsView } from "./findings.js";

/** @import { Scope } from "../core/scope.js" */

const surveyPause = 5000;
// An examination asks each stream's leader, so a large cluster is examined less often.
const examPausePerStream = 10;
const laggardsShown = 8;

/** @param {Scope} scope */
export function overviewPage(scope) {
  const { feed } = scope;
  const monitors = may("cluster.monitor");
  const stats = monitors ? scope.poll(() => scope.call("GET /v1/cluster/stats", {}), surveyPause) : undefined;
  const examine = async () => ({ ...(await scope.call("GET /v1/cluster/findings", {})), time: Date.now() });
  const examPause = () => Math.max(surveyPause, examPausePerStream * (stats?.value?.streams ?? 0));
  const findings = monitors ? scope.poll(examine, examPause) : undefined;
  const clusterNow = scope.cluster();
  const paging = new Paging("streams", { limit: 8 });
  const streams = remoteList(scope, paging, "streams", (/** @type {ListQuery} */ query) =>
    scope.call("GET /v1/streams", { query }),
  );
  const charts = [throughputChart(feed), latencyChart(feed), lagChart(feed.history, ({ lag }) => lag)];

  const map = (/** @type {Schema<"ClusterInfo">} */ cluster) => {
    const rows = streams.resource.value?.rows ?? [];
    return [
      clusterMap(cluster, rows, stats?.value?.nodes),
      streams.view(() => undefined, "Their replicas will be drawn here."),
    ];
  };

  return () => {
    const cluster = clusterNow();
    return [
      heading({
        title: "Overview",
        badges: cluster.value && verdict(cluster.value, findings?.value?.findings ?? [], feed.state === "lost"),
        actions:
          monitors && h("span.muted.fine", {}, "Totals are of the cluster. Charts and streams are of this tenant."),
      }),
      findings && findingsView(findings),
      stats && totals(cluster.value, stats.error ? undefined : stats.value),
      h(
        "div.columns.three",
        {},
        charts.map((chart) => chart()),
      ),
      h(
        "div.columns.beside",
        { class: (cluster.value?.nodes.length ?? 0) > 5 ? "stacked" : undefined },
        card({ title: "Nodes and replicas", tools: streams.searchBox() }, loaded(cluster, map)),
        card({ title: "Furthest behind", tools: link("All consumers", ["consumers"]) }, laggards(feed)),
      ),
    ];
  };
}

/**
 * @param {Schema<"ClusterInfo">} cluster
 * @param {Schema<"Finding">[]} findings
 * @param {boolean} stale
 */
function verdict({ leader, nodes }, findings, stale) {
  const offline = nodes.filter((node) => !node.online).length;
  if (stale) return badge("plain", "Not live");
  if (offline > 0) return badge("bad", `${plural(offline, "node")} offline`);
  if (leader === "") return badge("bad", "No meta leader");
  if (findings.some(({ critical }) => critical)) return badge("bad", "Needs attention now");
  if (findings.length > 0 || nodes.some((node) => nodeHealth(node).tone !== "good"))
    return badge("warning", "Needs attention");
  return badge("good", "All nodes online");
}

/**
 * @param {Schema<"ClusterInfo"> | undefined} cluster
 * @param {Schema<"ClusterStats"> | undefined} stats
 */
function totals(cluster, stats) {
  const online = cluster?.nodes.filter((node) => node.online).length;
  const all = cluster?.nodes.length;
  return figures([
    {
      label: "Nodes online",
      value: online === undefined ? none : [online, muted(` of ${all ?? 0}`)],
      tone: online === all ? undefined : "bad",
    },
    { label: "Streams and queues", value: stats ? count(stats.streams) : none },
    { label: "Consumers", value: stats ? count(stats.consumers) : none },
    { label: "Messages stored", value: stats ? compact(stats.messages) : none },
    { label: "Size of one copy", value: stats ? bytes(stats.bytes) : none },
  ]);
}

/** @param {Scope["feed"]} feed */
function laggards({ state, history }) {
  const lag = history.latest?.lag;
  if (!lag) return state === "connecting" ? loading() : empty("Not known", "This comes with the live feed.");
  const behind = lag.consumers
    .filter((row) => row.lag > 0)
    .toSorted((a, b) => b.lag - a.lag)
    .slice(0, laggardsShown);
  if (behind.length === 0) return empty("No consumer is behind");
  const worst = Math.max(...behind.map((row) => row.lag));
  return h(
    "ol.laggards",
    {},
    behind.map((row) =>
      h(
        "li",
        { key: `${row.stream}/${row.consumer}`, "data-consumer": `${row.stream}/${row.consumer}`, "data-lag": row.lag },
        h("span", {}, consumerLabel(row.stream, row.consumer, true)),
        h("strong", {}, count(row.lag)),
        bar(row.lag, worst),
      ),
    ),
  );
}
