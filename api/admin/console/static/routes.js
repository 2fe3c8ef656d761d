// Which page each address shows.

import { parameter } from "./core/router.js";
import { auditPage } from "./pages/audit.js";
import { consumerPage } from "./pages/consumer.js";
import { consumersPage } from "./pages/consumers.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { exchangePage, exchangesPage } from "./pages/exchanges.js";
import { lettersPage } from "./pages/letters.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { queueMessagesPage, queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { streamMessagesPage, streamPage } from "./pages/stream.js";
import { streamsPage } from "./pages/streams.js";
import { tenantPage, tenantsPage } from "./pages/tenants.js";
import { usagePage } from "./pages/usage.js";
import { card, heading, link } from "./ui/parts.js";
import { empty } from "./ui/states.js";

/** @import { Scope } from "./core/scope.js" */

/**
 * A page starts its loading, and returns the function that draws it. It gets what each * stands for.
 * @type {[pattern: string, title: string, page: (scope: Scope, ...names: string[]) => () => View][]}
 */
const routes = [
  ["", "Overview", overviewPage],
  ["nodes", "Nodes", nodesPage],
  ["streams", "Streams", streamsPage],
  ["streams/*", "Streams", streamPage],
  ["streams/*/messages", "Messages", streamMessagesPage],
  ["queues", "Queues", queuesPage],
  ["queues/*", "Queues", queuePage],
  ["queues/*/messages", "Messages", queueMessagesPage],
  ["exchanges", "Exchanges", exchangesPage],
  ["exchanges/*", "Exchanges", exchangePage],
  ["consumers", "Consumers", consumersPage],
  ["consumers/*/*", "Consumers", consumerPage],
  ["dead-letters", "Dead letters", deadLettersPage],
  ["dead-letters/*", "Dead letters", lettersPage],
  ["tenants", "Tenants", tenantsPage],
  ["tenants/*", "Tenants", tenantPage],
  ["usage", "Usage", usagePage],
  ["audit", "Audit log", auditPage],
];

/**
 * @param {Scope} scope
 * @param {string[]} path
 * @returns {{title: string, view: () => View}}
 */
export function openPage(scope, path) {
  // A shared address must not show, and act on, this tenant's stream of the same name.
  const named = parameter("tenant");
  if (named !== "" && named !== scope.tenant) {
    const own = link("Go to your own tenant", [], { tenant: "" });
    return deadEnd("Not allowed", `This address is of the tenant ${named}`, own);
  }
  for (const [pattern, title, page] of routes) {
    const parts = pattern.split("/").filter(Boolean);
    if (parts.length === path.length && parts.every((part, i) => part === "*" || part === path[i])) {
      const names = path.filter((_, i) => parts[i] === "*");
      return { title: [...names.toReversed(), title].join(" · "), view: page(scope, ...names) };
    }
  }
  return deadEnd("Not found", "No page has this address", "Choose one from the menu.");
}

/**
 * @param {string} title
 * @param {string} why
 * @param {View} advice
 */
function deadEnd(title, why, advice) {
  return { title, view: () => [heading({ title }), card({}, empty(why, advice))] };
}
