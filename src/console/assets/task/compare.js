// A fork beside its origin, step by step.
import { Diff } from "../components/diff.js";
import { Status, Tag, TaskLink, Version } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { LoadState } from "../components/notices.js";
import { Facts, Fold, Section } from "../components/sections.js";
import { Outcome } from "../components/values.js";
import { cost, count, duration } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { rowHref } from "../lib/route.js";
import { elapsed, hasEnded, totalTokens } from "../lib/task.js";
import { html, t, term } from "../lib/ui.js";
import { Entry } from "./conversation.js";
import { useLiveTask, useTrace } from "./live.js";
import { argumentsOf, resultOf } from "./timeline.js";

/** @import { Row, Timeline } from "./timeline.js" */

/** All that a row said and did, as text, without its times and ids. @param {Row} row @returns {string[]} */
function substance(row) {
  const parts = [row.request?.model, row.text, argumentsOf(row), resultOf(row), row.error?.message];
  const lines = parts.flatMap((part) => (part == null || part === "" ? [] : [asText(part)]));
  return [`${row.title}: ${term(row.status)}`, ...lines, ...row.calls.flatMap(substance)];
}

/** Each step or stage by its key, with the notes that led up to it. Those after the last stand alone. @param {Timeline} timeline */
function stretches(timeline) {
  const [found, notes] = [/** @type {Map<string, Row[]>} */ (new Map()), /** @type {Row[]} */ ([])];
  for (const row of timeline.entries) {
    if (row.kind === "note") notes.push(row);
    else found.set(row.key, [...notes.splice(0), row]);
  }
  return notes.length ? found.set("end", notes) : found;
}

/** @param {{ taskId: string, rows?: Row[], differs: boolean }} props */
function Side({ taskId, rows, differs }) {
  const last = rows?.at(-1);
  if (!last) return html`<p class="muted">${t("It has no such step.")}</p>`;
  return html`
    <div class="card stack ${differs ? "differs" : ""}">
      <div class="line">
        <a href=${rowHref(taskId, last.key)}>${last.title}</a>
        <span class="muted">${last.request?.model}</span>
        ${differs && html`<${Tag} tone="warn">${t("differs")}<//>`}
      </div>
      ${rows?.map((row) => html`<${Entry} taskId=${taskId} row=${row} />`)}
    </div>`;
}

/** @param {{ title: string, task: Api.Task }} props */
function SideHeading({ title, task }) {
  const { usage } = task;
  const facts = {
    [t("Agent")]: task.agent,
    [t("Version")]: html`<${Version} hash=${task.agent_version} />`,
    [t("Steps")]: usage.steps,
    [t("Time")]: duration(elapsed(task)),
    [t("Tokens")]: count(totalTokens(usage)),
    [t("Cost")]: cost(usage.cost_micros),
  };
  return html`
    <section class="card stack" aria-label=${title}>
      <div class="line"><h2>${title}</h2><${TaskLink} id=${task.id} /><${Status} status=${task.status} /></div>
      <${Facts} facts=${facts} />
      ${hasEnded(task) && html`<${Outcome} task=${task} />`}
    </section>`;
}

/** @param {{ origin: Api.Task, fork: Api.Task }} props */
function Instructions({ origin, fork }) {
  const [before, after] = [useTrace(origin), useTrace(fork)].map(({ value }) => value?.messages[0]?.content);
  if (!before || !after || before === after) return null;
  return html`<${Section} title=${t("Instructions")}><${Diff} before=${before} after=${after} /><//>`;
}

/** @param {{ task: Api.Task, fork: Api.Fork, timeline: Timeline }} props */
export function Compare({ task, fork, timeline }) {
  const origin = useLiveTask(fork.task_id);
  if (!origin.value) return html`<div class="pane"><${LoadState} of=${origin} /></div>`;

  const sides = [stretches(origin.timeline), stretches(timeline)];
  const keys = [...new Set(sides.flatMap((side) => [...side.keys()]))].sort((a, b) => Number(a === "end") - Number(b === "end"));
  const pair = (/** @type {string} */ key) => {
    const [before, after] = sides.map((side) => side.get(key));
    const [was, is] = [before, after].map((rows) => rows?.flatMap(substance).join("\n"));
    const isUnderWay = !hasEnded(task) && (!after || after.some((row) => [row, ...row.calls].some(({ end }) => end === null)));
    const differs = !isUnderWay && was !== is;
    return html`
      <div class="stack" key=${key}>
        <div class="pair">
          <${Side} taskId=${fork.task_id} rows=${before} differs=${differs && !after} />
          <${Side} taskId=${task.id} rows=${after} differs=${differs} />
        </div>
        ${differs && before && after && html`<${Diff} before=${was} after=${is} />`}
      </div>`;
  };
  return html`
    <div class="pane stack">
      <div class="pair"><${SideHeading} title=${t("Origin")} task=${origin.value} /><${SideHeading} title=${t("Fork")} task=${task} /></div>
      ${task.agent_version !== origin.value.agent_version && html`<${Instructions} origin=${origin.value} fork=${task} />`}
      ${fork.after_step > 0 && html`
        <${Fold} title=${t("{count} step in common|{count} steps in common", { count: fork.after_step })}>
          <div class="stack"><${LongList} items=${keys.slice(0, fork.after_step)} show=${pair} /></div>
        <//>`}
      <${LongList} items=${keys.slice(fork.after_step)} show=${pair} />
    </div>`;
}
