// Sends dead letters back.

import { h, redraw } from "../core/dom.js";
import { count, plural } from "../core/format.js";
import { confirmAction } from "../ui/dialog.js";
import { code, facts } from "../ui/parts.js";

/** @import { Scope } from "../core/scope.js" */

const effect = "Each leaves this stream, and returns to the one that it came from.";

/**
 * @param {Scope} scope
 * @param {string} stream
 * @param {number[]} seqs
 * @param {() => void} ended Called after a failure too, since some may have moved.
 */
export function confirmRedrive(scope, stream, seqs, ended) {
  confirmAction(scope, `Redrive ${plural(seqs.length, "dead letter")}?`, () => ({
    verb: "Redrive",
    view: () => h("p", {}, effect),
    run: async () =>
      outcome(
        await scope.call("POST /v1/streams/{stream}/redrive", { path: { stream }, json: { seqs } }).finally(ended),
      ),
  }));
}

/**
 * @param {Scope} scope
 * @param {string} stream
 * @param {{origin: string, consumer: string, subject: string}} selectors
 * @param {() => void} ended
 */
export function confirmRedriveAll(scope, stream, selectors, ended) {
  const { origin, consumer, subject } = selectors;
  const narrowed = origin !== "" || consumer !== "" || subject !== "";
  /** @type {{done: number, total: number, text: string} | undefined} */
  let progress;

  const run = async () => {
    /** @type {Schema<"Redrive">} */
    let json = { all: true, ...selectors };
    let first;
    for (let redriven = 0; ;) {
      const page = await scope.call("POST /v1/streams/{stream}/redrive", { path: { stream }, json });
      redriven += page.redriven;
      const { next, up_to } = page;
      if (next === undefined || up_to === undefined) return outcome({ ...page, redriven });
      if (page.problem !== undefined) throw new Error(`Stopped after ${plural(redriven, "letter")}: ${page.problem}`);
      // With up_to, a letter that dies again meanwhile is not taken again.
      json = { ...json, from: next, up_to };
      first ??= next - page.redriven;
      progress = { done: next - first, total: up_to + 1 - first, text: `${count(redriven)} redriven` };
      redraw();
    }
  };

  confirmAction(scope, `Redrive all ${narrowed ? "matching " : ""}dead letters of ${stream}?`, () => ({
    verb: "Redrive",
    view: () => [
      h("p", {}, `This takes those of every page. ${effect}`),
      narrowed &&
        facts([
          ["From stream", origin],
          ["Consumer", consumer],
          ["Original subject", subject && code(subject)],
        ]),
    ],
    progress: () => progress,
    run: () => run().finally(ended),
  }));
}

/** @param {Schema<"Redriven">} reply */
function outcome({ redriven, waiting, problem }) {
  const why = problem === undefined ? "" : ` (${problem})`;
  return `${plural(redriven, "letter")} redriven.${waiting > 0 ? ` Still on their way: ${count(waiting)}${why}.` : ""}`;
}
