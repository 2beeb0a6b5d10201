import { Paged } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { taskTable } from "../components/task-table.js";
import { get } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { hasEnded } from "../lib/task.js";
import { html } from "../lib/ui.js";

/** @param {{ task: Api.Task, after?: string }} props */
export function ChildTasks({ task, after }) {
  /** @type {() => Promise<Api.Page<Api.Task>>} */
  const load = () => get("/v1/tasks", { parent_id: task.id, limit: 50, after });
  const page = useLoad(load, [after, hasEnded(task)], (page) => (hasEnded(task) && page?.data.every(hasEnded) ? 0 : 2000));
  return html`
    <div class="pane stack">
      <${Paged} of=${page} after=${after} show=${taskTable} empty=${html`<${Empty} title="This task has started no other" />`} />
    </div>`;
}
