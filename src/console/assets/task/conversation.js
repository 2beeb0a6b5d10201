// What was said and done in a task, as it happened.
import { TaskFiles } from "../components/files.js";
import { Status, Tag } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { LoadState } from "../components/notices.js";
import { Fold } from "../components/sections.js";
import { Code, Content, Failure, Outcome } from "../components/values.js";
import { oneLine } from "../lib/format.js";
import { rowHref } from "../lib/route.js";
import { hasEnded } from "../lib/task.js";
import { html, t, term } from "../lib/ui.js";
import { useTrace } from "./live.js";
import { argumentsOf } from "./timeline.js";

/** @import { Row, Timeline } from "./timeline.js" */

/** @param {{ taskId: string, input: unknown, files?: Api.File[] }} props */
export const Said = ({ taskId, input, files = [] }) => html`
  <div class="said"><${Content} value=${input} /><${TaskFiles} taskId=${taskId} files=${files} /></div>`;

/** @param {{ row: Row }} props */
export const EditedTag = ({ row }) => (row.edited ? html`<${Tag} tone="good">${t("edited")}<//>` : null);

/** @param {{ taskId: string, row: Row }} props */
function CallCard({ taskId, row }) {
  const { envelope } = row;
  return html`
    <div class="card stack">
      <div class="line">
        <a class="mono text" href=${rowHref(taskId, row.key)}>${row.title}</a><${Status} status=${row.status} /><${EditedTag} row=${row} />
      </div>
      <${Code} value=${argumentsOf(row)} />
      ${row.edited && html`
        <p class="muted small text">${t("The model had asked for: {arguments}", { arguments: oneLine(row.call?.arguments, 500) })}</p>`}
      <${Failure} error=${envelope?.error} />
      ${envelope?.result != null && html`<span class="muted small">${t("Result")}</span><${Code} value=${envelope.result} />`}
    </div>`;
}

/** A step with its calls, or a note. @param {{ taskId: string, row: Row }} props */
export function Entry({ taskId, row }) {
  const { event, text } = row;
  if (event?.type === "message.added") return html`<${Said} taskId=${taskId} input=${event.input} />`;
  if (event?.type === "message.answered" && event.content) return html`<${Markdown} text=${event.content} />`;
  if (event) return html`<p class="muted small text"><strong>${row.title}</strong> ${text}</p>`;
  return html`
    ${text && html`<${Markdown} text=${text} />`}
    <${LongList} items=${row.calls} show=${(/** @type {Row} */ call) => html`<${CallCard} key=${call.key} taskId=${taskId} row=${call} />`} />`;
}

/** @param {{ task: Api.Task }} props */
function ModelsView({ task }) {
  const trace = useTrace(task);
  const item = (/** @type {Api.Message} */ { role, content, tool_calls: calls = [] }) => html`
    <div class="card stack">
      <div><${Tag} tone=${role === "assistant" ? "busy" : "plain"}>${term(role)}<//></div>
      ${role === "tool" ? html`<${Code} value=${content} />` : content && html`<${Content} value=${content} />`}
      ${calls.map((call) => html`<strong class="mono">${call.name}</strong><${Code} value=${call.arguments} />`)}
    </div>`;
  return html`<div class="stack"><${LoadState} of=${trace} /><${LongList} items=${trace.value?.messages ?? []} show=${item} /></div>`;
}

/** @param {{ task: Api.Task, timeline: Timeline }} props */
export function Conversation({ task, timeline }) {
  // The last reply of a task that has completed is its outcome, which has the citations too.
  const answer = task.status === "completed" && timeline.steps.at(-1);
  const entries = timeline.entries.filter((row) => row !== answer || row.calls.length);
  return html`
    <div class="pane stack narrow" tabindex="0">
      <${Fold} title=${t("As the model last saw it, with its instructions and earlier turns")}><${ModelsView} task=${task} /><//>
      <${Said} taskId=${task.id} input=${task.input} files=${timeline.opening?.files} />
      <${LongList} items=${entries} show=${(/** @type {Row} */ row) => html`<${Entry} key=${row.key} taskId=${task.id} row=${row} />`} />
      ${hasEnded(task) && html`<${Outcome} task=${task} />`}
    </div>`;
}
