// One task, live: its heading and buttons, what it waits for, and the view that the address names.
import { ActionList } from "../components/action-list.js";
import { LoadState } from "../components/notices.js";
import { count, oneLine } from "../lib/format.js";
import { useTitle } from "../lib/hooks.js";
import { setQuery, taskHref } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { ChildTasks } from "./children.js";
import { Compare } from "./compare.js";
import { Conversation } from "./conversation.js";
import { RowDetail } from "./detail.js";
import { DIALOGS } from "./dialogs.js";
import { TaskHeading } from "./heading.js";
import { useLiveTask, useTrace } from "./live.js";
import { Summary } from "./summary.js";
import { newRow } from "./timeline.js";
import { Waterfall } from "./waterfall.js";

/** @import { OpenDialog } from "./dialogs.js" */
/** @import { Timeline } from "./timeline.js" */

/**
 * @param {object} props
 * @param {Api.Task} props.task
 * @param {Timeline} props.timeline
 * @param {{ value?: Api.Trace }} props.trace
 * @param {string} [props.selected]
 * @param {(afterStep: number) => void} props.onFork
 */
function TraceView({ task, timeline, trace, selected = "", onFork }) {
  const root = { ...newRow("task", "task", task.agent, 0), status: task.status, usage: task.usage, preview: "Summary" };
  const row = timeline.row(selected);
  return html`
    <div class="split">
      <${Waterfall} root=${root} timeline=${timeline} selected=${row?.key ?? root.key}
        onSelect=${(/** @type {string} */ key) => setQuery({ row: key === root.key ? null : key })} />
      <div class="detail" key=${row?.key} role="region" aria-label="Details">
        ${row
          ? html`<${RowDetail} task=${task} row=${row} onFork=${onFork} />`
          : html`<${Summary} task=${task} timeline=${timeline} trace=${trace} />`}
      </div>
    </div>`;
}

/** @param {{ id: string, view?: string, query: Record<string, string> }} props */
export function TaskPage({ id, view = "", query }) {
  const live = useLiveTask(id);
  const { value: task, timeline } = live;
  const [dialog, setDialog] = useState(/** @type {OpenDialog | null} */ (null));
  const trace = useTrace(id, task?.status, view);
  useTitle(oneLine(task?.input, 40) || "Task");
  if (!task) return html`<div class="page"><${LoadState} of=${live} /></div>`;

  // The children of the steps that a fork copied are its origin's.
  const childCount = timeline.rows.filter((row) => row.childId && row.start >= Date.parse(task.created_at)).length;
  const onFork = (/** @type {number} */ afterStep) => setDialog({ name: "Fork", afterStep });
  const views = [
    {
      name: "",
      title: "Trace",
      content: html`<${TraceView} task=${task} timeline=${timeline} trace=${trace} selected=${query.row} onFork=${onFork} />`,
    },
    { name: "conversation", title: "Conversation", content: !task.workflow && html`<${Conversation} trace=${trace} />` },
    {
      name: "children",
      title: childCount ? `Children (${count(childCount)})` : "Children",
      content: html`<${ChildTasks} task=${task} after=${query.after} />`,
    },
    {
      name: "compare",
      title: "Beside its origin",
      content: task.forked_from && html`<${Compare} task=${task} fork=${task.forked_from} timeline=${timeline} />`,
    },
  ].filter(({ content }) => content);
  const current = views.find(({ name }) => name === view) ?? views[0];

  return html`
    <div class="task-page">
      <${TaskHeading} task=${task} onOpen=${setDialog} />
      <div class="actions stack">
        <${ActionList} actions=${task.required_actions} taskOf=${() => id} taskId=${id} onDecided=${live.reload} />
        <${LoadState} of=${live} />
      </div>
      <nav class="tabs" aria-label="Views">
        ${views.map(({ name, title }) => html`
          <a href="${taskHref(id)}${name && `/${name}`}" aria-current=${name === current.name ? "page" : undefined}>${title}</a>`)}
      </nav>
      ${current.content}
      ${dialog && html`<${DIALOGS[dialog.name]} task=${task} afterStep=${dialog.afterStep} onClose=${() => setDialog(null)} />`}
    </div>`;
}
