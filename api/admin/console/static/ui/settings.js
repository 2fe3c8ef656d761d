// Shows a config as the API gives it, so that a new setting needs no change here.

import { bytes, count, label } from "../core/format.js";
import { card, chips, code, facts } from "./parts.js";

const shownElsewhere = new Set(["name", "description"]);
const sizes = new Set(["max_bytes", "max_message_size"]);

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {View} Nothing for what is off or unlimited.
 */
function setting(name, value) {
  if (!value || value === "0s" || shownElsewhere.has(name)) return undefined;
  if (value === true) return "Yes";
  if (typeof value === "number") return value < 0 ? "No limit" : (sizes.has(name) ? bytes : count)(value);
  // Go writes a day as 24h0m0s.
  if (typeof value === "string")
    return /^\d+[hm][\dms]*0s$/.test(value) ? value.replace(/(?<=[hm])(0m)?0s$/, "") : value;
  if (!Array.isArray(value)) return code(JSON.stringify(value));
  return value.length > 0 && chips(value.map((item) => (typeof item === "string" ? item : JSON.stringify(item))));
}

/** @param {Record<string, unknown>} config */
export function settingsCard(config) {
  return card(
    { title: "Settings" },
    facts(Object.entries(config).map(([name, value]) => [label(name), setting(name, value)])),
  );
}
