// The frame around every page: the menu, the tenant, the user and the state of the feed.

import { h } from "../core/dom.js";
import { clock } from "../core/format.js";
import { currentPlace, href } from "../core/router.js";
import { logOut, may, session } from "../core/session.js";
import { isDark, toggleTheme } from "../core/theme.js";
import { icon } from "./icons.js";
import { button, notice } from "./parts.js";
import { chooseTenant, tenantName } from "./tenant-switcher.js";

/** @import { Feed } from "../core/feed.js" */
/** @import { Scope } from "../core/scope.js" */
/** @import { IconName } from "./icons.js" */

/**
 * @param {Scope} scope
 * @param {number} key Differs between visits, so that none inherits another's fields.
 * @param {View} page
 */
export function shell(scope, key, page) {
  // The fragment is the page's address, so the link cannot be left to change it.
  const skip = (/** @type {Event} */ event) => {
    event.preventDefault();
    document.querySelector("main")?.focus();
  };
  return h(
    "div.shell",
    {},
    h("a.skip", { href: "#content", onclick: skip }, "Skip to content"),
    h(
      "aside.sidebar",
      {},
      h(
        "a.brand",
        { href: href([]) },
        h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }),
        "Flotilla",
      ),
      tenantBox(scope),
      menu(scope.tenant),
      h("div.foot", {}, feedState(scope.feed), account()),
    ),
    h("main", { id: "content", tabindex: -1 }, h("div.page", { key }, lostNotice(scope.feed), page)),
  );
}

/** @param {Scope} scope */
function tenantBox(scope) {
  const text = h("span", {}, h("small", {}, "Tenant"), h("strong", {}, tenantName(scope.tenant)));
  if (!may("tenant.select")) return h("div.tenant", {}, text);
  return h(
    "button.tenant",
    { type: "button", "aria-haspopup": "dialog", onclick: () => chooseTenant(scope) },
    text,
    icon("choose"),
  );
}

/** @param {string} tenant */
function menu(tenant) {
  const [section] = currentPlace().path;
  /** @type {(title: string, name: IconName, ...path: string[]) => View} */
  const item = (title, name, ...path) =>
    h("a", { href: href(path), "aria-current": path[0] === section && "page" }, icon(name), title);
  return h(
    "nav.menu",
    { "aria-label": "Main" },
    item("Overview", "overview"),
    item("Nodes", "node", "nodes"),
    h("small", {}, "Messaging"),
    item("Streams", "stream", "streams"),
    item("Queues", "queue", "queues"),
    item("Exchanges", "exchange", "exchanges"),
    item("Consumers", "consumer", "consumers"),
    item("Dead letters", "letter", "dead-letters"),
    h("small", {}, "Administration"),
    may("cluster.monitor") ? item("Tenants", "tenant", "tenants") : item("Tenant", "tenant", "tenants", tenant),
    item("Usage", "usage", "usage"),
    may("audit.read") && item("Audit log", "audit", "audit"),
  );
}

/** @param {Feed} feed */
function feedState({ state }) {
  const words = { connecting: "Connecting…", live: "Live", lost: "Reconnecting…" };
  return h("div.feed", { role: "status", "data-feed": state }, words[state]);
}

/** @param {Feed} feed */
function lostNotice({ state, history }) {
  if (state !== "lost") return undefined;
  const last = history.samples.at(-1);
  const others = (last?.value.cluster.nodes ?? []).flatMap(({ name, online, addresses: { admin } }) =>
    !online || admin === undefined || admin === location.host
      ? []
      : [[" ", h("a", { href: `//${admin}/${location.hash}` }, name)]],
  );
  return notice(
    "warning",
    h("strong", {}, "The live feed is lost, and is being opened again. "),
    last && `The charts end at ${clock(last.time)}.`,
    others.length > 0 && [" Every node has a console:", others],
  );
}

function account() {
  const { identity } = session;
  if (!identity) return undefined;
  const guest = identity.credential === undefined;
  // A guest with every right is on an open cluster, which has nobody else to be.
  const open = guest && may("tenant.select");
  const rights = open ? "Open cluster" : `${identity.role}${identity.cluster ? ", whole cluster" : ""}`;
  const dark = isDark();
  return h(
    "div.account",
    {},
    h("span", {}, h("strong", {}, identity.credential ?? "Guest"), h("small", {}, rights)),
    button("", toggleTheme, {
      icon: dark ? "sun" : "moon",
      look: "quiet",
      label: `Use the ${dark ? "light" : "dark"} theme`,
    }),
    !open && button("", logOut, { icon: "leave", look: "quiet", label: guest ? "Log in" : "Log out" }),
  );
}
