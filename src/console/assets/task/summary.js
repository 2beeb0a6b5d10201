// The task as a whole: what was asked, what came of it, and why.
import { Chart } from "../components/chart.js";
import { FeedbackList, Thumbs } from "../components/feedback.js";
import { TaskFiles } from "../components/files.js";
import { Tag } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { LoadState, Warning, withCode } from "../components/notices.js";
import { Fold, Section } from "../components/sections.js";
import { Code, Content, Outcome } from "../components/values.js";
import { getAll, path } from "../lib/api.js";
import { compact, oneLine } from "../lib/format.js";
import { useLoad, useReloadOn } from "../lib/hooks.js";
import { translateFinding } from "../lib/language.js";
import { hrefWith, setQuery, tasksHref } from "../lib/route.js";
import { hasEnded, totalTokens } from "../lib/task.js";
import { html, t, term, useMemo } from "../lib/ui.js";
import { useTrace } from "./live.js";

/** @import { Timeline } from "./timeline.js" */

const PLAN_MARKS = /** @type {const} */ ([["done", "✓"], ["doing", "▸"], ["todo", "○"], ["facts", "•"]]);

/** @param {{ plan: Api.Plan }} props */
const Plan = ({ plan }) => html`
  <${Section} title=${t("Plan")}>
    <ul class="plan">
      ${PLAN_MARKS.map(([list, mark]) =>
        plan[list]?.map((item) => html`<li data-list=${list}><span role="img" aria-label=${term(list)}>${mark}</span>${item}</li>`))}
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
      <p class="line"><strong>${withCode(message)}</strong><${Tag} tone="warn">${term(culprit)}<//></p>
      ${reasons}
    </div>`;
}

/** @param {{ timeline: Timeline }} props */
function TokenChart({ timeline }) {
  const { x, series, total } = useMemo(() => {
    const steps = timeline.steps.flatMap(({ step, usage }) => (step && usage ? [{ step, ...usage }] : []));
    const series = [
      { label: t("Output"), values: steps.map((usage) => usage.completion_tokens) },
      { label: t("Input"), values: steps.map((usage) => usage.prompt_tokens - usage.cached_tokens) },
      { label: t("Cached input"), values: steps.map((usage) => usage.cached_tokens) },
    ];
    return { x: steps.map(({ step }) => step), series, total: steps.reduce((sum, usage) => sum + totalTokens(usage), 0) };
  }, [timeline.seq]);
  if (!total) return null;
  return html`
    <${Section} title=${t("Tokens per step")}>
      <${Chart} title=${t("Tokens per step")} x=${x} series=${series} format=${compact}
        onPick=${(/** @type {number} */ step) => setQuery({ row: `step-${step}` })} />
    <//>`;
}

/** @param {{ task: Api.Task }} props */
function Files({ task }) {
  /** @type {() => Promise<Api.File[]>} */
  const load = () => getAll(path`/v1/tasks/${task.id}/files`);
  const files = useLoad(load, [task.id]);
  useReloadOn(files, `${task.status} ${task.usage.steps}`);
  if (!files.value?.length && !files.error) return null;
  return html`<${Section} title=${t("Files")}><${LoadState} of=${files} /><${TaskFiles} taskId=${task.id} files=${files.value ?? []} /><//>`;
}

/** @param {{ task: Api.Task }} props */
function Diagnosis({ task }) {
  const trace = useTrace(task);
  const findings = trace.value?.diagnosis.map(translateFinding).sort((a, b) => Number(b.is_problem) - Number(a.is_problem)) ?? [];
  if (!findings.length && !trace.error) return null;
  return html`<${Section} title=${t("Diagnosis")}><${LoadState} of=${trace} /><${LongList} items=${findings} show=${findingItem} /><//>`;
}

/** @param {{ task: Api.Task, timeline: Timeline, onRated: () => void }} props */
function Answer({ task, timeline, onRated }) {
  const draft = timeline.draft ? html`<${Markdown} text=${timeline.draft} />` : html`<p class="muted">${t("None yet.")}</p>`;
  return html`
    <${Section} title=${t("Output")} aside=${hasEnded(task) && html`<${Thumbs} task=${task} onRated=${onRated} />`}>
      ${hasEnded(task) ? html`<${Outcome} task=${task} /><${FeedbackList} task=${task} />` : draft}
    <//>`;
}

/** @param {{ task: Api.Task, timeline: Timeline, onRated: () => void }} props */
export function Summary({ task, timeline, onRated }) {
  const doubtful = task.unknown_calls.map(({ tool }) => tool).join(", ");
  const label = (/** @type {[string, unknown]} */ [name, value]) =>
    html`<a class="tag plain" href=${tasksHref({ label: `${name}=${value}` })}>${name}=${oneLine(value)}</a>`;
  const labels = Object.entries(task.metadata);
  return html`
    <${Section} title=${t("Input")}><${Content} value=${task.input} /><//>
    <${Answer} task=${task} timeline=${timeline} onRated=${onRated} />
    <${Warning} text=${doubtful && t("These calls may or may not have taken effect: {tools}", { tools: doubtful })} />
    ${task.partial_results.length > 0 && html`
      <${Fold} title=${t("What it found before it failed")}><${Code} value=${task.partial_results} /><//>`}
    <${TokenChart} timeline=${timeline} />
    <${Diagnosis} task=${task} />
    ${task.plan && html`<${Plan} plan=${task.plan} />`}
    <${Files} task=${task} />
    ${labels.length > 0 && html`<${Section} title=${t("Metadata")}><div class="line">${labels.map(label)}</div><//>`}`;
}
