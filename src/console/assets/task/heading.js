import { Button } from "../components/buttons.js";
import { AgentLink, Status, TaskLink, Time, UserLink, Version } from "../components/labels.js";
import { Facts } from "../components/sections.js";
import { StopReason } from "../components/task-table.js";
import { path } from "../lib/api.js";
import { cost, count, duration, oneLine, shortId, tokens } from "../lib/format.js";
import { threadHref } from "../lib/route.js";
import { elapsed, hasEnded, totalTokens } from "../lib/task.js";
import { html, t } from "../lib/ui.js";

/** @import { OpenDialog } from "./dialogs.js" */

/** @param {{ task: Api.Task, status: string, onOpen: (dialog: OpenDialog) => void }} props */
export function TaskHeading({ task, status, onOpen }) {
  const { usage, thread_id: thread, forked_from: fork, batch_id: batch } = task;
  const facts = {
    [task.workflow ? t("Workflow") : t("Agent")]: html`<${AgentLink} name=${task.agent} />`,
    [t("Version")]: html`<${Version} hash=${task.agent_version} />`,
    [t("Started")]: html`<${Time} at=${task.created_at} />`,
    [t("Time")]: duration(elapsed(task)),
    [t("Steps")]: !task.workflow && count(usage.steps),
    [t("Tokens")]: tokens(usage, totalTokens(usage)),
    [t("Cost")]: usage.cost_micros == null ? totalTokens(usage) > 0 && t("unknown") : cost(usage.cost_micros),
    [t("User")]: task.user && html`<${UserLink} user=${task.user} />`,
    [t("Thread")]: thread && html`<a href=${threadHref(thread)}>${oneLine(thread, 30)}</a>`,
    [t("Batch")]: batch && html`<a class="mono" href=${path`#/batches/${batch}`}>${shortId(batch)}</a>`,
    [t("Parent")]: task.parent_id && html`<${TaskLink} id=${task.parent_id} />`,
    [t("Fork of")]: fork && html`<${TaskLink} id=${fork.task_id} />`,
    [t("Id")]: html`<span class="mono select-all">${task.id}</span>`,
  };
  /** @type {[OpenDialog["name"], string, Api.Scope, boolean][]} */
  const buttons = [
    ["steer", t("Steer"), "run", !hasEnded(task) && !task.workflow],
    ["cancel", t("Cancel"), "run", !hasEnded(task)],
    ["retry", t("Retry"), "run", task.status === "failed" && !task.parent_id],
    ["case", t("Make a test case"), "read", hasEnded(task) && !task.workflow],
    ["replay", t("Replay"), "read", true],
    ["fork", t("Fork"), "run", true],
    ["export", t("Export"), "read", true],
  ];
  return html`
    <header class="task-heading">
      <div class="line">
        <div class="line nowrap grow">
          <${Status} status=${status} />
          <h1 class="clip">${oneLine(task.input) || task.agent}</h1>
          <${StopReason} task=${task} />
        </div>
        <div class="buttons">
          ${buttons.map(([name, label, needs, isOffered]) =>
            isOffered && html`<${Button} key=${name} needs=${needs} onClick=${() => onOpen({ name })}>${label}<//>`)}
        </div>
      </div>
      <${Facts} facts=${facts} />
    </header>`;
}
