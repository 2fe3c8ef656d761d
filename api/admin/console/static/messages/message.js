// One message in a table: the start of its body, and all of it once it is opened.

import { asText, decodedSize, fromBase64 } from "../core/bytes.js";
import { h } from "../core/dom.js";
import { icon } from "../ui/icons.js";
import { facts, muted } from "../ui/parts.js";
import { bodyViewer } from "./body.js";

// In base64, so a multiple of four.
const previewLength = 240;

/**
 * Refuses a sequence that JSON.parse may have rounded, to that of another message.
 * @param {number} seq
 */
export function checkSequence(seq) {
  if (seq >= Number.MAX_SAFE_INTEGER) {
    throw new Error("This stream's sequences are too large for a browser to tell apart. Use the command line.");
  }
}

/** @param {Schema<"Message">} message */
export function preview({ body }) {
  if (decodedSize(body) === 0) return muted("Empty");
  const text = asText(fromBase64(body.slice(0, previewLength)), body.length > previewLength);
  return text === undefined ? muted("Binary") : h("span.preview.mono", {}, text);
}

/** The messages of a table that are open. */
export class OpenMessages {
  /** @type {Map<number, () => View>} */
  #viewers = new Map();

  /** @param {Schema<"Message">} message */
  toggle(message) {
    const { seq } = message;
    const onclick = () => {
      if (!this.#viewers.delete(seq)) this.#viewers.set(seq, bodyViewer(message));
    };
    const props = { type: "button", "aria-label": `Message ${seq}`, "aria-expanded": this.#viewers.has(seq), onclick };
    return h("button.opener", props, icon("right"), seq);
  }

  /** @param {Schema<"Message">} message */
  detail({ seq, subject, time, not_before, headers }) {
    const viewer = this.#viewers.get(seq);
    if (!viewer) return undefined;
    const pairs = Object.entries(headers).flatMap(([name, values]) =>
      values.map((value) => /** @type {[string, View]} */ ([name, value || muted("Empty")])),
    );
    return h(
      "div.message",
      {},
      viewer(),
      h(
        "div",
        {},
        h("h3", {}, "Message"),
        facts([
          ["Subject", subject],
          ["Stored", time],
          ["Due", not_before],
        ]),
        pairs.length > 0 && h("div", { "data-headers": true }, h("h3", {}, "Headers"), facts(pairs)),
      ),
    );
  }
}
