// Lays JSON out token by token. Parsing it would round large numbers, and drop repeated keys.

import { h } from "../core/dom.js";

const tokenPattern = /("[^"\\]*(?:\\.[^"\\]*)*"?)(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s"{}[\],]+/g;
const deepestIndent = 32;
// Each colour is an element, so longer text goes without.
const longestColoured = 64 << 10;

/**
 * Whether it is an object or an array.
 * @param {string} text
 */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return /^\s*[{[]/.test(text);
  } catch {
    return false;
  }
}

/**
 * @param {string} text JSON, or the start of it.
 * @returns {View}
 */
export function prettyJSON(text) {
  /** @type {(Tag | string)[]} */
  const parts = [];
  let plain = "";
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  const colour = (/** @type {string} */ kind, /** @type {string} */ token) => {
    if (text.length > longestColoured) {
      plain += token;
      return;
    }
    parts.push(plain, h("span", { class: `json-${kind}` }, token));
    plain = "";
  };

  for (const [token, string, colon] of text.matchAll(tokenPattern)) {
    if (string !== undefined) {
      colour(colon === undefined ? "string" : "key", string);
      if (colon !== undefined) plain += ": ";
    } else if (token === "{" || token === "[") {
      depth++;
      plain += token + newLine();
    } else if (token === "}" || token === "]") {
      depth--;
      plain += newLine() + token;
    } else if (token === ",") {
      plain += token + newLine();
    } else {
      colour("literal", token.replace(/\s/g, ""));
    }
  }
  return [parts, plain];
}
