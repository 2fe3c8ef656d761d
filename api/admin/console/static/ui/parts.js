// The parts that pages are made of.

import { h } from "../core/dom.js";
import { ago, dateTime, none } from "../core/format.js";
import { href } from "../core/router.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */
/** @typedef {"good" | "warning" | "bad" | "info" | "plain"} Tone */

/**
 * The top of a page.
 * @param {{title: string, trail?: View[], badges?: View, about?: View, actions?: View}} parts
 */
export function heading({ title, trail, badges, about, actions }) {
  return h(
    "header.heading",
    {},
    h(
      "div",
      {},
      trail &&
        h(
          "nav.trail",
          { "aria-label": "Breadcrumb" },
          trail.map((step) => [step, icon("right")]),
        ),
      h("div.title", {}, h("h1", {}, title), badges),
      about && h("p.muted", {}, about),
    ),
    h("div.row", {}, actions),
  );
}

/**
 * @param {{title?: string, about?: View, tools?: View}} head
 * @param {...View} content
 */
export function card({ title, about, tools }, ...content) {
  const titled = title !== undefined && h("div", {}, h("h2", {}, title), about && h("p.muted", {}, about));
  return h("section.card", { "aria-label": title }, (titled || tools) && h("header", {}, titled, tools), content);
}

/**
 * A row of headline figures.
 * @param {({label: string, value: View, note?: View, tone?: Tone, props?: Props} | false | undefined)[]} all
 */
export function figures(all) {
  return h(
    "dl.figures",
    {},
    all.map(
      (figure) =>
        figure &&
        h(
          "div",
          { class: figure.tone },
          h("dt", {}, figure.label),
          h("dd.value", figure.props, figure.value),
          figure.note && h("dd.note", {}, figure.note),
        ),
    ),
  );
}

/**
 * Names and values. One without a value is left out.
 * @param {[string, View][]} pairs
 */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value !== undefined && value !== false && value !== "");
  return h(
    "dl.facts",
    {},
    given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * @param {Tone} tone
 * @param {View} text
 */
export function badge(tone, text) {
  return h("span.badge", { class: tone }, text);
}

/**
 * @param {"good" | "warning" | "bad"} tone
 * @param {...View} content
 */
export function notice(tone, ...content) {
  return h("div.notice", { class: tone, role: tone === "bad" ? "alert" : "status" }, icon(tone), h("div", {}, content));
}

/**
 * A button that is disabled stays in the keyboard's reach, so that it keeps the focus.
 * @param {string} text
 * @param {() => void} act
 * @param {{icon?: IconName, look?: string, label?: string, disabled?: boolean}} [options]
 */
export function button(text, act, { icon: name, look, label, disabled = false } = {}) {
  const props = { type: "button", class: look, "aria-label": label, title: text ? undefined : label };
  return h(
    "button.button",
    { ...props, "aria-disabled": disabled, onclick: disabled ? undefined : act },
    name && icon(name),
    text,
  );
}

/**
 * @param {View} text
 * @param {string[]} path
 * @param {Record<string, string>} [query]
 */
export function link(text, path, query) {
  return h("a", { href: href(path, query) }, text);
}

/**
 * Links to the sibling pages of one thing.
 * @param {string} current
 * @param {[title: string, path: string[]][]} all
 */
export function tabs(current, all) {
  return h(
    "nav.tabs",
    { "aria-label": "Views" },
    all.map(([title, path]) => h("a", { href: href(path), "aria-current": title === current && "page" }, title)),
  );
}

/**
 * A choice of one among a few.
 * @template {string} T
 * @param {string} label
 * @param {readonly T[]} options
 * @param {T} chosen
 * @param {(option: T) => void} choose
 */
export function segments(label, options, chosen, choose) {
  return h(
    "div.segments",
    { role: "group", "aria-label": label },
    options.map((option) =>
      h("button", { type: "button", "aria-pressed": option === chosen, onclick: () => choose(option) }, option),
    ),
  );
}

/**
 * @param {string} label
 * @param {View} control
 */
export function field(label, control) {
  return h("label.field", {}, h("span", {}, label), control);
}

/** @param {View} text */
export function code(text) {
  return h("code", {}, text);
}

/** @param {View} text */
export function muted(text) {
  return h("span.muted", {}, text);
}

/**
 * The first few of some subjects or tags.
 * @param {string[] | undefined} all
 * @param {number} [most]
 */
export function chips(all = [], most = Infinity) {
  if (all.length === 0) return muted(none);
  const more = all.length > most && muted(`+${all.length - most}`);
  return h("span.chips", {}, all.slice(0, most).map(code), more);
}

/**
 * @param {string | undefined} time
 * @param {(time: string) => string} [format]
 */
export function moment(time, format = dateTime) {
  return time === undefined ? muted(none) : h("time", { datetime: time, title: time }, format(time));
}

/** @param {string | undefined} time */
export function since(time) {
  return moment(time, ago);
}

/**
 * A thin bar that repeats a number beside it.
 * @param {number} part
 * @param {number} whole
 */
export function bar(part, whole) {
  const width = `${Math.min(100, (100 * part) / Math.max(whole, 1))}%`;
  return h("svg.bar", { "aria-hidden": true }, h("rect", { width, height: "100%", rx: 2 }));
}
