// Lets an admin of the cluster choose whose streams the console shows.

import { h } from "../core/dom.js";
import { currentPlace, href } from "../core/router.js";
import { defaultTenant } from "../core/session.js";
import { closeDialog, openDialog } from "./dialog.js";
import { Paging, remoteList } from "./list.js";
import { badge, button } from "./parts.js";
import { loaded } from "./states.js";

/** @import { Scope } from "../core/scope.js" */

/** @param {string} tenant */
export function tenantName(tenant) {
  return tenant === defaultTenant ? `Default (${tenant})` : tenant;
}

/** @param {Scope} parent */
export function chooseTenant(parent) {
  // What is named below a section belongs to the tenant that is left.
  const section = currentPlace().path.slice(0, 1);
  const choice = (/** @type {string} */ tenant, suspended = false) =>
    h(
      "a",
      {
        key: tenant,
        href: href(section, { tenant: tenant === defaultTenant ? "" : tenant }),
        onclick: () => setTimeout(closeDialog),
      },
      tenantName(tenant),
      suspended && badge("bad", "Suspended"),
      tenant === parent.tenant && badge("info", "Current"),
    );

  openDialog(parent, "Switch tenant", (scope) => {
    const paging = new Paging("tenants", { limit: 8, inAddress: false });
    const list = remoteList(scope, paging, "tenants", (/** @type {ListQuery} */ query) =>
      scope.call("GET /v1/tenants", { query }),
    );
    return () =>
      h(
        "div.stack",
        {},
        list.searchBox(),
        loaded(list.resource, ({ rows, total, offset }) => [
          h(
            "nav.choices",
            { "aria-label": "Tenants" },
            choice(defaultTenant),
            rows.map((row) => choice(row.name, row.suspended)),
          ),
          paging.footer(total, offset),
        ]),
        h("footer", {}, button("Cancel", closeDialog)),
      );
  });
}
