// Starts the console, and opens the page that the address names.

import { mount, redraw } from "./core/dom.js";
import { Feed } from "./core/feed.js";
import { currentPlace, parameter, remember } from "./core/router.js";
import { Scope } from "./core/scope.js";
import { currentTenant, defaultTenant, session, startSession } from "./core/session.js";
import { applyTheme } from "./core/theme.js";
import { openPage } from "./routes.js";
import { closeDialog, dialogView } from "./ui/dialog.js";
import { loginView } from "./ui/login.js";
import { shell } from "./ui/shell.js";
import { clearToasts, toastsView } from "./ui/toast.js";

/** @type {{scope: Scope, key: number, view: () => View} | undefined} */
let page;
let visits = 0;

/**
 * The tenant's feed outlives its pages, so that the charts keep their history.
 * @type {Feed | undefined}
 */
let feed;

function navigate() {
  closeDialog();
  page?.scope.close();
  page = undefined;
  const tenant = session.identity && currentTenant();
  if (feed?.tenant !== tenant) {
    feed?.close();
    feed = tenant === undefined ? undefined : new Feed(tenant);
  }
  if (feed) {
    // An admin who is sent this address would otherwise see the default tenant.
    if (feed.tenant !== defaultTenant && parameter("tenant") === "") remember({ tenant: feed.tenant });
    const scope = new Scope(feed);
    const { title, view } = openPage(scope, currentPlace().path);
    page = { scope, key: ++visits, view };
    document.title = `${title} · Flotilla`;
  } else {
    clearToasts();
    document.title = "Flotilla";
  }
  redraw();
}

applyTheme();
mount(document.body, () => [page ? shell(page.scope, page.key, page.view()) : loginView(), dialogView(), toastsView()]);
addEventListener("hashchange", () => {
  navigate();
  // After the redraw, so that the keyboard and a screen reader start at the new page.
  queueMicrotask(() => document.querySelector("main")?.focus({ preventScroll: true }));
  scrollTo(0, 0);
});
startSession(navigate);
