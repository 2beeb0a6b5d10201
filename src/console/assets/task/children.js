// The tasks that one has started.
import { SelectFilter } from "../components/filters.js";
import { TaskLink } from "../components/labels.js";
import { Paged } from "../components/lists.js";
import { Empty, withCode } from "../components/notices.js";
import { taskTable } from "../components/task-table.js";
import { oneLine } from "../lib/format.js";
import { useGet, useReloadOn } from "../lib/hooks.js";
import { explain } from "../lib/language.js";
import { taskHref } from "../lib/route.js";
import { hasEnded, STATUSES } from "../lib/task.js";
import { html, t, term } from "../lib/ui.js";

const NAMED_FAILURES = 2;

/** A task can complete although a child has failed, so this stands above every view. @param {{ taskId: string, rows: import("./timeline.js").Row[] }} props */
export function FailedChildren({ taskId, rows }) {
  const failed = rows.flatMap(({ childId, childError }) => (childError && childError.code !== "cancelled" ? [{ childId, childError }] : []));
  if (!failed.length) return null;
  return html`
    <div class="callout bad failed-children">
      <a href="${taskHref(taskId)}/children?status=failed">
        <strong>${t("{count} child task failed|{count} child tasks failed", { count: failed.length })}</strong>
      </a>
      ${failed.slice(0, NAMED_FAILURES).map(({ childId, childError }) => html`
        <p><${TaskLink} id=${childId} /> ${withCode(oneLine(explain(childError), 300))}</p>`)}
    </div>`;
}

/** @param {{ task: Api.Task, query: Record<string, string> }} props */
export function ChildTasks({ task, query: { status, after } }) {
  const pollMs = (/** @type {Api.Page<Api.Task> | undefined} */ page) => (hasEnded(task) && page?.data.every(hasEnded) ? 0 : 2000);
  const page = useGet("/v1/tasks", { parent_id: task.id, status, limit: 50, after }, pollMs);
  useReloadOn(page, task.status);
  const empty = html`<${Empty} title=${status ? t("No task matches") : t("This task has started no other")} />`;
  return html`
    <div class="pane stack">
      <div><${SelectFilter} name="status" label=${t("Status")} any=${t("Any status")} options=${STATUSES} titleOf=${term} value=${status} /></div>
      <${Paged} of=${page} after=${after} show=${taskTable} empty=${empty} />
    </div>`;
}
