// The login form, which is shown while there is no identity.

import { h, redraw } from "../core/dom.js";
import { capital } from "../core/format.js";
import { submitted, textOf } from "../core/forms.js";
import { logIn, session } from "../core/session.js";
import { field, notice, segments } from "./parts.js";

const methods = /** @type {const} */ (["Token", "User and password"]);

/** @type {(typeof methods)[number]} */
let method = "Token";
let waiting = false;

/** @param {FormData} form */
async function submit(form) {
  if (waiting) return;
  waiting = true;
  await logIn(
    method === "Token"
      ? { token: textOf(form, "token").trim() }
      : { user: textOf(form, "user"), password: textOf(form, "password") },
  );
  waiting = false;
  redraw();
}

/** @param {Event} event */
function focus({ target }) {
  if (target instanceof HTMLElement) target.focus();
}

export function loginView() {
  if (session.starting) return h("main.login", { "aria-busy": true }, h("p.muted", { role: "status" }, "Connecting…"));
  const secret = { type: "password", required: true };
  return h(
    "main.login",
    {},
    h(
      "form.card.stack",
      { onsubmit: submitted((form) => void submit(form)) },
      h("img", { src: "console/icon.svg", alt: "", width: 44, height: 44 }),
      h("div", {}, h("h1", {}, "Log in to Flotilla"), h("p.muted", {}, location.host)),
      segments("Kind of credential", methods, method, (chosen) => (method = chosen)),
      method === "Token"
        ? field("Token", h("input", { ...secret, name: "token", autocomplete: "off", mounted: focus }))
        : [
            field("User", h("input", { name: "user", required: true, autocomplete: "username", mounted: focus })),
            field("Password", h("input", { ...secret, name: "password", autocomplete: "current-password" })),
          ],
      session.problem !== "" && notice("bad", capital(session.problem)),
      h("button.button.primary", { type: "submit", "aria-disabled": waiting }, "Log in"),
      h("p.muted.fine", {}, "The credential is kept in this tab, until you close it."),
    ),
  );
}
