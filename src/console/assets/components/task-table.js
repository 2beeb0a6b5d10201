import { cost, count, duration, gist, oneLine, words } from "../lib/format.js";
import { taskHref } from "../lib/route.js";
import { elapsed, totalTokens } from "../lib/task.js";
import { html } from "../lib/ui.js";
import { Status, Tag, Time } from "./labels.js";
import { Table } from "./lists.js";

const COLUMNS = ["Status", "Input", "Agent", "#Steps", "#Tokens", "#Cost", "#Time", "#Started"];

/** Why a task stopped, where its status does not say. @param {{ task: Api.Task }} props */
export const StopReason = ({ task: { stop_reason: reason } }) =>
  reason && reason !== "answered" && reason !== "cancelled" ? html`<${Tag} tone="warn">${words(reason)}<//>` : null;

/** @param {Api.Task} task */
const row = (task) => html`
  <tr key=${task.id} class="task-row">
    <td><${Status} status=${task.status} /></td>
    <td class="wide">
      <div class="line nowrap">
        <a class="clip row-link" data-row href=${taskHref(task.id)}>${oneLine(task.input) || "No input"}</a>
        ${task.forked_from && html`<${Tag}>fork<//>`}
        <${StopReason} task=${task} />
      </div>
      <div class="clip muted small">${gist(task.error?.message ?? task.output)}</div>
    </td>
    <td>${task.agent} ${task.workflow && html`<${Tag}>workflow<//>`}</td>
    <td class="number">${task.workflow ? "–" : count(task.usage.steps)}</td>
    <td class="number">${count(totalTokens(task.usage))}</td>
    <td class="number">${cost(task.usage.cost_micros)}</td>
    <td class="number">${duration(elapsed(task))}</td>
    <td class="number muted"><${Time} at=${task.created_at} /></td>
  </tr>`;

/** @param {Api.Task[]} tasks */
export const taskTable = (tasks) => html`<div class="tasks"><${Table} columns=${COLUMNS}>${tasks.map(row)}<//></div>`;
