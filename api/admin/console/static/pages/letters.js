// The dead letters that one stream holds, and their redrive.

import { h } from "../core/dom.js";
import { count, label } from "../core/format.js";
import { submitted, textOf } from "../core/forms.js";
import { parameter, remember } from "../core/router.js";
import { may } from "../core/session.js";
import { checkSequence, OpenMessages, preview } from "../messages/message.js";
import { confirmRedrive, confirmRedriveAll } from "../messages/redrive.js";
import { consumerLabel, streamOf } from "../ui/consumer-names.js";
import { badge, button, card, field, heading, link, moment } from "../ui/parts.js";
import { empty, loaded } from "../ui/states.js";
import { table } from "../ui/table.js";

/** @import { Scope } from "../core/scope.js" */
/** @typedef {Schema<"DeadLetter">} Letter */

const pageSize = 25;
// A read may find no letter among the messages that it looks at. A page gives up after this many.
const mostReads = 10;

function selectors() {
  return { origin: streamOf(parameter("origin")), consumer: parameter("consumer"), subject: parameter("subject") };
}

/**
 * @param {Scope} scope
 * @param {string} stream
 */
export function lettersPage(scope, stream) {
  /** Where this page and those before it start. */
  let starts = [1];
  /** @type {Set<number>} */
  const chosen = new Set();
  const open = new OpenMessages();
  const redrives = may("message.redrive");
  const holder = scope.poll(() => scope.call("GET /v1/streams/{stream}", { path: { stream } }), Infinity);

  // It is not polled: each read may be audited, and rows must not shift under a choice.
  const page = scope.poll(async () => {
    for (let from = starts.at(-1), reads = 1; ; reads++) {
      const query = { ...selectors(), from, limit: pageSize };
      const found = await scope.call("GET /v1/streams/{stream}/dead-letters", { path: { stream }, query });
      checkSequence(found.next ?? found.letters.at(-1)?.seq ?? 0);
      if (found.letters.length > 0 || found.next === undefined || reads === mostReads) return found;
      from = found.next;
    }
  }, Infinity);
  const go = (/** @type {number[]} */ to) => {
    starts = to;
    chosen.clear();
    page.refresh();
  };
  const reload = () => go(starts);
  const filter = (/** @type {FormData} */ form) => {
    remember(Object.fromEntries(Object.keys(selectors()).map((name) => [name, textOf(form, name).trim()])));
    go([1]);
  };
  const redrive = (/** @type {number[]} */ seqs) => confirmRedrive(scope, stream, seqs, reload);
  const redriveAll = () => confirmRedriveAll(scope, stream, selectors(), () => go([1]));

  /** @type {(Column<Letter> | false)[]} */
  const columns = [
    redrives && {
      title: "Choose",
      kind: "control",
      cell: ({ seq }) => checkbox(`Choose letter ${seq}`, chosen, [seq]),
    },
    { title: "Sequence", cell: (letter) => open.toggle(letter) },
    { title: "Died", cell: ({ dead }) => moment(dead.time) },
    { title: "From", cell: ({ dead }) => consumerLabel(dead.stream, dead.consumer) },
    { title: "Reason", cell: ({ dead }) => badge("plain", label(dead.reason)) },
    { title: "Deliveries", kind: "number", cell: ({ dead }) => count(dead.deliveries) },
    { title: "Body", kind: "wide", cell: preview },
    redrives && {
      title: "Redrive",
      kind: "control",
      cell: ({ seq }) => button("Redrive", () => redrive([seq]), { look: "small", label: `Redrive letter ${seq}` }),
    },
  ];

  const draw = (/** @type {Schema<"DeadLetters">} */ { letters, next }) => [
    letters.length === 0
      ? nothing(starts.length > 1, next)
      : table(
          "Dead letters",
          columns,
          letters,
          ({ seq }) => ({ key: seq, "data-letter": seq }),
          (letter) => open.detail(letter),
        ),
    (letters.length > 0 || starts.length > 1 || next !== undefined) &&
      h(
        "footer.pager",
        {},
        h(
          "span",
          {},
          redrives &&
            letters.length > 0 &&
            h(
              "label.row",
              {},
              checkbox(
                undefined,
                chosen,
                letters.map(({ seq }) => seq),
              ),
              "Choose all on this page",
            ),
        ),
        button("", () => go(starts.slice(0, -1)), {
          icon: "left",
          look: "small",
          label: "Previous page",
          disabled: starts.length === 1,
        }),
        button("", () => go([...starts, next ?? 1]), {
          icon: "right",
          look: "small",
          label: "Next page",
          disabled: next === undefined,
        }),
      ),
  ];

  return () => [
    heading({
      title: holder.value?.queue ?? stream,
      trail: [link("Dead letters", ["dead-letters"])],
      about: "Oldest first. A redrive moves a letter back to where it came from.",
      actions: redrives && [
        button(`Redrive chosen${chosen.size > 0 ? ` (${chosen.size})` : ""}`, () => redrive([...chosen]), {
          disabled: chosen.size === 0,
        }),
        button("Redrive all", redriveAll, { icon: "redrive", look: "primary", disabled: !page.value?.letters.length }),
      ],
    }),
    card({ tools: filterForm(filter) }, loaded(page, draw)),
  ];
}

/**
 * @param {boolean} later It is not the first page.
 * @param {number | undefined} next
 */
function nothing(later, next) {
  if (next !== undefined) return empty(`None found below sequence ${count(next)}`, "The next page looks further.");
  return empty(later ? "No more dead letters" : "No dead letters", "None here matches, or all have been redriven.");
}

/**
 * @param {string | undefined} name
 * @param {Set<number>} chosen
 * @param {number[]} seqs Those that it chooses.
 */
function checkbox(name, chosen, seqs) {
  const checked = seqs.length > 0 && seqs.every((seq) => chosen.has(seq));
  const onchange = () => {
    for (const seq of seqs) {
      if (checked) chosen.delete(seq);
      else chosen.add(seq);
    }
  };
  return h("input", { type: "checkbox", "aria-label": name, checked, onchange });
}

/** @param {(form: FormData) => void} filter */
function filterForm(filter) {
  const { consumer, subject } = selectors();
  return h(
    "form.filters",
    { onsubmit: submitted(filter) },
    field("From stream or queue", h("input", { name: "origin", value: parameter("origin"), placeholder: "Any" })),
    field("Consumer", h("input", { name: "consumer", value: consumer, placeholder: "Any" })),
    field("Original subject", h("input", { name: "subject", value: subject, placeholder: "Any, or a pattern" })),
    h("button.button", { type: "submit" }, "Show"),
  );
}
