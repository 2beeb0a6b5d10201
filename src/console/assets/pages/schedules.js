// Work with no client attached: schedules, and what webhooks were told.
import { RequestButton } from "../components/buttons.js";
import { Status, TaskLink, Time } from "../components/labels.js";
import { Paged, Table } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { get, path, send } from "../lib/api.js";
import { oneLine } from "../lib/format.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { taskHref } from "../lib/route.js";
import { html } from "../lib/ui.js";

/** The fields of a schedule that the server sets, and refuses in a definition. */
const READ_ONLY = ["source", "next_run_at", "last_run_at", "last_task_id", "last_error", "created_at"];

/** @param {string} id @param {boolean} paused */
async function setPaused(id, paused) {
  const url = path`/v1/schedules/${id}`;
  const definition = Object.entries(await get(url)).filter(([name]) => !READ_ONLY.includes(name));
  await send("PUT", url, { ...Object.fromEntries(definition), paused });
}

/** @param {{ after?: string }} props */
function Schedules({ after }) {
  /** @type {() => Promise<Api.Page<Api.Schedule>>} */
  const load = () => get("/v1/schedules", { after });
  const page = useLoad(load, [after], () => 5000);
  const row = (/** @type {Api.Schedule} */ schedule) => {
    const { id, paused, last_task_id: lastTask, last_error: error } = schedule;
    const lastTick = html`<${Time} at=${schedule.last_run_at} />`;
    return html`
      <tr key=${id}>
        <td><${Status} status=${paused ? "paused" : schedule.next_run_at ? "active" : "over"} /></td>
        <td><a data-row title="Its runs" href=${path`#/tasks?label=${`schedule=${id}`}`}>${id}</a></td>
        <td><span class="mono">${schedule.cron ?? schedule.at}</span><div class="muted small">${schedule.time_zone ?? "UTC"}</div></td>
        <td class="wide">
          ${schedule.agent ?? schedule.workflow}
          <div class="clip muted small">${oneLine(schedule.input)}</div>
          ${error && html`<div class="error-text text">${error.message}</div>`}
        </td>
        <td><${Time} at=${schedule.next_run_at} /></td>
        <td>${lastTask ? html`<a href=${taskHref(lastTask)}>${lastTick}</a>` : lastTick}</td>
        <td class="number">
          ${schedule.source === "api"
            ? html`<${RequestButton} needs="run" run=${() => setPaused(id, !paused).then(page.reload)}>${paused ? "Resume" : "Pause"}<//>`
            : html`<span class="muted">In the config</span>`}
        </td>
      </tr>`;
  };
  const table = (/** @type {Api.Schedule[]} */ schedules) =>
    html`<${Table} columns=${["Status", "Schedule", "When", "Task", "Next", "Last", ""]}>${schedules.map(row)}<//>`;
  const empty = html`
    <${Empty} title="No schedules"><p>Add <code>[schedules.NAME]</code> to the config, or <code>POST /v1/schedules</code>.</p><//>`;
  return html`<${Paged} of=${page} after=${after} show=${table} empty=${empty} />`;
}

/** @param {{ after?: string }} props */
function Deliveries({ after }) {
  /** @type {() => Promise<Api.Page<Api.Delivery>>} */
  const load = () => get("/v1/deliveries", { after });
  const page = useLoad(load, [after], () => 5000);
  const row = (/** @type {Api.Delivery} */ delivery) => html`
    <tr key=${delivery.id}>
      <td><${Status} status=${delivery.status} /></td>
      <td>${delivery.webhook}</td>
      <td class="mono">${delivery.type}</td>
      <td><${TaskLink} id=${delivery.task_id} /></td>
      <td class="wide text">${delivery.last_error?.message ?? delivery.last_http_status}</td>
      <td class="number">${delivery.attempts}</td>
      <td class="number muted"><${Time} at=${delivery.created_at} /></td>
    </tr>`;
  const table = (/** @type {Api.Delivery[]} */ deliveries) => html`
    <${Table} columns=${["Status", "Webhook", "Event", "Task", "Last answer", "#Attempts", "#Queued"]}>${deliveries.map(row)}<//>`;
  const empty = html`<p class="muted">No webhook has been told anything.</p>`;
  return html`<${Paged} of=${page} after=${after} cursor="deliveries_after" show=${table} empty=${empty} />`;
}

/** @param {{ query: Record<string, string> }} props */
export function SchedulesPage({ query }) {
  useTitle("Schedules");
  return html`
    <div class="page">
      <h1>Schedules</h1>
      <${Schedules} after=${query.after} />
      <h2>Webhook deliveries</h2>
      <${Deliveries} after=${query.deliveries_after} />
    </div>`;
}
