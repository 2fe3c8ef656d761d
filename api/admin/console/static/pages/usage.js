// What tenants have used, day by day.

import { asError, send } from "../core/api.js";
import { download } from "../core/bytes.js";
import { h } from "../core/dom.js";
import { bytes, capital, compact, count, sum } from "../core/format.js";
import { may } from "../core/session.js";
import { axisTop, frame } from "../ui/chart.js";
import { Paging } from "../ui/list.js";
import { badge, button, card, figures, heading, link, notice, segments } from "../ui/parts.js";
import { empty, loaded } from "../ui/states.js";
import { table } from "../ui/table.js";
import { tenantName } from "../ui/tenant-switcher.js";
import { toast } from "../ui/toast.js";

/** @import { Scope } from "../core/scope.js" */
/** @typedef {Schema<"TenantUsage">} Usage */

const periods = /** @type {const} */ (["7 days", "30 days", "90 days"]);
const day = 86_400_000;
/** A report asks every stream. */
export const usagePause = 60_000;

/**
 * The days of a period that ends today, in UTC.
 * @param {(typeof periods)[number]} period
 */
function daysOf(period) {
  const length = parseInt(period, 10);
  return Array.from({ length }, (_, i) => new Date(Date.now() - (length - 1 - i) * day).toISOString().slice(0, 10));
}

/** @param {Scope} scope */
export function usagePage(scope) {
  /** @type {(typeof periods)[number]} */
  let period = "30 days";
  const ofAll = may("cluster.monitor");
  const path = { name: scope.tenant };
  const paging = new Paging(ofAll ? "tenants" : "days");

  const report = scope.poll(async () => {
    const days = daysOf(period);
    const query = { from: days[0] };
    const reply = await (ofAll
      ? scope.call("GET /v1/usage", { query })
      : scope.call("GET /v1/tenants/{name}/usage", { path, query }));
    return { days, tenants: "tenants" in reply ? reply.tenants : [reply], silent: reply.silent_nodes ?? [] };
  }, usagePause);
  const choose = (/** @type {typeof period} */ chosen) => {
    period = chosen;
    report.refresh();
  };
  const exportCSV = () => {
    send(ofAll ? "GET /v1/usage" : "GET /v1/tenants/{name}/usage", {
      path,
      query: { from: daysOf(period)[0], format: "csv" },
    })
      .then(async (response) => download("flotilla-usage.csv", await response.blob()))
      .catch((/** @type {unknown} */ error) => toast("bad", capital(asError(error).message)));
  };

  return () => [
    heading({
      title: "Usage",
      about: `${ofAll ? "Of all tenants" : "Of this tenant"}. Days are in UTC.`,
      actions: [segments("Period", periods, period, choose), button("Export CSV", exportCSV, { icon: "download" })],
    }),
    loaded(report, ({ days, tenants, silent }) => [
      (silent.length > 0 || tenants.some(({ incomplete }) => incomplete)) &&
        notice("warning", "Some figures may be too low: a node or a stream did not answer, or a count was lost."),
      usageFigures(tenants),
      dailyChart(days, tenants),
      ofAll
        ? byTenant(tenants, paging)
        : byDay(
            tenants.flatMap((tenant) => tenant.days),
            paging,
          ),
    ]),
  ];
}

/**
 * @param {Usage[]} tenants
 * @param {string} [note]
 */
export function usageFigures(tenants, note) {
  const total = (/** @type {(usage: Usage) => number} */ of) => sum(tenants.map(of));
  return figures([
    { label: "Messages in", value: compact(total((usage) => usage.messages_in)), note },
    { label: "Messages out", value: compact(total((usage) => usage.messages_out)), note },
    { label: "Bytes in", value: bytes(total((usage) => usage.bytes_in)), note },
    { label: "Bytes out", value: bytes(total((usage) => usage.bytes_out)), note },
    { label: "Stored now", value: bytes(total((usage) => usage.stored_bytes ?? 0)) },
  ]);
}

/**
 * @param {string[]} days
 * @param {Usage[]} tenants
 */
function dailyChart(days, tenants) {
  const totals = new Map(days.map((date) => [date, { in: 0, out: 0 }]));
  for (const used of tenants.flatMap((tenant) => tenant.days)) {
    const total = totals.get(used.day);
    if (!total) continue;
    total.in += used.messages_in;
    total.out += used.messages_out;
  }
  const top = axisTop(Math.max(2, ...[...totals.values()].flatMap((total) => [total.in, total.out])));
  const column = (/** @type {number} */ series, /** @type {number} */ x, /** @type {number} */ value) =>
    h("rect.column", {
      class: `series-${series}`,
      x,
      y: 100 * (1 - value / top),
      width: 0.34,
      height: (100 * value) / top,
    });
  const columns = [...totals].map(([date, total], i) =>
    h(
      "g",
      {},
      h("title", {}, `${date}: ${count(total.in)} in, ${count(total.out)} out`),
      column(0, i + 0.14, total.in),
      column(1, i + 0.52, total.out),
    ),
  );
  return h(
    "section.card.chart",
    { "aria-label": "Messages a day" },
    h(
      "header",
      {},
      h("h2", {}, "Messages a day"),
      h(
        "div.legend",
        {},
        ["In", "Out"].map((name, i) => h("span.swatch", { class: `series-${i}` }, name)),
      ),
    ),
    frame(
      [top, top / 2, 0].map(compact),
      [days[0] ?? "", days.at(-1) ?? ""],
      h("svg.plot", { viewBox: `0 0 ${days.length} 100`, preserveAspectRatio: "none" }, columns),
    ),
  );
}

/** @type {Column<Usage | Schema<"DayUsage">>[]} */
const amounts = [
  { title: "Messages in", kind: "number", cell: (usage) => count(usage.messages_in) },
  { title: "Messages out", kind: "number", cell: (usage) => count(usage.messages_out) },
  { title: "Bytes in", kind: "number", cell: (usage) => bytes(usage.bytes_in) },
  { title: "Bytes out", kind: "number", cell: (usage) => bytes(usage.bytes_out) },
  { title: "Stored", kind: "number", cell: (usage) => bytes(usage.stored_bytes ?? 0) },
];

/**
 * @param {Usage[]} tenants
 * @param {Paging} paging
 */
function byTenant(tenants, paging) {
  /** @type {Column<Usage>} */
  const name = {
    title: "Tenant",
    kind: "wide",
    cell: ({ tenant, deleted }) =>
      deleted ? [tenant, " ", badge("plain", "Deleted")] : link(tenantName(tenant), ["tenants", tenant]),
  };
  const draw = (/** @type {Usage[]} */ rows) =>
    table("Usage by tenant", [name, ...amounts], rows, (row) => ({ key: `${row.tenant} ${row.account_id}` }));
  const busiest = tenants.toSorted((a, b) => b.messages_in - a.messages_in);
  return card(
    { title: "By tenant", tools: paging.searchBox() },
    paging.showPartOf(busiest, ({ tenant }) => tenantName(tenant), draw),
  );
}

/**
 * @param {Schema<"DayUsage">[]} days
 * @param {Paging} paging
 */
function byDay(days, paging) {
  /** @type {Column<Schema<"DayUsage">>} */
  const date = { title: "Day", kind: "wide", cell: (usage) => usage.day };
  const draw = (/** @type {typeof days} */ rows) =>
    table("Usage by day", [date, ...amounts], rows, (row) => ({ key: row.day }));
  return card(
    { title: "By day" },
    days.length > 0 ? paging.showPartOf(days.toReversed(), (row) => row.day, draw) : empty("Nothing was used"),
  );
}
