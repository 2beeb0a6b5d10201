// The turns of a thread in the playground.
import { ActionList } from "../components/action-list.js";
import { RequestButton } from "../components/buttons.js";
import { Status } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { Problem } from "../components/notices.js";
import { Fold } from "../components/sections.js";
import { Content, Outcome } from "../components/values.js";
import { path, send } from "../lib/api.js";
import { count, duration, plural } from "../lib/format.js";
import { rowHref, taskHref } from "../lib/route.js";
import { elapsed, hasEnded, totalTokens } from "../lib/task.js";
import { html, useEffect, useRef } from "../lib/ui.js";
import { useLiveTask, useTimeline } from "../task/live.js";

/** @import { Row, Timeline } from "../task/timeline.js" */

/** @param {{ taskId: string, timeline: Timeline }} props */
function CallList({ taskId, timeline }) {
  const line = (/** @type {Row} */ { key, title, status, preview }) => html`
    <a class="line nowrap call-line" href=${rowHref(taskId, key)}>
      <strong class="mono">${title}</strong><span class="clip muted grow">${preview}</span><${Status} status=${status} />
    </a>`;
  return html`<${LongList} items=${timeline.rows.filter(({ kind }) => kind === "call")} show=${line} />`;
}

/** @param {{ taskId: string }} props */
function PastCalls({ taskId }) {
  const { timeline, error } = useTimeline(taskId);
  return html`<div class="stack"><${Problem} error=${error} /><${CallList} taskId=${taskId} timeline=${timeline} /></div>`;
}

/** @param {{ listed: Api.Task, onEnded: () => void }} props */
function LiveReply({ listed, onEnded }) {
  const { value = listed, timeline, error, reload } = useLiveTask(listed.id);
  const task = hasEnded(listed) ? listed : value;
  useEffect(() => void (hasEnded(task) && onEnded()), [task.status]);
  return html`
    <${CallList} taskId=${task.id} timeline=${timeline} />
    <${ActionList} isBare actions=${task.required_actions} taskOf=${() => task.id} onDecided=${reload} />
    ${hasEnded(listed) ? html`<${Outcome} task=${listed} />` : timeline.draft && html`<${Markdown} text=${timeline.draft} />`}
    <${Problem} error=${error} />`;
}

/** @param {{ task: Api.Task }} props */
const PastReply = ({ task }) => html`
  ${task.usage.steps > 1 && html`<${Fold} title=${plural(task.usage.steps, "step")}><${PastCalls} taskId=${task.id} /><//>`}
  <${Outcome} task=${task} />`;

/** A thread runs one task at a time. @param {Api.Task[]} tasks Oldest first. */
export const activeTurn = (tasks) => tasks.find((task) => !hasEnded(task));

/** @param {{ task: Api.Task, onEnded: () => void, class?: string }} props */
export const CancelButton = ({ task, onEnded, ...attributes }) => html`
  <${RequestButton} needs="run" ...${attributes} run=${() => send("POST", path`/v1/tasks/${task.id}/cancel`).then(onEnded)}>Cancel<//>`;

/** @param {{ tasks: Api.Task[], onEnded: () => void }} props Oldest first. */
export function Turns({ tasks, onEnded }) {
  const active = activeTurn(tasks);
  // A turn that was watched keeps its calls and cards when it ends. Its stream closes, so only one is open.
  const watched = useRef(new Set()).current;
  if (active) watched.add(active.id);
  return tasks.map((task) => html`
    <article key=${task.id} class="turn stack">
      <div class="said"><${Content} value=${task.input} /></div>
      ${watched.has(task.id)
        ? html`<${LiveReply} listed=${task} onEnded=${onEnded} />`
        : hasEnded(task) && html`<${PastReply} task=${task} />`}
      <footer class="line muted small">
        <${Status} status=${task.status} />
        ${task.agent} · ${duration(elapsed(task))} · ${count(totalTokens(task.usage))} tokens
        <a href=${taskHref(task.id)}>Open the trace</a>
        ${!hasEnded(task) && task !== active && html`<${CancelButton} class="link" task=${task} onEnded=${onEnded} />`}
      </footer>
    </article>`);
}
