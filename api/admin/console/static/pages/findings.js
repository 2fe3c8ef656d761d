// What is wrong with the cluster. Until it is opened it takes one line, so that the map stays in sight.

import { h } from "../core/dom.js";
import { capital, clock, plural } from "../core/format.js";
import { icon } from "../ui/icons.js";
import { badge, code, notice } from "../ui/parts.js";

/** @param {Resource<Schema<"Findings"> & {time: number}>} resource */
export function findingsView({ value, error }) {
  if (error) return notice("warning", h("strong", {}, "The cluster could not be examined. "), capital(error.message));
  const findings = value?.findings.toSorted((a, b) => Number(b.critical) - Number(a.critical)) ?? [];
  const [worst] = findings;
  if (!value || !worst) return undefined;
  const tone = worst.critical ? "bad" : "warning";
  return h(
    "details.card.findings",
    { class: tone },
    h(
      "summary",
      {},
      icon(tone),
      h("strong", {}, plural(findings.length, "finding")),
      h("span", {}, capital(worst.problem)),
      h("small.muted", {}, `at ${clock(value.time)}`),
      icon("right"),
    ),
    h("ul.long", {}, findings.map(findingView)),
  );
}

/** @param {Schema<"Finding">} finding */
function findingView({ kind, critical, problem, remedy }) {
  // A remedy may end in one plain command.
  const [, advice = remedy, command] = /^(|[^:]*: )(flotilla [^:;,]*)$/.exec(remedy) ?? [];
  return h(
    "li",
    { "data-finding": kind },
    critical ? badge("bad", "Critical") : badge("warning", "Warning"),
    h("div", {}, h("p", {}, capital(problem)), h("p.muted", {}, capital(advice), command && code(command))),
  );
}
