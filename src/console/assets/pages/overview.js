// How the agents have been doing.
import { Chart } from "../components/chart.js";
import { AgentFilter, SegmentFilter } from "../components/filters.js";
import { Table } from "../components/lists.js";
import { Empty, LoadState } from "../components/notices.js";
import { Section } from "../components/sections.js";
import { get, path } from "../lib/api.js";
import { compact, cost, count, percent } from "../lib/format.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { html } from "../lib/ui.js";

/** @type {Record<string, { title: string, buckets: number, seconds: number }>} */
const RANGES = {
  hour: { title: "Hour", buckets: 60, seconds: 60 },
  day: { title: "Day", buckets: 24, seconds: 3600 },
  week: { title: "Week", buckets: 28, seconds: 21_600 },
  month: { title: "30 days", buckets: 30, seconds: 86_400 },
};

/** The busiest agents have a colour each, and the rest share one. */
const NAMED_AGENTS = 6;

/** Of the tasks that have ended. @param {Api.Counts} counts */
const completion = ({ completed, failed, cancelled }) =>
  completed + failed + cancelled ? completed / (completed + failed + cancelled) : null;

/** @type {{ title: string, of: (counts: Api.Counts) => number | null, format: (value: number) => string, isShare?: boolean }[]} */
const MEASURES = [
  { title: "Tasks", of: (counts) => counts.tasks, format: compact },
  { title: "Completion", of: completion, format: percent, isShare: true },
  { title: "Tool errors", of: (counts) => counts.tool_errors, format: compact },
  { title: "Loops", of: (counts) => counts.looped_tasks, format: compact },
  { title: "Cost", of: (counts) => counts.cost_micros, format: cost },
];

/** @param {Api.Stat[]} stats */
function sum(stats) {
  const total = { tasks: 0, completed: 0, failed: 0, cancelled: 0, looped_tasks: 0, tool_calls: 0, tool_errors: 0, cost_micros: 0 };
  for (const name of /** @type {(keyof Api.Counts)[]} */ (Object.keys(total))) {
    for (const stat of stats) total[name] += stat[name] ?? 0;
  }
  return total;
}

/** @param {typeof RANGES[string]} range @param {string | undefined} agent */
async function loadStats({ buckets, seconds }, agent) {
  const first = (Math.floor(Date.now() / 1000 / seconds) - buckets + 1) * seconds;
  const start = new Date(first * 1000).toISOString();
  /** @type {Api.Stat[]} */
  const stats = (await get("/v1/stats", { created_after: start, bucket_seconds: seconds, agent })).data;
  const x = Array.from({ length: buckets }, (_, index) => first + index * seconds);

  const agents = [...new Set(stats.map((stat) => stat.agent))]
    .map((name) => ({ name, stats: stats.filter((stat) => stat.agent === name) }))
    .map((agent) => ({ ...agent, total: sum(agent.stats) }))
    .sort((a, b) => b.total.tasks - a.total.tasks);
  const others = agents.slice(NAMED_AGENTS).flatMap(({ stats }) => stats);
  const groups = [...agents.slice(0, NAMED_AGENTS), ...(others.length ? [{ name: "All others", stats: others }] : [])];
  const lines = groups.map(({ name, stats }) => ({
    name,
    counts: x.map((at) => sum(stats.filter((stat) => Date.parse(stat.at) === at * 1000))),
  }));
  return { x, agents, lines, total: sum(stats) };
}

/** @param {{ name: string, total: Api.Counts }} agent */
const agentRow = ({ name, total }) => html`
  <tr>
    <td class="wide"><a data-row href=${path`#/tasks?agent=${name}`}>${name}</a></td>
    <td class="number">${count(total.tasks)}</td>
    <td class="number">${percent(completion(total))}</td>
    <td class="number"><a href=${path`#/tasks?agent=${name}&status=failed`}>${count(total.failed)}</a></td>
    <td class="number">${count(total.tool_calls)}</td>
    <td class="number">${count(total.tool_errors)}</td>
    <td class="number">${count(total.looped_tasks)}</td>
    <td class="number">${cost(total.cost_micros)}</td>
  </tr>`;

/** @param {Awaited<ReturnType<typeof loadStats>>} props */
function Report({ x, agents, lines, total }) {
  if (!agents.length) return html`<${Empty} title="No tasks in this period" />`;
  const chart = (/** @type {typeof MEASURES[0]} */ { title, of, format, isShare }) => {
    const series = lines.map(({ name, counts }) => ({ label: name, values: counts.map(of) }));
    const overall = of(total);
    return html`
      <div class="card">
        <${Section} title=${title} aside=${html`<strong class="total push">${overall === null ? "–" : format(overall)}</strong>`}>
          <${Chart} title="${title} over time, by agent" x=${x} series=${series} format=${format} isShare=${isShare} isTime />
        <//>
      </div>`;
  };
  return html`
    <div class="charts">${MEASURES.map(chart)}</div>
    <${Table} columns=${["Agent", "#Tasks", "#Completion", "#Failed", "#Tool calls", "#Tool errors", "#Loops", "#Cost"]}>
      ${agents.map(agentRow)}
    <//>`;
}

/** @param {{ query: Record<string, string> }} props */
export function OverviewPage({ query }) {
  useTitle("Overview");
  const range = Object.hasOwn(RANGES, query.range) ? query.range : "day";
  const report = useLoad(() => loadStats(RANGES[range], query.agent), [range, query.agent], () => 30_000);
  return html`
    <div class="page">
      <header class="line">
        <h1 class="grow">Overview</h1>
        <${SegmentFilter} name="range" label="Period" options=${RANGES} value=${range} />
        <${AgentFilter} value=${query.agent} />
      </header>
      <${LoadState} of=${report} />
      ${report.value && html`<${Report} ...${report.value} />`}
    </div>`;
}
