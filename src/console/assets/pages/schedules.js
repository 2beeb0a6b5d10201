// Work with no client attached: schedules, and what webhooks were told.
import { RequestButton } from "../components/buttons.js";
import { SearchForm, SelectFilter } from "../components/filters.js";
import { Status, TaskLink, Time } from "../components/labels.js";
import { BUTTONS, numeric, Paged, Table } from "../components/lists.js";
import { Empty, withCode } from "../components/notices.js";
import { Page } from "../components/sections.js";
import { get, path, send } from "../lib/api.js";
import { dateTime, oneLine, shortId } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { explain } from "../lib/language.js";
import { taskHref, tasksHref } from "../lib/route.js";
import { html, t, term } from "../lib/ui.js";

/** @import { Loaded } from "../lib/hooks.js" */

const DELIVERY_STATUSES = ["pending", "delivered", "failed"];

/** @param {string} id @param {boolean} paused */
async function setPaused(id, paused) {
  const url = path`/v1/schedules/${id}`;
  await send("PUT", url, { ...(await get(url)), paused });
}

/** @param {{ after?: string }} props */
function Schedules({ after }) {
  /** @type {Loaded<Api.Page<Api.Schedule>>} */
  const page = useGet("/v1/schedules", { after }, () => 5000);
  const row = (/** @type {Api.Schedule} */ schedule) => {
    const { id, paused, last_task_id: lastTask, last_error: error } = schedule;
    const lastTick = html`<${Time} at=${schedule.last_run_at} />`;
    return html`
      <tr key=${id}>
        <td><${Status} status=${paused ? "paused" : schedule.next_run_at ? "active" : "over"} /></td>
        <td><a data-row title=${t("Its tasks")} href=${tasksHref({ label: `schedule=${id}` })}>${id}</a></td>
        <td>
          ${schedule.at ? dateTime(schedule.at) : html`<span class="mono">${schedule.cron}</span><div class="muted small">${schedule.time_zone ?? "UTC"}</div>`}
        </td>
        <td class="wide">
          ${schedule.agent ?? schedule.workflow}
          <div class="clip muted small">${oneLine(schedule.input)}</div>
          ${error && html`<div class="error-text text">${explain(error)}</div>`}
        </td>
        <td><${Time} at=${schedule.next_run_at} /></td>
        <td>${lastTask ? html`<a href=${taskHref(lastTask)}>${lastTick}</a>` : lastTick}</td>
        <td class="number">
          ${schedule.source === "api"
            ? html`<${RequestButton} needs="run" run=${() => setPaused(id, !paused).then(page.reload)}>${paused ? t("Resume") : t("Pause")}<//>`
            : html`<span class="muted">${t("In the config")}</span>`}
        </td>
      </tr>`;
  };
  const table = (/** @type {Api.Schedule[]} */ schedules) =>
    html`<${Table} folds columns=${[t("Status"), t("Schedule"), t("When"), t("Task"), t("Next"), t("Last"), BUTTONS]}>${schedules.map(row)}<//>`;
  const empty = html`
    <${Empty} title=${t("No schedules")}><p>${withCode(t("Add `[schedules.NAME]` to the config, or `POST /v1/schedules`."))}</p><//>`;
  return html`<${Paged} of=${page} after=${after} show=${table} empty=${empty} />`;
}

/** The `task_id` of a batch's or a rollout's event is that batch's or rollout's id. @param {Api.Delivery} delivery */
function subjectOf({ type, task_id: id }) {
  if (type.startsWith("batch.")) return html`<a class="mono" href=${path`#/batches/${id}`} title=${id}>${shortId(id)}</a>`;
  return type.startsWith("rollout.") ? "–" : html`<${TaskLink} id=${id} />`;
}

/** @param {{ query: Record<string, string> }} props */
function Deliveries({ query }) {
  const { webhook, task, status, deliveries_after: after } = query;
  /** @type {Loaded<Api.Page<Api.Delivery>>} */
  const page = useGet("/v1/deliveries", { webhook, task_id: task, status, after }, () => 5000);
  const row = (/** @type {Api.Delivery} */ delivery) => html`
    <tr key=${delivery.id}>
      <td><${Status} status=${delivery.status} /></td>
      <td>${delivery.webhook}</td>
      <td class="mono">${delivery.type}</td>
      <td>${subjectOf(delivery)}</td>
      <td class="wide text">${delivery.last_error ? explain(delivery.last_error) : delivery.last_http_status}</td>
      <td class="number">${delivery.attempts}</td>
      <td class="number muted"><${Time} at=${delivery.created_at} /></td>
    </tr>`;
  const columns = [t("Status"), t("Webhook"), t("Event"), t("Task"), t("Last answer"), numeric(t("Attempts")), numeric(t("Queued"))];
  const table = (/** @type {Api.Delivery[]} */ deliveries) => html`<${Table} columns=${columns}>${deliveries.map(row)}<//>`;
  const empty = html`<p class="muted">${webhook || task || status ? t("No delivery matches.") : t("No webhook has been told anything.")}</p>`;
  return html`
    <${SearchForm} fields=${{ task: t("A task's whole id"), webhook: t("Webhook") }} query=${query}>
      <${SelectFilter} name="status" label=${t("Status")} any=${t("Any status")} options=${DELIVERY_STATUSES} titleOf=${term} value=${status} />
    <//>
    <${Paged} of=${page} after=${after} cursor="deliveries_after" show=${table} empty=${empty} />`;
}

/** @param {import("../lib/route.js").PageProps} props */
export const SchedulesPage = ({ query }) => html`
  <${Page} title=${t("Schedules")}>
    <${Schedules} after=${query.after} />
    <h2>${t("Webhook deliveries")}</h2>
    <${Deliveries} query=${query} />
  <//>`;
