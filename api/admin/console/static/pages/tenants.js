// The list of tenants, and one tenant with its limits and credentials.

import { h } from "../core/dom.js";
import { bytes, capital, count, none } from "../core/format.js";
import { defaultTenant, may } from "../core/session.js";
import { Paging, remoteList } from "../ui/list.js";
import { badge, card, code, facts, heading, link, moment, muted } from "../ui/parts.js";
import { loaded } from "../ui/states.js";
import { table } from "../ui/table.js";
import { tenantName } from "../ui/tenant-switcher.js";
import { usageFigures, usagePause } from "./usage.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {number | undefined} value
 * @param {(value: number) => string} [format]
 */
function limit(value, format = count) {
  return value ? format(value) : muted("No limit");
}

/** @param {Schema<"Tenant">} tenant */
function tenantBadge({ suspended }) {
  return suspended ? badge("bad", "Suspended") : badge("good", "Active");
}

/** @type {Column<Schema<"Tenant">>[]} */
const tenantColumns = [
  { title: "Name", kind: "wide", cell: ({ name }) => link(name, ["tenants", name]) },
  { title: "State", cell: tenantBadge },
  { title: "Account", cell: ({ account_id }) => code(account_id) },
  { title: "Storage limit", kind: "number", cell: ({ limits }) => limit(limits.storage_bytes, bytes) },
  { title: "Stream limit", kind: "number", cell: ({ limits }) => limit(limits.streams) },
  { title: "Created", kind: "number", cell: ({ created }) => moment(created) },
];

/** @param {Scope} scope */
export function tenantsPage(scope) {
  const list = remoteList(scope, new Paging("tenants"), "tenants", (/** @type {ListQuery} */ query) =>
    scope.call("GET /v1/tenants", { query }),
  );
  return () => [
    heading({
      title: "Tenants",
      about: ["Besides these, there is always ", link("the default tenant", ["tenants", defaultTenant]), "."],
      actions: list.searchBox(),
    }),
    card(
      {},
      list.view(
        (rows) => table("Tenants", tenantColumns, rows, ({ name }) => ({ key: name, "data-tenant": name })),
        ["Make one with ", code("flotilla tenant add acme")],
      ),
    ),
  ];
}

/**
 * @param {Scope} scope
 * @param {string} name
 */
export function tenantPage(scope, name) {
  const path = { name };
  const tenant = scope.poll(() => scope.call("GET /v1/tenants/{name}", { path }), 10_000);
  const usage = scope.poll(() => scope.call("GET /v1/tenants/{name}/usage", { path }), usagePause);
  const credentials =
    may("credential.list") && scope.poll(() => scope.call("GET /v1/tenants/{name}/credentials", { path }), 10_000);
  const paging = new Paging("credentials", { limit: 10 });
  const enter = link("Show its streams", ["streams"], { tenant: name === defaultTenant ? "" : name });

  return () => [
    heading({
      title: tenantName(name),
      trail: may("cluster.monitor") ? [link("Tenants", ["tenants"])] : undefined,
      badges: tenant.value && tenantBadge(tenant.value),
      about: tenant.value && [
        "Account ",
        code(tenant.value.account_id),
        tenant.value.audit_data && ". Its publishes and reads are audited.",
      ],
      actions: may("tenant.select") && tenant.value && enter,
    }),
    loaded(tenant, ({ limits, keys }) => [
      loaded(usage, (value) => usageFigures([value], `since ${value.days[0]?.day ?? value.to}`)),
      limitsView(limits),
      credentials &&
        card(
          { title: "Credentials", about: "Those that the cluster stores. A node's settings may name more." },
          loaded(credentials, (value) => paging.showPartOf(value.credentials, (row) => row.name, credentialsTable)),
        ),
      keys.length > 0 && card({ title: "SQS access keys" }, keysTable(keys)),
    ]),
  ];
}

/** @param {Schema<"Limits">} limits */
function limitsView(limits) {
  const rates = (/** @type {Schema<"Rates">} */ { messages_in, messages_out, bytes_in, bytes_out } = {}) =>
    facts([
      ["Messages in", limit(messages_in, (rate) => `${count(rate)}/s`)],
      ["Messages out", limit(messages_out, (rate) => `${count(rate)}/s`)],
      ["Bytes in", limit(bytes_in, (rate) => `${bytes(rate)}/s`)],
      ["Bytes out", limit(bytes_out, (rate) => `${bytes(rate)}/s`)],
    ]);
  return h(
    "div.columns.three",
    {},
    card(
      { title: "Quotas" },
      facts([
        ["Storage", limit(limits.storage_bytes, bytes)],
        ["Streams and queues", limit(limits.streams)],
        ["Consumers", limit(limits.consumers)],
        ["Exchanges", limit(limits.exchanges)],
        ["Bindings", limit(limits.bindings)],
        ["Connections", limit(limits.connections)],
      ]),
    ),
    card({ title: "Rates of the tenant" }, rates(limits.rates)),
    card({ title: "Rates of each connection" }, rates(limits.connection_rates)),
  );
}

/** @param {Schema<"Credential">[]} rows */
function credentialsTable(rows) {
  /** @type {Column<Schema<"Credential">>[]} */
  const columns = [
    { title: "Name", kind: "wide", cell: ({ name }) => name },
    { title: "Kind", cell: ({ kind }) => capital(kind) },
    { title: "Role", cell: ({ role, cluster }) => [capital(role), cluster && muted(", whole cluster")] },
    { title: "Logs in as", kind: "wide", cell: ({ user, identity }) => user ?? identity ?? muted(none) },
    { title: "Created", kind: "number", cell: ({ created }) => moment(created) },
  ];
  return table("Credentials", columns, rows, ({ name }) => ({ key: name }));
}

/** @param {Schema<"AccessKey">[]} rows */
function keysTable(rows) {
  /** @type {Column<Schema<"AccessKey">>[]} */
  const columns = [
    { title: "Access key", kind: "wide", cell: ({ access_key }) => code(access_key) },
    { title: "Role", cell: ({ role }) => capital(role) },
    { title: "Created", kind: "number", cell: ({ created }) => moment(created) },
  ];
  return table("Access keys", columns, rows, ({ access_key }) => ({ key: access_key }));
}
