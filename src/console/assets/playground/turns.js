// The turns of a thread.
import { ActionList } from "../actions/list.js";
import { RequestButton } from "../components/buttons.js";
import { Thumbs } from "../components/feedback.js";
import { Status } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { Problem } from "../components/notices.js";
import { Outcome } from "../components/values.js";
import { path, send } from "../lib/api.js";
import { duration } from "../lib/format.js";
import { useReloadOn } from "../lib/hooks.js";
import { rowHref, taskHref } from "../lib/route.js";
import { elapsed, hasEnded, totalTokens } from "../lib/task.js";
import { html, t, useEffect, useRef } from "../lib/ui.js";
import { EditedTag, Entry, Said } from "../task/conversation.js";
import { useLiveTask, useTimeline } from "../task/live.js";
import { Pending } from "../task/pending.js";

/** @import { Row, Timeline } from "../task/timeline.js" */

/** The input, and each call and message since, however the turn ended. @param {{ task: Api.Task, timeline: Timeline }} props */
function Course({ task, timeline }) {
  const item = (/** @type {Row} */ row) => row.event ? html`<${Entry} taskId=${task.id} row=${row} />` : html`
    <a class="line nowrap call-line" href=${rowHref(task.id, row.key)}>
      <strong class="mono clip">${row.title}</strong><span class="clip muted grow">${row.preview}</span>
      <${EditedTag} row=${row} /><${Status} status=${row.status} />
    </a>`;
  const rows = timeline.rows.filter(({ kind, event }) => kind === "call" || event?.type.startsWith("message."));
  return html`<${Said} taskId=${task.id} input=${task.input} files=${timeline.opening?.files} /><${LongList} items=${rows} show=${item} />`;
}

/** @param {{ task: Api.Task }} props */
function PastTurn({ task }) {
  const { timeline, error } = useTimeline(task.id);
  return html`<${Course} task=${task} timeline=${timeline} /><${Outcome} task=${task} /><${Problem} error=${error} />`;
}

/** @param {{ listed: Api.Task, onChanged: () => void }} props */
function LiveTurn({ listed, onChanged }) {
  const live = useLiveTask(listed.id);
  const { timeline } = live;
  const task = hasEnded(listed) ? listed : (live.value ?? listed);
  useEffect(() => void (hasEnded(task) && onChanged()), [task.status]);
  useReloadOn(live, listed);
  return html`
    <${Course} task=${task} timeline=${timeline} />
    <${ActionList} actions=${task.required_actions} taskOf=${() => task.id} onDecided=${live.reload} />
    ${hasEnded(listed) ? html`<${Outcome} task=${listed} />` : timeline.draft && html`<${Markdown} text=${timeline.draft} />`}
    <${Pending} task=${task} timeline=${timeline} />
    <${Problem} error=${live.error} />`;
}

/** A thread runs one task at a time. @param {Api.Task[]} tasks Oldest first. */
export const activeTurn = (tasks) => tasks.find((task) => !hasEnded(task));

/** @param {{ task: Api.Task, onChanged: () => void, class?: string }} props */
export const CancelButton = ({ task, onChanged, ...attributes }) => html`
  <${RequestButton} needs="run" ...${attributes} run=${() => send("POST", path`/v1/tasks/${task.id}/cancel`).then(onChanged)}>
    ${t("Cancel")}
  <//>`;

/** @param {{ tasks: Api.Task[], onChanged: () => void }} props Oldest first. */
export function Turns({ tasks, onChanged }) {
  const active = activeTurn(tasks);
  // A turn that was watched keeps its cards when it ends. One that awaits its turn opens no stream, so only one stays open.
  const watched = useRef(new Set()).current;
  if (active) watched.add(active.id);
  const content = (/** @type {Api.Task} */ task) => {
    if (watched.has(task.id)) return html`<${LiveTurn} listed=${task} onChanged=${onChanged} />`;
    return hasEnded(task) ? html`<${PastTurn} task=${task} />` : html`<${Said} taskId=${task.id} input=${task.input} />`;
  };
  return tasks.map((task) => html`
    <article key=${task.id} class="turn stack">
      ${content(task)}
      <footer class="line muted small">
        <${Status} status=${task.status} />
        ${task.agent} · ${duration(elapsed(task))} · ${t("{count} token|{count} tokens", { count: totalTokens(task.usage) })}
        <a href=${taskHref(task.id)}>${t("Open the trace")}</a>
        ${hasEnded(task) && html`<${Thumbs} task=${task} onRated=${onChanged} />`}
        ${!hasEnded(task) && task !== active && html`<${CancelButton} class="link" task=${task} onChanged=${onChanged} />`}
      </footer>
    </article>`);
}
