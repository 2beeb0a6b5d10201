// Something that a task waits for, with the decisions that fit it.
import { Button, lacksScope } from "../components/buttons.js";
import { Tag, TaskLink, Time } from "../components/labels.js";
import { Problem, withCode } from "../components/notices.js";
import { ApiError, path, send } from "../lib/api.js";
import { messageOf } from "../lib/format.js";
import { useSubmit } from "../lib/forms.js";
import { translateReason } from "../lib/language.js";
import { can } from "../lib/session.js";
import { html, pieces, t, useRef, useState } from "../lib/ui.js";
import { DecisionForm, typedValue } from "./form.js";
import { kindOf } from "./kinds.js";
import { outcomeOf } from "./outcome.js";
import { useResolution } from "./resolution.js";
import { Origins, Subject } from "./subject.js";

/** @import { Choice } from "./kinds.js" */
/** @import { Attempt } from "./outcome.js" */

/**
 * Sends a decision, and tells `record` what came of it.
 * @param {string} url
 * @param {{ decision: string, arguments?: unknown }} body
 * @param {(attempt: Attempt) => void} record
 */
async function sendDecision(url, body, record) {
  const note = (/** @type {Attempt["fate"]} */ fate) => record({ decision: body.decision, arguments: body.arguments, fate });
  try {
    await send("POST", url, body);
    note("taken");
  } catch (cause) {
    const { status = 0, code } = cause instanceof ApiError ? cause : {};
    if (status === 404 || code === "action_closed") return note("late");
    const [isLost, why] = [status === 0 || status >= 500, messageOf(cause)];
    if (isLost) note("lost");
    const message = isLost
      ? t("Failed to send, so your decision may not have arrived. {why}", { why })
      : t("Your decision was not taken: {why}", { why });
    throw new Error(message, { cause });
  } finally {
    dispatchEvent(new Event("decided"));
  }
}

/**
 * @param {object} props
 * @param {string} props.taskId
 * @param {Api.Action} props.action
 * @param {boolean} props.isListed Whether the server still has it as open.
 * @param {import("../lib/ui.js").Children} [props.context] Who asked for what.
 * @param {() => void} props.onDecided
 */
export function ActionCard({ taskId, action, isListed, context, onDecided }) {
  const { title, scope, choices, outcomes } = kindOf(action);
  const [open, setOpen] = useState(/** @type {Choice | null} */ (null));
  const [attempts, setAttempts] = useState(/** @type {Attempt[]} */ ([]));
  const { submit, isBusy, error, clearError } = useSubmit();
  const isClosed = !isListed || attempts.some(({ fate }) => fate !== "lost");
  const askingTask = action.child_id ?? taskId;
  const resolution = useResolution(askingTask, action.id, isClosed);
  // A refresh can drop the action before the answer comes that says whose decision it was.
  const outcome = isClosed && !isBusy ? outcomeOf(outcomes, attempts, resolution) : null;

  // A closed card keeps its height, so that those below it stay where they are.
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  const height = useRef(0);
  height.current = outcome ? height.current || (card.current?.getBoundingClientRect().height ?? 0) : 0;

  /** @param {Choice} choice @param {Record<string, string>} [fields] */
  function decide(choice, fields = {}) {
    const url = path`/v1/tasks/${taskId}/actions/${action.id}`;
    const body = () => ({ decision: choice.decision, ...(choice.field && { [choice.field]: typedValue(action, choice, fields) }) });
    submit(() => sendDecision(url, body(), (attempt) => setAttempts((earlier) => [...earlier, attempt])).finally(onDecided));
  }

  function back() {
    setOpen(null);
    clearError();
  }

  const edited = (resolution ?? attempts.find(({ fate }) => fate === "taken"))?.arguments;
  const options = action.options ?? [];
  const buttons = html`
    <div class="buttons">
      ${options.map((text) => html`
        <${Button} needs=${scope} class="primary wraps" disabled=${isBusy} onClick=${() => decide(choices[0], { text })}>${text}<//>`)}
      ${choices.map((choice, index) => html`
        <${Button} needs=${scope} class=${index + options.length === 0 ? "primary" : ""} disabled=${isBusy}
          onClick=${() => (choice.field ? setOpen(choice) : decide(choice))}>${choice.label}<//>`)}
      ${isBusy && html`<span class="muted">${t("Sending…")}</span>`}
      ${!can(scope) && html`<span class="muted">${lacksScope(scope)}</span>`}
    </div>`;
  const form = open && html`
    <${DecisionForm} action=${action} choice=${open} isBusy=${isBusy} onBack=${back}
      onSubmit=${(/** @type {Record<string, string>} */ fields) => decide(open, fields)} />`;

  return html`
    <article ref=${card} class="card action stack ${outcome?.tone ?? "warn"}" aria-label="${title}: ${action.tool}"
      style=${{ minHeight: outcome ? `${height.current}px` : "" }}>
      <header class="line">
        <${Tag} tone=${outcome ? "plain" : "warn"}>${outcome ? t("Closed") : title}<//>
        <strong class="mono text">${action.tool}</strong>
        ${action.child_id && html`
          <span class="muted">${pieces("asked by the child {task}", { task: html`<${TaskLink} id=${action.child_id} />` })}</span>`}
        ${!outcome && html`<span class="muted push">${pieces("expires {when}", { when: html`<${Time} at=${action.expires_at} />` })}</span>`}
      </header>
      ${context}
      <p class="text">${action.question ?? withCode(translateReason(action.reason))}</p>
      ${(outcome || open?.field !== "arguments") && html`<${Subject} action=${action} edited=${edited} />`}
      ${!edited && html`<${Origins} taskId=${askingTask} action=${action} />`}
      ${outcome
        ? html`<p class="outcome callout text" role=${outcome.tone === "bad" ? "alert" : "status"}>${outcome.text}</p>`
        : html`${form || buttons}<${Problem} error=${error} />`}
    </article>`;
}
