// A fork beside its origin, step by step.
import { Status, Tag, TaskLink, Version } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { LoadState } from "../components/notices.js";
import { Facts, Fold } from "../components/sections.js";
import { Outcome } from "../components/values.js";
import { cost, count, oneLine, plural } from "../lib/format.js";
import { rowHref } from "../lib/route.js";
import { hasEnded, totalTokens } from "../lib/task.js";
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
        <a href=${rowHref(taskId, row.key)}>${row.title}</a>
        <span class="muted">${row.request?.model}</span>
        ${differs && html`<${Tag} tone="warn">differs<//>`}
      </div>
      ${row.text && html`<${Markdown} text=${row.text} />`}
      <${LongList} items=${row.calls} show=${call} />
    </div>`;
}

/** @param {{ title: string, task: Api.Task }} props */
function SideHeading({ title, task }) {
  const { usage } = task;
  const facts = {
    Agent: task.agent,
    Version: html`<${Version} hash=${task.agent_version} />`,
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
  if (!origin.value) return html`<div class="pane"><${LoadState} of=${origin} /></div>`;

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
      <div class="pair"><${SideHeading} title="Origin" task=${origin.value} /><${SideHeading} title="Fork" task=${task} /></div>
      ${fork.after_step > 0 && html`
        <${Fold} title="${plural(fork.after_step, "step")} in common">
          <div class="stack"><${LongList} items=${keys.slice(0, fork.after_step)} show=${pair} /></div>
        <//>`}
      ${added?.event?.type === "message.added" && html`
        <div class="pair"><div /><p class="card differs text"><strong>Added message: </strong>${added.text}</p></div>`}
      <${LongList} items=${keys.slice(fork.after_step)} show=${pair} />
    </div>`;
}
