// Says how an action ended.

import { h, redraw } from "../core/dom.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";

const lifetime = 8000;

/** @type {Set<{key: number, tone: "good" | "bad", text: string}>} */
const toasts = new Set();
let serial = 0;

/**
 * Bad news stays until it is dismissed.
 * @param {"good" | "bad"} tone
 * @param {string} text
 */
export function toast(tone, text) {
  const entry = { key: serial++, tone, text };
  toasts.add(entry);
  redraw();
  if (tone === "bad") return;
  setTimeout(() => {
    toasts.delete(entry);
    redraw();
  }, lifetime);
}

export function clearToasts() {
  toasts.clear();
}

export function toastsView() {
  return h(
    "div.toasts",
    { role: "status", "data-toasts": true },
    [...toasts].map((entry) =>
      h(
        "div.toast",
        { key: entry.key, class: entry.tone },
        icon(entry.tone),
        h("span", {}, entry.text),
        button("", () => toasts.delete(entry), { icon: "cross", look: "quiet small", label: "Dismiss" }),
      ),
    ),
  );
}
