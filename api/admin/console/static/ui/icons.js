// Line icons on a grid of 24 by 24.

import { h } from "../core/dom.js";

const ring = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0";

const outlines = {
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  node: "M4 4h16v7H4zM4 13h16v7H4zM7.5 7.5h.01M7.5 16.5h.01",
  stream: "M3 7c3-3 6 3 9 0s6 3 9 0M3 12c3-3 6 3 9 0s6 3 9 0M3 17c3-3 6 3 9 0s6 3 9 0",
  queue: "M4 6v12M8.5 6v12M13 6v12M16 12h5M18.5 9l3 3-3 3",
  exchange: "M3 12h6c4 0 3-6 7-6h5M9 12c4 0 3 6 7 6h5M18 3l3 3-3 3M18 15l3 3-3 3",
  consumer: "M12 3v11M8 10l4 4 4-4M4 14v6h16v-6",
  letter: "M21 11V5H3v14h10M3 6l9 7 9-7M17 15l4 4M21 15l-4 4",
  tenant: "M5 21V4h10v17M15 10h4v11M3 21h18M9 8h2M9 12h2M9 16h2",
  usage: "M5 20v-7M12 20V5M19 20V10",
  audit: "M6 3h9l4 4v14H6zM9.5 11h6M9.5 15h6",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  sun: "M8 12a4 4 0 1 0 8 0 4 4 0 1 0-8 0M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.4 1.4M17.6 17.6 19 19M5 19l1.4-1.4M17.6 6.4 19 5",
  moon: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  choose: "M8 9l4-4 4 4M8 15l4 4 4-4",
  good: `${ring}M8 12.5l3 3 5-6.5`,
  warning: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.01",
  bad: `${ring}M12 7.5V13M12 16.3v.01`,
  empty: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  send: "M21 3 3 10.5l7.5 3 3 7.5zM21 3 10.5 13.5",
  redrive: "M4 5v5h5M4.5 10A8 8 0 1 1 5 15.5",
  handOver: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  balance: "M12 4v16M7 20h10M5 7h14M5 7l-3 7h6zM19 7l-3 7h6z",
  download: "M12 4v11M8 11l4 4 4-4M5 20h14",
  star: "M12 4l2.4 5.2 5.6.7-4.1 3.9 1 5.6-4.9-2.7-4.9 2.7 1-5.6L4 9.9l5.6-.7z",
  cross: "M7 7l10 10M17 7 7 17",
};

/** @typedef {keyof typeof outlines} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: outlines[name] }));
}
