// A fork beside its origin, step by step.
import { Batched, Facts, Fold, Progress, Status, Tag, TaskLink } from "../components/basics.js";
import { Markdown } from "../components/markdown.js";
import { Outcome } from "../components/values.js";
import { cost, count, hasEnded, oneLine, plural, totalTokens } from "../lib/format.js";
import { taskHref } from "../lib/route.js";
import { html } from "../lib/ui.js";
import { useLiveTask } from "./live.js";

/** @import { Row, Timeline } from "./timeline.js" */

/** What a step did, without its times and ids. @param {Row} [row] */
const substance = (row) =>
  JSON.stringify(row && [row.text, row.calls.map(({ title, call, envelope }) => [title, call?.arguments, envelope?.result, envelope?.error])]);

/** @param {{ taskId: string, row?: Row, differs: boolean }} props */
function Side({ taskId, row, differs }) {
  if (!row) return html`<div />`;
  const call = (/** @type {Row} */ { title, status, call, envelope }) => html`
    <div>
      <div class="line"><strong class="mono">${title}</strong><${Status} status=${status} /></div>
      <div class="mono text">${oneLine(call?.arguments, 500)}</div>
      ${envelope && html`<div class="mono text muted">→ ${oneLine(envelope.error?.message ?? envelope.result, 500)}</div>`}
    </div>`;
  return html`
    <div class="card stack ${differs ? "differs" : ""}">
      <div class="line">
        <a href="${taskHref(taskId)}?row=${row.key}">${row.title}</a>
        <span class="muted">${row.request?.model}</span>
        ${differs && html`<${Tag} tone="warn">differs<//>`}
      </div>
      ${row.text && html`<${Markdown} text=${row.text} />`}
      <${Batched} items=${row.calls} show=${call} />
    </div>`;
}

/** @param {{ title: string, task: Api.Task }} props */
function Heading({ title, task }) {
  const { usage } = task;
  const facts = {
    Agent: task.agent,
    Version: html`<span class="mono">${task.agent_version.slice(0, 8)}</span>`,
    Steps: usage.steps,
    Tokens: count(totalTokens(usage)),
    Cost: cost(usage.cost_micros),
  };
  return html`
    <section class="card stack" aria-label=${title}>
      <div class="line"><h2>${title}</h2><${TaskLink} id=${task.id} /><${Status} status=${task.status} /></div>
      <${Facts} facts=${facts} />
      ${hasEnded(task) && html`<${Outcome} task=${task} />`}
    </section>`;
}

/** @param {{ task: Api.Task, fork: Api.Fork, timeline: Timeline }} props */
export function Compare({ task, fork, timeline }) {
  const origin = useLiveTask(fork.task_id);
  if (!origin.value) return html`<div class="pane"><${Progress} of=${origin} /></div>`;

  const entries = [...origin.timeline.entries, ...timeline.entries];
  const keys = [...new Set(entries.filter(({ kind }) => kind !== "note").map(({ key }) => key))];
  const added = timeline.row(`event-${fork.copied_seq + 1}`);
  const pair = (/** @type {string} */ key) => {
    const [before, after] = [origin.timeline.row(key), timeline.row(key)];
    const differs = after?.status !== "running" && substance(before) !== substance(after);
    return html`
      <div class="pair" key=${key}>
        <${Side} taskId=${fork.task_id} row=${before} differs=${false} />
        <${Side} taskId=${task.id} row=${after} differs=${differs} />
      </div>`;
  };
  return html`
    <div class="pane stack">
      <div class="pair"><${Heading} title="Origin" task=${origin.value} /><${Heading} title="Fork" task=${task} /></div>
      ${fork.after_step > 0 && html`
        <${Fold} title="${plural(fork.after_step, "step")} in common">
          <div class="stack"><${Batched} items=${keys.slice(0, fork.after_step)} show=${pair} /></div>
        <//>`}
      ${added?.event?.type === "message.added" && html`
        <div class="pair"><div /><p class="card differs text"><strong>Added message: </strong>${added.text}</p></div>`}
      <${Batched} items=${keys.slice(fork.after_step)} show=${pair} />
    </div>`;
}
