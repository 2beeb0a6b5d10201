import { Button } from "../components/buttons.js";
import { Status, TaskLink, Time, Version } from "../components/labels.js";
import { Facts } from "../components/sections.js";
import { StopReason } from "../components/task-table.js";
import { path } from "../lib/api.js";
import { cost, count, duration, oneLine } from "../lib/format.js";
import { elapsed, hasEnded, totalTokens } from "../lib/task.js";
import { html } from "../lib/ui.js";

/** @import { OpenDialog } from "./dialogs.js" */

/** @param {{ task: Api.Task, onOpen: (dialog: OpenDialog) => void }} props */
export function TaskHeading({ task, onOpen }) {
  const { usage, thread_id: thread, forked_from: fork } = task;
  const facts = {
    [task.workflow ? "Workflow" : "Agent"]: html`<a href=${path`#/agents/${task.agent}`}>${task.agent}</a>`,
    Version: html`<${Version} hash=${task.agent_version} />`,
    Started: html`<${Time} at=${task.created_at} />`,
    Time: duration(elapsed(task)),
    Steps: !task.workflow && count(usage.steps),
    Tokens: (usage.estimated ? "about " : "") + count(totalTokens(usage)),
    Cost: usage.cost_micros != null && cost(usage.cost_micros),
    User: task.user,
    Thread: thread && html`<a href=${path`#/playground?thread=${thread}`}>${oneLine(thread, 30)}</a>`,
    Parent: task.parent_id && html`<${TaskLink} id=${task.parent_id} />`,
    "Fork of": fork && html`<${TaskLink} id=${fork.task_id} />`,
    Id: html`<span class="mono select-all">${task.id}</span>`,
  };
  /** @type {(name: OpenDialog["name"], needs: Api.Scope) => import("../lib/ui.js").Children} */
  const button = (name, needs) => html`<${Button} needs=${needs} onClick=${() => onOpen({ name })}>${name}<//>`;
  return html`
    <header class="task-heading">
      <div class="line">
        <div class="line nowrap grow">
          <${Status} status=${task.status} />
          <h1 class="clip">${oneLine(task.input) || task.agent}</h1>
          <${StopReason} task=${task} />
        </div>
        <div class="buttons">
          ${!hasEnded(task) && !task.workflow && button("Steer", "run")}
          ${!hasEnded(task) && button("Cancel", "run")}
          ${button("Replay", "read")}${button("Fork", "run")}${button("Export", "read")}
        </div>
      </div>
      <${Facts} facts=${facts} />
    </header>`;
}
