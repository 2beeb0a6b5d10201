// One task, live: its heading and buttons, what it waits for, and the view that the address names.
import { ActionList } from "../actions/list.js";
import { LoadState } from "../components/notices.js";
import { Tabs } from "../components/sections.js";
import { oneLine } from "../lib/format.js";
import { useTitle } from "../lib/hooks.js";
import { setQuery, taskHref } from "../lib/route.js";
import { hasEnded, totalTokens } from "../lib/task.js";
import { html, t, useState } from "../lib/ui.js";
import { ChildTasks, FailedChildren } from "./children.js";
import { Compare } from "./compare.js";
import { Conversation } from "./conversation.js";
import { RowDetail } from "./detail.js";
import { DIALOGS } from "./dialogs.js";
import { TaskHeading } from "./heading.js";
import { useLiveTask } from "./live.js";
import { Pending, shownStatus } from "./pending.js";
import { Summary } from "./summary.js";
import { newRow } from "./timeline.js";
import { Waterfall } from "./waterfall.js";

/** @import { OpenDialog } from "./dialogs.js" */
/** @import { Timeline } from "./timeline.js" */

/**
 * @param {object} props
 * @param {Api.Task} props.task
 * @param {Timeline} props.timeline
 * @param {string} [props.selected]
 * @param {(afterStep: number) => void} props.onFork
 * @param {() => void} props.onChanged
 */
function TraceView({ task, timeline, selected = "", onFork, onChanged }) {
  const root = {
    ...newRow("task", "task", task.agent, Date.parse(task.created_at)),
    status: task.status,
    end: hasEnded(task) ? Date.parse(task.updated_at) : null,
    tokens: totalTokens(task.usage),
    preview: t("Summary"),
  };
  const row = timeline.row(selected);
  return html`
    <div class="split">
      <${Waterfall} root=${root} timeline=${timeline} selected=${row?.key ?? root.key}
        onSelect=${(/** @type {string} */ key) => setQuery({ row: key === root.key ? null : key })} />
      <div class="detail" key=${row?.key} role="region" aria-label=${t("Details")} tabindex="0">
        ${row
          ? html`<${RowDetail} task=${task} row=${row} onFork=${onFork} />`
          : html`<${Summary} task=${task} timeline=${timeline} onRated=${onChanged} />`}
      </div>
    </div>`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function TaskPage({ id = "", view, query }) {
  const live = useLiveTask(id);
  const { value: task, timeline } = live;
  const [dialog, setDialog] = useState(/** @type {OpenDialog | null} */ (null));
  useTitle(oneLine(task?.input, 40) || t("Task"));
  if (!task) return html`<div class="page"><${LoadState} of=${live} /></div>`;

  const { children } = timeline;
  const onFork = (/** @type {number} */ afterStep) => setDialog({ name: "fork", afterStep });
  function closeDialog() {
    setDialog(null);
    live.reload();
  }
  const views = [
    {
      name: "",
      title: t("Trace"),
      content: html`<${TraceView} task=${task} timeline=${timeline} selected=${query.row} onFork=${onFork} onChanged=${live.reload} />`,
    },
    { name: "conversation", title: t("Conversation"), content: !task.workflow && html`<${Conversation} task=${task} timeline=${timeline} />` },
    {
      name: "children",
      title: children.length ? t("Children ({count})", { count: children.length }) : t("Children"),
      content: html`<${ChildTasks} task=${task} query=${query} />`,
    },
    {
      name: "compare",
      title: t("Beside its origin"),
      content: task.forked_from && html`<${Compare} task=${task} fork=${task.forked_from} timeline=${timeline} />`,
    },
  ];
  return html`
    <div class="task-page">
      <${TaskHeading} task=${task} status=${shownStatus(task, timeline)} onOpen=${setDialog} />
      <div class="actions stack">
        <${Pending} task=${task} timeline=${timeline} />
        <${ActionList} actions=${task.required_actions} taskOf=${() => id} noneText=${t("No card here is open")} onDecided=${live.reload} />
        <${FailedChildren} taskId=${id} rows=${children} />
        <${LoadState} of=${live} />
      </div>
      <${Tabs} href=${taskHref(id)} view=${view} views=${views} />
      ${dialog && html`<${DIALOGS[dialog.name]} task=${task} afterStep=${dialog.afterStep} onClose=${closeDialog} />`}
    </div>`;
}
