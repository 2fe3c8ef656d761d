// Shows a body as JSON, text or hex.

import { asText, download, fromBase64 } from "../core/bytes.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { button, muted, segments } from "../ui/parts.js";
import { isJSON, prettyJSON } from "./json.js";

/** @typedef {"JSON" | "Text" | "Hex"} Form */

// A long body is laid out a part at a time, since megabytes of it would stall the page.
const firstPart = 16 << 10;
const hexWidth = 16;

/** @param {Schema<"Message">} message */
export function bodyViewer({ seq, body }) {
  const content = fromBase64(body);
  const text = asText(content);
  /** @type {Form[]} */
  const forms = text === undefined ? ["Hex", "Text"] : isJSON(text) ? ["JSON", "Text", "Hex"] : ["Text", "Hex"];
  let form = forms[0] ?? "Hex";
  let shown = firstPart;

  // A redraw skips a view that it has seen, so this is made again only after a change.
  const layOut = () =>
    h("pre.body", { tabindex: 0, "aria-label": "Body", "data-body": seq }, render(form, content.subarray(0, shown)));
  let laidOut = layOut();
  const choose = (/** @type {Form} */ chosen) => {
    form = chosen;
    laidOut = layOut();
  };
  const showMore = () => {
    shown *= 4;
    laidOut = layOut();
  };

  return () =>
    h(
      "div.stack",
      {},
      h(
        "div.row.apart",
        {},
        segments("Show the body as", forms, form, choose),
        button("Download", () => download(`message-${seq}.bin`, content), { icon: "download", look: "small" }),
      ),
      content.length === 0 ? muted("The body is empty.") : laidOut,
      shown < content.length &&
        h(
          "div.row",
          {},
          button("Show more", showMore, { look: "small" }),
          muted(`${bytes(shown)} of ${bytes(content.length)}`),
        ),
    );
}

/**
 * @param {Form} form
 * @param {Uint8Array} content
 * @returns {View}
 */
function render(form, content) {
  if (form === "Hex") return hexDump(content);
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(content);
  return form === "JSON" ? prettyJSON(text) : text;
}

/** @param {Uint8Array} content */
function hexDump(content) {
  const lines = [];
  for (let at = 0; at < content.length; at += hexWidth) {
    const row = [...content.subarray(at, at + hexWidth)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const ascii = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".")).join("");
    lines.push(`${at.toString(16).padStart(6, "0")}  ${hex.padEnd(3 * hexWidth)} ${ascii}`);
  }
  return h("span.hex", {}, lines.join("\n"));
}
