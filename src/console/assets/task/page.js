// One task, live: its heading and buttons, what it waits for, and the view that the address names.
import { ActionCard } from "../components/action.js";
import { Batched, Button, Empty, Facts, Fold, Pager, Progress, Status, Tag, TaskLink, Time } from "../components/basics.js";
import { StopReason, TaskTable } from "../components/task-table.js";
import { Code, Input } from "../components/values.js";
import { get, path } from "../lib/api.js";
import { cost, count, duration, elapsed, hasEnded, oneLine, totalTokens } from "../lib/format.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { setQuery, taskHref } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Compare } from "./compare.js";
import { RowDetail } from "./detail.js";
import { DIALOGS } from "./dialogs.js";
import { useLiveTask, useTrace } from "./live.js";
import { Summary } from "./summary.js";
import { newRow } from "./timeline.js";
import { Waterfall } from "./waterfall.js";

/** @import { Timeline } from "./timeline.js" */
/** @typedef {{ name: keyof typeof DIALOGS, afterStep?: number }} OpenDialog */

/** @param {{ task: Api.Task, onOpen: (dialog: OpenDialog) => void }} props */
function Heading({ task, onOpen }) {
  const { usage, thread_id: thread, forked_from: fork } = task;
  const facts = {
    [task.workflow ? "Workflow" : "Agent"]: html`<a href=${path`#/agents/${task.agent}`}>${task.agent}</a>`,
    Version: html`<span class="mono" title=${task.agent_version}>${task.agent_version.slice(0, 8)}</span>`,
    Started: html`<${Time} at=${task.created_at} />`,
    Time: duration(elapsed(task)),
    Steps: !task.workflow && count(usage.steps),
    Tokens: (usage.estimated ? "about " : "") + count(totalTokens(usage)),
    Cost: usage.cost_micros != null && cost(usage.cost_micros),
    User: task.user,
    Thread: thread && html`<a href=${path`#/playground?thread=${thread}`}>${oneLine(thread, 30)}</a>`,
    Parent: task.parent_id && html`<${TaskLink} id=${task.parent_id} />`,
    "Fork of": fork && html`<${TaskLink} id=${fork.task_id} />`,
    Id: html`<span class="mono select-all">${task.id}</span>`,
  };
  /** @type {(name: OpenDialog["name"], needs: Api.Scope) => import("../lib/ui.js").Children} */
  const button = (name, needs) => html`<${Button} needs=${needs} onClick=${() => onOpen({ name })}>${name}<//>`;
  return html`
    <header class="task-heading">
      <div class="line">
        <div class="line nowrap grow">
          <${Status} status=${task.status} />
          <h1 class="clip">${oneLine(task.input) || task.agent}</h1>
          <${StopReason} task=${task} />
        </div>
        <div class="buttons">
          ${!hasEnded(task) && !task.workflow && button("Steer", "run")}
          ${!hasEnded(task) && button("Cancel", "run")}
          ${button("Replay", "read")}${button("Fork", "run")}${button("Export", "read")}
        </div>
      </div>
      <${Facts} facts=${facts} />
    </header>`;
}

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

/** @param {{ trace: { value?: Api.Trace, error?: string } }} props */
function Conversation({ trace }) {
  const item = (/** @type {Api.Message} */ { role, content, tool_calls: calls = [] }) => {
    if (role === "system") return html`<${Fold} title="System prompt"><${Input} input=${content} /><//>`;
    return html`
      <div class="card stack">
        <div><${Tag} tone=${role === "assistant" ? "busy" : "plain"}>${role}<//></div>
        ${role === "tool" ? html`<${Code} value=${content} />` : content && html`<${Input} input=${content} />`}
        ${calls.map((call) => html`<strong class="mono">${call.name}</strong><${Code} value=${call.arguments} />`)}
      </div>`;
  };
  return html`
    <div class="pane stack narrow">
      <p class="muted">The conversation as the model last saw it.</p>
      <${Progress} of=${trace} />
      <${Batched} items=${trace.value?.messages ?? []} show=${item} />
    </div>`;
}

/** @param {{ task: Api.Task, after?: string }} props */
function ChildTasks({ task, after }) {
  /** @type {() => Promise<Api.Page<Api.Task>>} */
  const load = () => get("/v1/tasks", { parent_id: task.id, limit: 50, after });
  const page = useLoad(load, [after, hasEnded(task)], (page) => (hasEnded(task) && page?.data.every(hasEnded) ? 0 : 2000));
  return html`
    <div class="pane stack">
      <${Progress} of=${page} />
      ${page.value?.data.length === 0 && html`<${Empty} title="This task has started no other" />`}
      ${page.value?.data.length ? html`<${TaskTable} tasks=${page.value.data} />` : null}
      <${Pager} page=${page.value} after=${after} />
    </div>`;
}

/** @param {{ id: string, view?: string, query: Record<string, string> }} props */
export function TaskPage({ id, view = "", query }) {
  const live = useLiveTask(id);
  const { value: task, timeline } = live;
  const [dialog, setDialog] = useState(/** @type {OpenDialog | null} */ (null));
  const trace = useTrace(id, task?.status, view);
  useTitle(oneLine(task?.input, 40) || "Task");
  if (!task) return html`<div class="page"><${Progress} of=${live} /></div>`;

  // The children of the steps that a fork copied are its origin's.
  const children = timeline.rows.filter((row) => row.childId && row.start >= Date.parse(task.created_at)).length;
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
      title: children ? `Children (${count(children)})` : "Children",
      content: html`<${ChildTasks} task=${task} after=${query.after} />`,
    },
    {
      name: "compare",
      title: "Beside its origin",
      content: task.forked_from && html`<${Compare} task=${task} fork=${task.forked_from} timeline=${timeline} />`,
    },
  ].filter(({ content }) => content);
  const current = views.find(({ name }) => name === view) ?? views[0];
  const card = (/** @type {Api.Action} */ action) =>
    html`<${ActionCard} key=${action.id} taskId=${id} action=${action} onDecided=${live.reload} />`;

  return html`
    <div class="task-page">
      <${Heading} task=${task} onOpen=${setDialog} />
      ${(live.error || task.required_actions.length > 0) && html`
        <div class="actions stack"><${Progress} of=${live} /><${Batched} items=${task.required_actions} show=${card} /></div>`}
      <nav class="tabs" aria-label="Views">
        ${views.map(({ name, title }) => html`
          <a href="${taskHref(id)}${name && `/${name}`}" aria-current=${name === current.name ? "page" : undefined}>${title}</a>`)}
      </nav>
      ${current.content}
      ${dialog && html`<${DIALOGS[dialog.name]} task=${task} afterStep=${dialog.afterStep} onClose=${() => setDialog(null)} />`}
    </div>`;
}
