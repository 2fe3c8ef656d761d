// Publishes one message to a stream, a queue or an exchange.

import { byteString, fromBase64 } from "../core/bytes.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { textOf } from "../core/forms.js";
import { confirmAction } from "../ui/dialog.js";
import { field, segments } from "../ui/parts.js";

/** @import { Scope } from "../core/scope.js" */

const encodings = /** @type {const} */ (["Text", "Base64", "File"]);
const verbatim = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };

/**
 * @param {Scope} scope
 * @param {string} stream
 * @param {string[]} subjects
 * @param {() => void} [published]
 */
export function publishToStream(scope, stream, subjects, published) {
  const start = subjects[0]?.replace(/(?<=^|\.)[*>](\..*)?$/, "");
  const fields = [
    field(
      "Subject",
      h("input.mono", { ...verbatim, name: "subject", required: true, value: start, placeholder: subjects[0] }),
    ),
    field("Headers", h("textarea.mono", { ...verbatim, name: "headers", rows: 2, placeholder: "Name: value" })),
  ];
  compose(scope, stream, fields, async (form, body) => {
    const headers = parseHeaders(textOf(form, "headers"));
    const reply = await scope.call("POST /v1/publish/{subject}", {
      path: { subject: textOf(form, "subject").trim() },
      headers,
      body,
    });
    published?.();
    return `${reply.duplicate ? "Not stored again: it repeats" : "Stored as"} message ${reply.seq} of ${reply.stream}.`;
  });
}

/**
 * @param {Scope} scope
 * @param {string} queue
 * @param {boolean} partitioned
 * @param {() => void} [published]
 */
export function publishToQueue(scope, queue, partitioned, published) {
  const fields =
    partitioned && field("Partition key", h("input.mono", { ...verbatim, name: "key", placeholder: "Optional" }));
  compose(scope, queue, fields, async (form, body) => {
    const reply = await scope.call("POST /v1/queues/{queue}/send", {
      path: { queue },
      query: { partition_key: textOf(form, "key") },
      body,
    });
    published?.();
    return describeSent(reply);
  });
}

/**
 * @param {Scope} scope
 * @param {string} exchange
 */
export function publishToExchange(scope, exchange) {
  compose(scope, exchange, field("Routing key", h("input.mono", { ...verbatim, name: "key" })), async (form, body) =>
    describeSent(
      await scope.call("POST /v1/exchanges/{exchange}/send", {
        path: { exchange },
        query: { key: textOf(form, "key") },
        body,
      }),
    ),
  );
}

/** @param {Schema<"Sent">} sent */
function describeSent({ routed, expired }) {
  if (routed === 0) throw new Error("No binding matches the key, so the message went to no queue.");
  if (expired) throw new Error("The message expired as it was stored, by the queue's TTL.");
  return `Sent to ${plural(routed, "queue")}.`;
}

/**
 * @param {Scope} scope
 * @param {string} target
 * @param {View} fields
 * @param {(form: FormData, body: Blob) => Promise<string>} send
 */
function compose(scope, target, fields, send) {
  /** @type {(typeof encodings)[number]} */
  let encoding = "Text";
  confirmAction(scope, `Publish to ${target}`, () => ({
    verb: "Publish",
    view: () => [
      fields,
      encoding === "File"
        ? field("Body", h("input", { type: "file", name: "body", required: true }))
        : field("Body", h("textarea.mono", { ...verbatim, name: "body", rows: 7 })),
      h(
        "div",
        {},
        segments("Form of the body", encodings, encoding, (chosen) => (encoding = chosen)),
      ),
    ],
    run: (form) => send(form, bodyOf(form.get("body") ?? "", encoding === "Base64")),
  }));
}

/**
 * @param {File | string} entry
 * @param {boolean} base64
 */
function bodyOf(entry, base64) {
  try {
    return new Blob([base64 && typeof entry === "string" ? fromBase64(entry) : entry]);
  } catch {
    throw new Error("The body is not valid base64.");
  }
}

/**
 * Turns lines of "Name: value" into the request headers that store them.
 * @param {string} text
 * @returns {[string, string][]}
 */
function parseHeaders(text) {
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  return lines.map((line) => {
    const [, name, value = ""] = /^([\w!#$%&'*+.^`|~-]+):(.*)$/.exec(line.trim()) ?? [];
    if (name === undefined) throw new Error(`A header needs the form "Name: value", which "${line}" does not have.`);
    return [/^nats-/i.test(name) ? name : `Flotilla-Header-${name}`, byteString(value.trim())];
  });
}
