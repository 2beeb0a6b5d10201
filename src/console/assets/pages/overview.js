// How the agents have been doing.
import { Chart } from "../components/chart.js";
import { AgentFilter, SegmentFilter } from "../components/filters.js";
import { numeric, Table } from "../components/lists.js";
import { Empty, LoadState } from "../components/notices.js";
import { Page, Section } from "../components/sections.js";
import { get } from "../lib/api.js";
import { compact, cost, count, percent } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { barStarts, iso, periodNamed, PERIODS, utcOffsetSeconds } from "../lib/periods.js";
import { go, tasksHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";

/** The busiest agents have a colour each, and the rest share one. */
const NAMED_AGENTS = 6;
/** @type {(keyof Api.Counts)[]} */
const COUNTS = ["tasks", "completed", "failed", "cancelled", "looped_tasks", "tool_calls", "tool_errors", "cost_micros", "unpriced_tasks"];
const COLUMNS = [t("Agent"), ...[t("Tasks"), t("Completion"), t("Failed"), t("Tool calls"), t("Tool errors"), t("Loops"), t("Cost")].map(numeric)];

/** Of the tasks that have ended. @param {Api.Counts} counts */
const completion = ({ completed, failed, cancelled }) =>
  completed + failed + cancelled ? completed / (completed + failed + cancelled) : null;

/** @param {Api.Counts} counts */
function totalCost({ cost_micros: micros, unpriced_tasks: unpriced }) {
  if (!unpriced) return cost(micros);
  return micros ? t("at least {cost}", { cost: cost(micros) }) : t("not known");
}

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {(counts: Api.Counts) => number | null} of
 * @property {(value: number) => string} format
 * @property {(counts: Api.Counts) => string} [total] The default is `format` of `of`.
 * @property {boolean} [isShare]
 */

/** @type {Measure[]} */
const MEASURES = [
  { title: t("Tasks"), of: (counts) => counts.tasks, format: compact },
  { title: t("Completion"), of: completion, format: percent, isShare: true },
  { title: t("Tool errors"), of: (counts) => counts.tool_errors, format: compact },
  { title: t("Loops"), of: (counts) => counts.looped_tasks, format: compact },
  { title: t("Cost"), of: (counts) => counts.cost_micros, format: cost, total: totalCost },
];

/** @param {Api.Stat[]} stats */
const sum = (stats) => /** @type {Api.Counts} */ (Object.fromEntries(COUNTS.map((name) => [name, stats.reduce((sum, stat) => sum + stat[name], 0)])));

/** @param {string} period @param {string | undefined} agent */
async function loadStats(period, agent) {
  const x = barStarts(period);
  // Longer bars differ in length when the clocks change, so they are added up from hours.
  const buckets = { bucket_seconds: Math.min(PERIODS[period].seconds, 3600), utc_offset_seconds: utcOffsetSeconds() };
  /** @type {Api.Stat[]} */
  const stats = (await get("/v1/stats", { created_after: iso(x[0]), ...buckets, agent })).data;
  const agents = [...Map.groupBy(stats, (stat) => stat.agent)]
    .map(([name, stats]) => ({ name, stats, total: sum(stats) }))
    .sort((a, b) => b.total.tasks - a.total.tasks);
  const others = agents.slice(NAMED_AGENTS).flatMap(({ stats }) => stats);
  const groups = [...agents.slice(0, NAMED_AGENTS), ...(others.length ? [{ name: t("All others"), stats: others }] : [])];
  const lines = groups.map(({ name, stats }) => {
    const byBar = Map.groupBy(stats, ({ at }) => x.findLast((start) => start <= Date.parse(at)) ?? x[0]);
    return { name, counts: x.map((start) => sum(byBar.get(start) ?? [])) };
  });
  return { x, agent, agents, lines, total: sum(stats) };
}

/** @param {Awaited<ReturnType<typeof loadStats>>} props */
function Report({ x, agent, agents, lines, total }) {
  if (!agents.length) return html`<${Empty} title=${t("No tasks in this period")} />`;
  /** @param {number} start */
  function openBar(start) {
    const end = x.find((next) => next > start);
    go(tasksHref({ agent, since: iso(start), until: end && iso(end) }));
  }
  const chart = (/** @type {Measure} */ { title, of, format, isShare, ...measure }) => {
    const series = lines.map(({ name, counts }) => ({ label: name, values: counts.map(of) }));
    const overall = of(total);
    return html`
      <div class="card">
        <${Section} title=${title} aside=${html`<strong class="total push">${measure.total?.(total) ?? (overall === null ? "–" : format(overall))}</strong>`}>
          <${Chart} title=${t("{measure} over time, by agent", { measure: title })} x=${x} series=${series} format=${format} isShare=${isShare}
            isTime onPick=${openBar} />
        <//>
      </div>`;
  };
  const row = (/** @type {typeof agents[0]} */ { name, total }) => html`
    <tr>
      <td class="wide"><a data-row href=${tasksHref({ agent: name, since: iso(x[0]) })}>${name}</a></td>
      <td class="number">${count(total.tasks)}</td>
      <td class="number">${percent(completion(total))}</td>
      <td class="number"><a href=${tasksHref({ agent: name, status: "failed", since: iso(x[0]) })}>${count(total.failed)}</a></td>
      ${[total.tool_calls, total.tool_errors, total.looped_tasks].map((figure) => html`<td class="number">${count(figure)}</td>`)}
      <td class="number">${totalCost(total)}</td>
    </tr>`;
  return html`<div class="charts">${MEASURES.map(chart)}</div><${Table} columns=${COLUMNS}>${agents.map(row)}<//>`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function OverviewPage({ query: { range, agent } }) {
  const period = periodNamed(range, "day");
  const report = useLoad(() => loadStats(period, agent), [period, agent], () => 30_000);
  const filters = html`<${SegmentFilter} name="range" label=${t("Period")} options=${PERIODS} value=${period} /><${AgentFilter} value=${agent} />`;
  return html`
    <${Page} title=${t("Overview")} aside=${filters}>
      <${LoadState} of=${report} />
      ${report.value && html`<${Report} ...${report.value} />`}
    <//>`;
}
