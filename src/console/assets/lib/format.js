// Numbers, times and values as short text.
import { locale, t } from "./language.js";
import { isParts } from "./task.js";

const WHOLE = new Intl.NumberFormat(locale);
const COMPACT = new Intl.NumberFormat(locale, { notation: "compact", maximumFractionDigits: 1 });
const PERCENT = new Intl.NumberFormat(locale, { style: "percent", maximumFractionDigits: 1 });
const MONEY = new Intl.NumberFormat(locale, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SMALL_MONEY = new Intl.NumberFormat(locale, { maximumSignificantDigits: 3 });
const RELATIVE = new Intl.RelativeTimeFormat(locale, { style: "narrow" });
const DATE_TIME = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric" });
const HOUR = new Intl.DateTimeFormat(locale, { timeStyle: "short" });

/** @param {number} number */
export const count = (number) => WHOLE.format(number);

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/** @param {number | null} share */
export const percent = (share) => (share === null ? "–" : PERCENT.format(share));

/** Prices are in the operator's own currency, so there is no symbol. @param {number | null | undefined} micros */
export const cost = (micros) => (micros == null ? "–" : (micros >= 1e6 ? MONEY : SMALL_MONEY).format(micros / 1e6));

/** @param {Api.Usage} usage @param {number} number One of its counts. */
export const tokens = (usage, number) => (usage.estimated ? t("about {count}", { count: number }) : count(number));

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (ms < 1000) return t("{count} ms", { count: Math.max(0, Math.round(ms)) });
  if (seconds < 60) return t("{seconds} s", { seconds: (ms / 1000).toFixed(ms < 10_000 ? 2 : 1) });
  if (seconds < 3600) return t("{minutes}m {seconds}s", { minutes, seconds: seconds % 60 });
  return t("{hours}h {minutes}m", { hours: Math.floor(minutes / 60), minutes: minutes % 60 });
}

/** @param {number} size */
export function bytes(size) {
  const [scale, unit] = size < 1e3 ? [1, "B"] : size < 1e6 ? [1e3, "kB"] : size < 1e9 ? [1e6, "MB"] : [1e9, "GB"];
  return `${(size / scale).toFixed(scale > 1 ? 1 : 0)} ${unit}`;
}

/** In the viewer's zone, as all times are. @param {string | number} time */
export const dateTime = (time) => (Number.isNaN(new Date(time).getTime()) ? String(time) : DATE_TIME.format(new Date(time)));

/** The day of a midnight, and the hour of any other time. @param {number} ms */
export const dayOrHour = (ms) => (new Date(ms).setHours(0, 0, 0, 0) === ms ? DAY : HOUR).format(ms);

/** @param {string} time */
export function relativeTime(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? t("within a minute") : t("just now");
  if (Math.abs(minutes) < 60) return RELATIVE.format(Math.trunc(minutes), "minute");
  if (Math.abs(minutes) < 2880) return RELATIVE.format(Math.round(minutes / 60), "hour");
  return RELATIVE.format(Math.round(minutes / 1440), "day");
}

/** The end of an id, since a UUIDv7 begins with its time. @param {string} id */
export const shortId = (id) => id.slice(-8);

/** @param {unknown} value @returns {string} */
export function oneLine(value, maxLength = 200) {
  if (isParts(value)) return oneLine(value.map((part) => part.text ?? t("[image]")).join(" "), maxLength);
  const text = typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);
  return text.slice(0, maxLength).toWellFormed().replace(/\s+/g, " ") + (text.length > maxLength ? "…" : "");
}

/** A line of an answer, without Markdown's commonest marks. @param {unknown} answer */
export const gist = (answer) => oneLine(answer).replace(/\*\*(?=\S)|(?<=\S)\*\*|`|^#+ /g, "");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
