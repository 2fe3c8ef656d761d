// A line chart of the last minutes. Its legend gives the newest values, or those under the pointer.

import { h } from "../core/dom.js";
import { clock, none } from "../core/format.js";
import { historySpan, longestStep } from "../core/history.js";

/** @import { History } from "../core/history.js" */

// The plot's own units, which are stretched to fit.
const size = 1000;
const shortestSpan = 60_000;

/**
 * The least of 1, 2, 4, 6, 8 and 10 times a power of ten that holds the value, so that its half is round too.
 * @param {number} value
 */
export function axisTop(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * @template T
 * @typedef {object} ChartOptions
 * @property {string} title
 * @property {string} unit
 * @property {(value: number) => string} format
 * @property {(value: number) => string} formatAxis
 * @property {{name: string, of: (sample: T) => number | null}[]} series A null is no reading.
 */

/**
 * @template T
 * @param {History<T>} history
 * @param {ChartOptions<T>} options
 * @returns {(note?: View) => View}
 */
export function lineChart(history, { title, unit, format, formatAxis, series }) {
  /** @type {number | undefined} From 0 at the plot's left to 1 at its right. */
  let pointer;
  const onpointermove = (/** @type {Event} */ event) => {
    if (!(event instanceof PointerEvent && event.currentTarget instanceof Element)) return;
    const { left, width } = event.currentTarget.getBoundingClientRect();
    pointer = (event.clientX - left) / width;
  };
  const onpointerleave = () => (pointer = undefined);

  return (note) => {
    const { samples } = history;
    const end = samples.at(-1)?.time ?? Date.now();
    const span = Math.min(Math.max(end - (samples[0]?.time ?? end), shortestSpan), historySpan);
    const top = axisTop(Math.max(2, ...series.flatMap(({ of }) => samples.map(({ value }) => of(value) ?? 0))));
    const x = (/** @type {number} */ time) => Math.round(size * (1 - (end - time) / span));
    const y = (/** @type {number} */ value) => Math.round(size * (1 - value / top));
    const pointed = pointer === undefined ? undefined : nearest(samples, end - span * (1 - pointer));
    const shown = pointed?.value ?? history.latest;
    const ended = shown === undefined && samples.length > 0;
    const caption = pointed ? `at ${clock(pointed.time)}` : ended ? `no reading since ${clock(end)}` : unit;

    const legend = series.map(({ name, of }, i) => {
      const value = shown === undefined ? null : of(shown);
      const reading = h(
        "dd",
        { "data-series": name, "data-value": value ?? undefined },
        value === null ? none : format(value),
      );
      return h("div", { class: `series-${i}` }, h("dt", {}, name), reading);
    });
    const lines = series.map(({ of }, i) => {
      const { line, area } = outline(runsOf(samples, of).map((run) => run.map(([time, value]) => [x(time), y(value)])));
      return h("g", { class: `series-${i}` }, h("path.area", { d: area }), h("path.line", { d: line }));
    });
    return h(
      "section.card.chart",
      { "aria-label": title, "data-chart": title },
      h("header", {}, h("h2", {}, title), h("span.muted", {}, caption)),
      h("div.readings", {}, h("dl.legend", {}, legend), note && h("span.muted.fine", {}, note)),
      frame(
        [top, top / 2, 0].map(formatAxis),
        [end - span, end - span / 2, end].map(clock),
        h(
          "svg.plot",
          { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", onpointermove, onpointerleave },
          lines.toReversed(),
          pointed && h("path.cursor", { d: `M${x(pointed.time)} 0V${size}` }),
        ),
      ),
    );
  };
}

/**
 * Puts axes around a plot. The figures are given as text elsewhere, so a screen reader skips it.
 * @param {string[]} yLabels From the top.
 * @param {string[]} xLabels
 * @param {View} plot
 */
export function frame(yLabels, xLabels, plot) {
  const labels = (/** @type {string[]} */ all) => all.map((text) => h("span", {}, text));
  return h(
    "div.frame",
    { "aria-hidden": true },
    h("div.y", {}, labels(yLabels)),
    plot,
    h("div.x", {}, labels(xLabels)),
  );
}

/**
 * @template {{time: number}} Sample
 * @param {Sample[]} samples
 * @param {number} time
 */
function nearest(samples, time) {
  return samples.toSorted((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time))[0];
}

/**
 * Splits a series wherever it has no reading.
 * @template T
 * @param {{time: number, value: T}[]} samples
 * @param {(sample: T) => number | null} of
 */
function runsOf(samples, of) {
  /** @type {[time: number, value: number][][]} */
  const runs = [];
  let previous = -Infinity;
  for (const { time, value } of samples) {
    const reading = of(value);
    if (reading !== null) {
      if (time - previous > longestStep) runs.push([]);
      runs.at(-1)?.push([time, reading]);
    }
    previous = reading === null ? -Infinity : time;
  }
  return runs;
}

/** @param {[x: number, y: number][][]} runs */
function outline(runs) {
  let line = "";
  let area = "";
  for (const run of runs) {
    const points = `M${run.map((point) => point.join(" ")).join("L")}`;
    line += `${points}h0`; // so that a lone reading is a dot
    area += `${points}V${size}H${run[0]?.[0] ?? 0}Z`;
  }
  return { line, area };
}
