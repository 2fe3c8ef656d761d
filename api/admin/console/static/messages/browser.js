// Pages through the messages of a stream or a queue. It only peeks, so no consumer notices.

import { decodedSize } from "../core/bytes.js";
import { h } from "../core/dom.js";
import { bytes, count, none, plural } from "../core/format.js";
import { submitted, textOf } from "../core/forms.js";
import { parameter, remember } from "../core/router.js";
import { button, card, field, moment } from "../ui/parts.js";
import { empty, loaded } from "../ui/states.js";
import { table } from "../ui/table.js";
import { checkSequence, OpenMessages, preview } from "./message.js";
import { pageBelow, pageSize } from "./paging.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * The address has the place: `from` a sequence, `below` one, or neither for the newest.
 * @param {Scope} scope
 * @param {() => Promise<string>} findStream
 * @param {boolean} [ofQueue] Its subjects are the engine's own, so ids are shown instead.
 */
export function messageBrowser(scope, findStream, ofQueue = false) {
  const open = new OpenMessages();
  // It is not polled: each read may be audited, and the text must hold still.
  const page = scope.poll(async () => load(scope, await findStream()), Infinity);
  const go = (/** @type {Record<string, string>} */ place) => {
    remember({ from: "", below: "", ...place });
    page.refresh();
  };
  const filter = (/** @type {FormData} */ form) =>
    go({ subject: textOf(form, "subject").trim(), from: textOf(form, "from") });

  /** @type {Column<Schema<"Message">>[]} */
  const columns = [
    { title: "Sequence", cell: (message) => open.toggle(message) },
    { title: "Time", cell: ({ time }) => moment(time) },
    ofQueue
      ? { title: "Id", cell: ({ headers }) => h("span.mono.clip", {}, headers["Nats-Msg-Id"]?.[0] ?? none) }
      : { title: "Subject", cell: ({ subject }) => h("span.mono.clip", {}, subject) },
    { title: "Body", kind: "wide", cell: preview },
    { title: "Size", kind: "number", cell: ({ body }) => bytes(decodedSize(body)) },
  ];

  const tools = () => {
    const { messages = [], older = false, newer = false } = page.value ?? {};
    const first = messages[0]?.seq ?? 0;
    const last = messages.at(-1)?.seq ?? 0;
    return [
      h(
        "form.filters",
        { onsubmit: submitted(filter) },
        !ofQueue &&
          field(
            "Subject",
            h("input", { name: "subject", value: parameter("subject"), placeholder: "Any, or a pattern" }),
          ),
        field(
          "From sequence",
          h("input", { name: "from", inputmode: "numeric", pattern: "[0-9]{1,15}", placeholder: "Newest" }),
        ),
        h("button.button", { type: "submit" }, "Show"),
      ),
      h(
        "div.row.level",
        { role: "group", "aria-label": "Pages" },
        button("Newest", () => go({})),
        button("", () => go({ from: String(last + 1) }), { icon: "left", label: "Newer", disabled: !newer }),
        button("", () => go({ below: String(first) }), { icon: "right", label: "Older", disabled: !older }),
        button("Oldest", () => go({ from: "1" })),
      ),
    ];
  };

  const draw = (/** @type {Awaited<ReturnType<typeof load>>} */ { messages, stored }) => {
    if (stored === 0) return empty("No messages", "Nothing is stored here now.");
    if (messages.length === 0) return empty("No messages match", "Try another subject or sequence.");
    const propsOf = (/** @type {Schema<"Message">} */ { seq }) => ({ key: seq, "data-message": seq });
    return [
      table("Messages", columns, messages.toReversed(), propsOf, (message) => open.detail(message)),
      h(
        "footer.pager",
        {},
        h("span", {}, `${count(messages.length)} of ${plural(stored, "message")}. Reading here consumes nothing.`),
      ),
    ];
  };

  return { showNewest: () => go({}), view: () => card({ tools: tools() }, loaded(page, draw)) };
}

/**
 * @param {Scope} scope
 * @param {string} stream
 */
async function load(scope, stream) {
  const [subject, from, below] = [parameter("subject"), Number(parameter("from")), Number(parameter("below"))];
  const path = { stream };
  /** @type {import("./paging.js").Read} */
  const read = async (start, limit) =>
    (await scope.call("GET /v1/streams/{stream}/messages", { path, query: { from: start, limit, subject } })).messages;

  const state = await scope.call("GET /v1/streams/{stream}", { path });
  if (state.leader === "") throw new Error("The stream has no leader.");
  checkSequence(state.last_seq);
  const [oldest] = await read(1, 1);
  if (!oldest) return { messages: [], stored: state.messages, older: false, newer: false };
  const end = Math.max(state.last_seq, oldest.seq) + 1;
  const messages = await (from > 0
    ? read(from, pageSize)
    : pageBelow(read, oldest.seq, below > 0 ? Math.min(below, end) : end));
  const last = messages.at(-1);
  return {
    messages,
    stored: Math.max(state.messages, messages.length),
    older: (messages[0]?.seq ?? 0) > oldest.seq,
    newer: last !== undefined && (await read(last.seq + 1, 1)).length > 0,
  };
}
