import { cost, count, duration, gist, oneLine } from "../lib/format.js";
import { explain } from "../lib/language.js";
import { taskHref } from "../lib/route.js";
import { elapsed, totalTokens, verdictOf } from "../lib/task.js";
import { html, t, term } from "../lib/ui.js";
import { Status, Tag, Time } from "./labels.js";
import { numeric, Table } from "./lists.js";

const COLUMNS = [t("Status"), t("Input"), t("Agent"), ...[t("Steps"), t("Tokens"), t("Cost"), t("Time"), t("Started")].map(numeric)];

/** Why a task stopped, where its status does not say. @param {{ task: Api.Task }} props */
export const StopReason = ({ task: { stop_reason: reason } }) =>
  reason && reason !== "answered" && reason !== "cancelled" ? html`<${Tag} tone="warn">${term(reason)}<//>` : null;

/** @param {Api.Task} task */
const row = (task) => html`
  <tr key=${task.id} class="linked-row">
    <td><${Status} status=${task.status} /></td>
    <td class="wide">
      <div class="line nowrap">
        <a class="clip row-link" data-row href=${taskHref(task.id)}>${oneLine(task.input) || t("No input")}</a>
        ${task.forked_from && html`<${Tag}>${t("fork")}<//>`}
        ${task.parent_id && html`<${Tag}>${t("child")}<//>`}
        ${verdictOf(task) === "bad" && html`<${Tag} tone="bad">${t("rated bad")}<//>`}
        <${StopReason} task=${task} />
      </div>
      <div class="clip muted small">${gist(task.error ? explain(task.error) : task.output)}</div>
    </td>
    <td>${task.agent} ${task.workflow && html`<${Tag}>${term("workflow")}<//>`}</td>
    <td class="number">${task.workflow ? "–" : count(task.usage.steps)}</td>
    <td class="number">${count(totalTokens(task.usage))}</td>
    <td class="number">${cost(task.usage.cost_micros)}</td>
    <td class="number">${duration(elapsed(task))}</td>
    <td class="number muted"><${Time} at=${task.created_at} /></td>
  </tr>`;

/** @param {Api.Task[]} tasks */
export const taskTable = (tasks) => html`<${Table} folds columns=${COLUMNS}>${tasks.map(row)}<//>`;
