// The periods that reports cover. They begin with the viewer's own hours and days.
import { t } from "./language.js";

const HOUR_SECONDS = 3600;

/** @type {Record<string, { title: string, bars: number, seconds: number }>} */
export const PERIODS = {
  hour: { title: t("Hour"), bars: 60, seconds: 60 },
  day: { title: t("Day"), bars: 24, seconds: HOUR_SECONDS },
  week: { title: t("Week"), bars: 28, seconds: 6 * HOUR_SECONDS },
  month: { title: t("30 days"), bars: 30, seconds: 24 * HOUR_SECONDS },
};

export const utcOffsetSeconds = () => -60 * new Date().getTimezoneOffset();

/** @param {string | undefined} name From the address. @param {string} usual */
export const periodNamed = (name, usual) => (name && Object.hasOwn(PERIODS, name) ? name : usual);

/** When each bar of a period begins, in ms, oldest first. @param {string} period */
export function barStarts(period) {
  const [{ bars, seconds }, now] = [PERIODS[period], new Date()];
  const hours = seconds / HOUR_SECONDS;
  const latest = now.getTime() - ((now.getTime() + 1000 * utcOffsetSeconds()) % (1000 * seconds));
  // A day on which the clocks change has 23 or 25 hours, so longer bars go by the calendar.
  const start = (/** @type {number} */ back) =>
    hours > 1 ? new Date(now).setHours(hours * (Math.floor(now.getHours() / hours) - back), 0, 0, 0) : latest - back * seconds * 1000;
  return Array.from({ length: bars }, (_, index) => start(bars - 1 - index));
}

/** @param {number} ms */
export const iso = (ms) => new Date(ms).toISOString();
