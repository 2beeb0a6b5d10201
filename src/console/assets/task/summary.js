// The task as a whole: what was asked, what came of it, and why.
import { RequestButton } from "../components/buttons.js";
import { Chart } from "../components/chart.js";
import { Tag } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { LoadState, withCode } from "../components/notices.js";
import { Fold, Section } from "../components/sections.js";
import { Code, Content, Outcome } from "../components/values.js";
import { download, getAll, path } from "../lib/api.js";
import { bytes, compact, oneLine, words } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { hrefWith, setQuery } from "../lib/route.js";
import { hasEnded, totalTokens } from "../lib/task.js";
import { html, useEffect, useMemo } from "../lib/ui.js";

/** @import { Timeline } from "./timeline.js" */

const PLAN_MARKS = /** @type {const} */ ([["done", "✓"], ["doing", "▸"], ["todo", "○"], ["facts", "•"]]);

/** @param {{ plan: Api.Plan }} props */
const Plan = ({ plan }) => html`
  <${Section} title="Plan">
    <ul class="plan">
      ${PLAN_MARKS.map(([list, mark]) =>
        plan[list]?.map((item) => html`<li data-list=${list}><span role="img" aria-label=${list}>${mark}</span>${item}</li>`))}
    </ul>
  <//>`;

/** Links the step that a line of evidence begins with. @param {string} line */
function evidenceItem(line) {
  const [lead = "", step] = /^step (\d+)/.exec(line) ?? [];
  return html`<li>${step && html`<a href=${hrefWith({ row: `step-${step}` })}>${lead}</a>`}${line.slice(lead.length)}</li>`;
}

/** @param {Api.Diagnosis} finding */
function findingItem({ message, evidence, culprit, remedy, is_problem }) {
  const reasons = html`<ul class="evidence">${evidence.map(evidenceItem)}</ul><p>${withCode(remedy)}</p>`;
  if (!is_problem) return html`<${Fold} title=${message}>${reasons}<//>`;
  return html`
    <div class="callout warn finding">
      <p class="line"><strong>${withCode(message)}</strong><${Tag} tone="warn">${words(culprit)}<//></p>
      ${reasons}
    </div>`;
}

/** @param {{ timeline: Timeline }} props */
function TokenChart({ timeline }) {
  const { x, series, total } = useMemo(() => {
    const steps = timeline.steps.flatMap(({ step, usage }) => (step && usage ? [{ step, ...usage }] : []));
    const series = [
      { label: "Output", values: steps.map((usage) => usage.completion_tokens) },
      { label: "Input", values: steps.map((usage) => usage.prompt_tokens - usage.cached_tokens) },
      { label: "Cached input", values: steps.map((usage) => usage.cached_tokens) },
    ];
    return { x: steps.map(({ step }) => step), series, total: steps.reduce((sum, usage) => sum + totalTokens(usage), 0) };
  }, [timeline.seq]);
  if (!total) return null;
  return html`
    <${Section} title="Tokens per step">
      <${Chart} title="Tokens per step" x=${x} series=${series} format=${compact}
        onPick=${(/** @type {number} */ step) => setQuery({ row: `step-${step}` })} />
    <//>`;
}

/** @param {{ task: Api.Task }} props */
function Files({ task }) {
  /** @type {() => Promise<Api.File[]>} */
  const load = () => getAll(path`/v1/tasks/${task.id}/files`);
  const files = useLoad(load, [task.id]);
  useEffect(files.reload, [task.status, task.usage.steps]);
  const item = (/** @type {Api.File} */ { name, bytes: size }) => html`
    <div class="line">
      <${RequestButton} class="link" run=${() => download(path`/v1/tasks/${task.id}/files/${name}`, name)}>${name}<//>
      <span class="muted">${bytes(size)}</span>
    </div>`;
  if (!files.value?.length && !files.error) return null;
  return html`<${Section} title="Files"><${LoadState} of=${files} />${files.value?.map(item)}<//>`;
}

/** @param {{ task: Api.Task, timeline: Timeline }} props */
function Answer({ task, timeline }) {
  if (hasEnded(task)) return html`<${Section} title="Output"><${Outcome} task=${task} /><//>`;
  return html`
    <${Section} title="Output">
      ${timeline.draft ? html`<${Markdown} text=${timeline.draft} />` : html`<p class="muted">None yet.</p>`}
    <//>`;
}

/** @param {{ task: Api.Task, timeline: Timeline, trace: { value?: Api.Trace, error?: string } }} props */
export function Summary({ task, timeline, trace }) {
  const diagnosis = trace.value?.diagnosis.toSorted((a, b) => Number(b.is_problem) - Number(a.is_problem)) ?? [];
  const doubtful = task.unknown_calls.map(({ tool }) => tool).join(", ");
  const label = (/** @type {[string, unknown]} */ [name, value]) =>
    html`<a class="tag plain" href=${path`#/tasks?label=${`${name}=${value}`}`}>${name}=${oneLine(value)}</a>`;
  const labels = Object.entries(task.metadata);
  return html`
    <${Section} title="Input"><${Content} value=${task.input} /><//>
    <${Answer} task=${task} timeline=${timeline} />
    ${doubtful && html`<p class="callout warn">These calls may or may not have taken effect: ${doubtful}</p>`}
    ${task.partial_results.length > 0 && html`<${Fold} title="What it found before it failed"><${Code} value=${task.partial_results} /><//>`}
    <${TokenChart} timeline=${timeline} />
    ${(diagnosis.length > 0 || trace.error) && html`
      <${Section} title="Diagnosis"><${LoadState} of=${trace} /><${LongList} items=${diagnosis} show=${findingItem} /><//>`}
    ${task.plan && html`<${Plan} plan=${task.plan} />`}
    <${Files} task=${task} />
    ${labels.length > 0 && html`<${Section} title="Metadata"><div class="line">${labels.map(label)}</div><//>`}`;
}
