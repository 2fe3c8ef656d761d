// The audit log, newest first.

import { h } from "../core/dom.js";
import { count, label, none } from "../core/format.js";
import { may } from "../core/session.js";
import { Paging } from "../ui/list.js";
import { badge, card, code, heading, moment, muted, notice, segments } from "../ui/parts.js";
import { loaded } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */
/** @typedef {Schema<"AuditRecord">} Entry */

const hours = { Hour: 1, Day: 24, Week: 7 * 24, Month: 30 * 24 };
const periods = /** @type {(keyof typeof hours)[]} */ (Object.keys(hours));
// The API reads oldest first, so the page reads a period through, and keeps its end.
const mostKept = 5000;
const readSize = 1000;

/** @param {Scope} scope */
export function auditPage(scope) {
  const paging = new Paging("records");
  /** @type {keyof typeof hours} */
  let period = "Day";
  let reading = scope.child();
  let log = follow(reading, hours[period]);
  const choose = (/** @type {typeof period} */ chosen) => {
    period = chosen;
    paging.offset = 0;
    reading.close();
    reading = scope.child();
    log = follow(reading, hours[period]);
  };

  const ofAll = may("tenant.select");
  /** @type {(Column<Entry> | false)[]} */
  const columns = [
    { title: "Time", cell: ({ time }) => moment(time) },
    { title: "Actor", cell: ({ actor, door }) => actor ?? muted(door === undefined ? "The cluster" : "Unnamed") },
    {
      title: "Action",
      cell: (entry) => [code(entry.action), entry.count !== undefined && muted(` ×${count(entry.count)}`)],
    },
    { title: "Target", kind: "wide", cell: ({ target }) => target ?? muted(none) },
    ofAll && { title: "Tenant", cell: ({ tenant }) => tenant ?? muted(none) },
    {
      title: "Outcome",
      cell: ({ outcome }) => (outcome === "ok" ? badge("good", "OK") : badge("bad", label(outcome))),
    },
    {
      title: "Through",
      cell: ({ node, door, remote }) => [[node, door].filter(Boolean).join(", "), " ", muted(remote)],
    },
  ];
  const draw = (/** @type {Entry[]} */ rows) =>
    table("Audit log", columns, rows, ({ seq, action }) => ({ key: seq, "data-action": action }));

  return () => [
    heading({
      title: "Audit log",
      about: `Who did what${ofAll ? ", in all tenants" : ""}. Newest first.`,
      actions: [segments("Of the last", periods, period, choose), paging.searchBox()],
    }),
    log.value?.cut &&
      notice(
        "warning",
        `These are the last ${count(mostKept)} records of the period. `,
        h("span", {}, code("flotilla audit"), " reads them all."),
      ),
    card(
      {},
      loaded(log, ({ entries }) => paging.showPartOf(entries, textOf, draw, "Nothing was recorded in this period.")),
    ),
  ];
}

/** @param {Entry} entry */
function textOf({ actor, action, target, tenant, outcome, node, door, remote }) {
  return [actor, action, target, tenant, outcome, label(outcome), node, door, remote].join(" ");
}

/**
 * Reads the records of the last hours, and then those that are added.
 * @param {Scope} scope
 * @param {number} hoursBack
 */
function follow(scope, hoursBack) {
  /** @type {Entry[]} */
  let entries = [];
  let from = 0;
  let cut = false;
  return scope.poll(async () => {
    for (let more = true; more;) {
      const asked = from;
      const page = await scope.call("GET /v1/audit", { query: { from, since: `${hoursBack}h`, limit: readSize } });
      if (asked !== from) continue; // A load that overlaps this one has taken the page.
      cut ||= entries.length + page.records.length > mostKept;
      entries = [...page.records.toReversed(), ...entries].slice(0, mostKept);
      ({ next: from, more } = page);
    }
    return { entries, cut };
  }, 5000);
}
