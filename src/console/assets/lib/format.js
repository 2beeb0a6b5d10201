// Numbers, times and values as short text.
import { isParts } from "./task.js";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const MONEY = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @param {number} number */
export const count = (number) => WHOLE.format(number);

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number | null} share */
export const percent = (share) => (share === null ? "–" : `${Number((share * 100).toFixed(1))}%`);

/** Prices are in the operator's own currency, so there is no symbol. @param {number | null | undefined} micros */
export function cost(micros) {
  if (micros == null) return "–";
  return micros >= 1e6 ? (micros / 1e6).toFixed(2) : MONEY.format(micros / 1e6);
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (seconds < 60) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** @param {string} time */
export function relativeTime(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "within a minute" : "just now";
  if (Math.abs(minutes) < 60) return RELATIVE.format(Math.trunc(minutes), "minute");
  if (Math.abs(minutes) < 2880) return RELATIVE.format(Math.round(minutes / 60), "hour");
  return RELATIVE.format(Math.round(minutes / 1440), "day");
}

/** @param {string} name A name from the API, such as `max_steps`. */
export const words = (name) => name.replaceAll("_", " ");

/** The end of an id, since a UUIDv7 begins with its time. @param {string} id */
export const shortId = (id) => id.slice(-8);

/** @param {unknown} value @returns {string} */
export function oneLine(value, maxLength = 200) {
  if (isParts(value)) return oneLine(value.map((part) => part.text ?? "[image]").join(" "), maxLength);
  const text = typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);
  return text.slice(0, maxLength).replace(/\s+/g, " ") + (text.length > maxLength ? "…" : "");
}

/** A line of an answer, without Markdown's commonest marks. @param {unknown} answer */
export const gist = (answer) => oneLine(answer).replace(/\*\*(?=\S)|(?<=\S)\*\*|`|^#+ /g, "");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
