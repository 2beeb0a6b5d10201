// The waterfall's time axis. A wait for a person can be a million times longer than a call, so stretches in which
// no model or tool ran are drawn short.

/** @import { Row } from "./timeline.js" */

/** A pause of over a second is drawn no longer than this share of the time in which something ran. */
const PAUSE_SHARE = 0.08;
const MIN_PAUSE_MS = 1000;
/** Only the longest are shortened, since each is drawn in every row. */
const MAX_PAUSES = 12;

/** When a row ended, or how far it has come. @param {Row} row @param {number} now */
export const endOf = (row, now) => row.end ?? (row.status === "running" ? Math.max(now, row.start) : row.start);

/** The stretches between rows. @param {Row[]} rows Sorted by their start. @param {number} now */
function idleStretches(rows, now) {
  const stretches = [];
  let reached = rows[0]?.start ?? now;
  for (const row of rows) {
    if (row.start > reached) stretches.push({ start: reached, length: row.start - reached });
    reached = Math.max(reached, row.kind === "stage" ? row.start : endOf(row, now));
  }
  return stretches;
}

/** @param {Row} task It may have waited before its first row. @param {Row[]} rows @param {number} now */
export function timeScale(task, rows, now) {
  const ends = [task.start, task.end ?? task.start].map((time) => ({ ...task, start: time, end: time }));
  const sorted = [...ends, ...rows].sort((a, b) => a.start - b.start);
  const first = sorted[0].start;
  const last = sorted.reduce((latest, row) => Math.max(latest, endOf(row, now)), first + 1);
  const idle = idleStretches(sorted, now);
  const busy = idle.reduce((rest, { length }) => rest - length, last - first);
  const drawnLength = Math.max(1, busy * PAUSE_SHARE);
  const pauses = idle
    .filter(({ length }) => length > Math.max(MIN_PAUSE_MS, drawnLength))
    .sort((a, b) => b.length - a.length)
    .slice(0, MAX_PAUSES);

  const shortened = (/** @type {number} */ time) =>
    pauses.reduce((rest, { start, length }) => {
      const passed = Math.min(1, Math.max(0, (time - start) / length));
      return rest - passed * (length - drawnLength);
    }, time - first);
  const whole = shortened(last);

  /** Where something is drawn, as CSS. @param {number} start @param {number} end */
  function place(start, end) {
    const [left, right] = [start, end].map((time) => (100 * shortened(time)) / whole);
    return { left: `${left}%`, width: `${right - left}%` };
  }
  return { last, pauses, place };
}
