// Numbers, sizes and times, as people read them.

export const none = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const shortened = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * One that JSON.parse may have rounded is marked so.
 * @param {number} n
 */
export function count(n) {
  return `${n > Number.MAX_SAFE_INTEGER ? "≈" : ""}${whole.format(n)}`;
}

/**
 * Three digits at most, such as 12.3K.
 * @param {number} n
 */
export function compact(n) {
  return shortened.format(n);
}

/**
 * @param {number} n
 * @param {string} noun One whose plural adds an s.
 */
export function plural(n, noun) {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  const scaled = n / 1024 ** power;
  return `${(power === 0 || scaled >= 100 ? whole : rounded).format(scaled)} ${units[power] ?? ""}`;
}

/** @param {number} ms */
export function milliseconds(ms) {
  return ms < 1000 ? `${rounded.format(ms)} ms` : `${rounded.format(ms / 1000)} s`;
}

/** @param {number} n */
function twoDigits(n) {
  return String(n).padStart(2, "0");
}

/**
 * The time of day, in the browser's zone.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":");
}

/** @param {string} time */
export function dateTime(time) {
  const date = new Date(time);
  return `${[date.getFullYear(), date.getMonth() + 1, date.getDate()].map(twoDigits).join("-")} ${clock(time)}`;
}

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (seconds < 2) return "just now";
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 86_400
    ? `${Math.floor(seconds / 3600)} h ago`
    : `${plural(Math.floor(seconds / 86_400), "day")} ago`;
}

/**
 * The API writes its messages in lower case.
 * @param {string} text
 */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} name Such as max_age. */
export function label(name) {
  return capital(name.replaceAll("_", " ").replace(/\bttl\b/, "TTL"));
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, n) => total + n, 0);
}
