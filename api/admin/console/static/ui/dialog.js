// The one modal dialog, and the confirming of an action in it.

import { asError } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { capital } from "../core/format.js";
import { submitted } from "../core/forms.js";
import { button, notice } from "./parts.js";
import { toast } from "./toast.js";

/** @import { Scope } from "../core/scope.js" */

/** @type {{key: number, title: string, view: () => View, scope: Scope} | undefined} */
let current;
let serial = 0;

/**
 * @param {Scope} parent
 * @param {string} title
 * @param {(scope: Scope) => () => View} content As a page. Its scope ends with the dialog.
 */
export function openDialog(parent, title, content) {
  closeDialog();
  const scope = parent.child();
  current = { key: ++serial, title, scope, view: content(scope) };
  redraw();
}

export function closeDialog() {
  // Closing, unlike removing, gives the focus back to what opened it.
  document.querySelector("dialog")?.close();
  current?.scope.close();
  current = undefined;
  redraw();
}

export function dialogView() {
  if (!current) return undefined;
  const mounted = (/** @type {Event} */ { target }) => {
    if (target instanceof HTMLDialogElement) target.showModal();
  };
  const { key, title, view } = current;
  const onclose = () => {
    if (current?.key === key) closeDialog();
  };
  return h(
    "dialog",
    { key, "aria-labelledby": "dialog-title", mounted, onclose },
    h("h2", { id: "dialog-title" }, title),
    view(),
  );
}

/**
 * @typedef {object} Action
 * @property {string} verb The button that confirms it.
 * @property {() => View} view What it will do, and its fields.
 * @property {(form: FormData) => Promise<string | (() => void)>} run Returns what has happened, or opens a dialog that follows it.
 * @property {() => boolean} [ready] Whether it can be confirmed now.
 * @property {() => {done: number, total: number, text: string} | undefined} [progress]
 */

/**
 * Asks, acts and shows the progress. If the dialog is closed meanwhile, the work goes on and reports its end.
 * @param {Scope} parent
 * @param {string} title
 * @param {(scope: Scope) => Action} prepare
 */
export function confirmAction(parent, title, prepare) {
  openDialog(parent, title, (scope) => {
    const action = prepare(scope);
    let running = false;
    let problem = "";
    const blocked = () => running || action.ready?.() === false;

    const run = async (/** @type {FormData} */ form) => {
      if (blocked()) return;
      running = true;
      problem = "";
      try {
        const outcome = await action.run(form);
        const shown = current?.scope === scope;
        if (shown) closeDialog();
        if (typeof outcome === "string") toast("good", outcome);
        else if (shown) outcome();
      } catch (error) {
        problem = capital(asError(error).message);
        if (current?.scope !== scope) toast("bad", problem);
      }
      running = false;
      parent.refresh();
      redraw();
    };

    return () =>
      h(
        "form.stack",
        { onsubmit: submitted((form) => void run(form)) },
        action.view(),
        running && progressView(action.progress?.()),
        problem !== "" && notice("bad", problem),
        h(
          "footer",
          {},
          button(running ? "Hide" : "Cancel", closeDialog),
          h("button.button.primary", { type: "submit", "aria-disabled": blocked() }, action.verb),
        ),
      );
  });
}

/** @param {{done: number, total: number, text: string}} [progress] Without it, only that work goes on. */
export function progressView(progress) {
  const text = progress?.text ?? "Working…";
  const props = { "aria-label": "Progress", value: progress?.done, max: progress && Math.max(progress.total, 1) };
  return h("div.progress", {}, h("progress", props), h("span.muted", { role: "status" }, text));
}
