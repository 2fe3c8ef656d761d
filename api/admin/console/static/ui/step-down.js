// Hands the leadership of a Raft group over.

import { h } from "../core/dom.js";
import { textOf } from "../core/forms.js";
import { confirmAction } from "./dialog.js";
import { field } from "./parts.js";

/** @import { Scope } from "../core/scope.js" */

/**
 * @param {Scope} scope
 * @param {object} group
 * @param {string} group.name
 * @param {string} group.leader
 * @param {string[]} group.candidates
 * @param {(json: Schema<"StepDown">) => Promise<Schema<"Leader">>} group.stepDown
 */
export function confirmStepDown(scope, { name, leader, candidates, stepDown }) {
  confirmAction(scope, `Step down the leader of ${name}?`, () => ({
    verb: "Step down",
    view: () => [
      h(
        "p",
        {},
        h("strong", {}, leader),
        " hands the leadership to another member. Writes wait for a moment, and none is lost.",
      ),
      field(
        "New leader",
        h(
          "select",
          { name: "to" },
          h("option", { value: "" }, "Any that can lead"),
          candidates.map((node) => h("option", { value: node }, node)),
        ),
      ),
    ],
    run: async (form) => `${(await stepDown({ to: textOf(form, "to") || undefined })).leader} now leads ${name}.`,
  }));
}
