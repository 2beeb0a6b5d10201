// Something that a task waits for, with the decisions that fit it.
import { path, send } from "../lib/api.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { parseJson, parseTyped, prettyJson } from "../lib/json.js";
import { can } from "../lib/session.js";
import { html, useState } from "../lib/ui.js";
import { Button } from "./buttons.js";
import { Tag, TaskLink, Time } from "./labels.js";
import { Problem, withCode } from "./notices.js";
import { Code } from "./values.js";

/**
 * A decision. One with a `field` first opens a form that has the `prompt`.
 * @typedef {{ label: string, decision: string, field?: "arguments" | "result" | "reason", prompt?: string }} Choice
 */

const RESULT_PROMPT = "Its result, as JSON or text. Put text that begins with { or [ in quotes.";

/** @type {Record<string, { title: string, scope: Api.Scope, choices: Choice[] }>} */
const KINDS = {
  approval: {
    title: "Needs approval",
    scope: "approve",
    choices: [
      { label: "Approve", decision: "approve" },
      { label: "Edit and approve", decision: "approve", field: "arguments", prompt: "The arguments to run it with" },
      { label: "Deny", decision: "deny", field: "reason", prompt: "A reason for the model (optional)" },
    ],
  },
  in_doubt: {
    title: "Did this write happen?",
    scope: "approve",
    choices: [
      { label: "It happened", decision: "result", field: "result", prompt: RESULT_PROMPT },
      { label: "It did not: send it again", decision: "retry" },
      { label: "Leave it unknown", decision: "deny" },
    ],
  },
  client_tool: {
    title: "Waits for your program",
    scope: "run",
    choices: [
      { label: "Give a result", decision: "result", field: "result", prompt: RESULT_PROMPT },
      { label: "Report a failure", decision: "deny", field: "reason", prompt: "What went wrong (optional)" },
    ],
  },
};

/** @param {Choice["field"]} field @param {string} text */
function fieldValue(field, text) {
  if (field === "reason") return text || undefined;
  // A slip in an object or array must not reach the model as text.
  if (field === "arguments" || /^\s*[{[]/.test(text)) return parseTyped(text);
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** @param {{ taskId: string, action: Api.Action, origin?: import("../lib/ui.js").Children, onDecided: () => void }} props */
export function ActionCard({ taskId, action, origin, onDecided }) {
  const { title, scope, choices } = KINDS[action.type] ?? { title: action.type, scope: "approve", choices: [] };
  const [open, setOpen] = useState(/** @type {Choice | null} */ (null));
  const [isDecided, setDecided] = useState(false);
  const { submit, isBusy, error, clearError } = useSubmit();

  const decide = (/** @type {Choice} */ { decision, field }, text = "") =>
    submit(async () => {
      const body = { decision, ...(field && { [field]: fieldValue(field, text) }) };
      await send("POST", path`/v1/tasks/${taskId}/actions/${action.id}`, body);
      setDecided(true);
      dispatchEvent(new Event("decided"));
      onDecided();
    });

  function back() {
    setOpen(null);
    clearError();
  }

  const isEditing = open?.field === "arguments";
  const button = (/** @type {Choice} */ choice, /** @type {number} */ index) => html`
    <${Button} needs=${scope} class=${index === 0 ? "primary" : ""} disabled=${isBusy || isDecided}
      onClick=${() => (choice.field ? setOpen(choice) : decide(choice))}>${choice.label}<//>`;
  const form = open && html`
    <form class="stack" onSubmit=${onFields(({ text }) => decide(open, text))}>
      <label>${open.prompt}
        <textarea name="text" class="mono" rows=${isEditing ? 6 : 2} ref=${focus}
          defaultValue=${isEditing ? prettyJson(action.arguments) : ""} />
      </label>
      <${Problem} error=${error} />
      <div class="buttons">
        <button class="primary" disabled=${isBusy || isDecided}>${isEditing ? "Approve as edited" : open.label}</button>
        <${Button} onClick=${back}>Back<//>
      </div>
    </form>`;

  return html`
    <article class="card action stack" aria-label="${title}: ${action.tool}">
      <header class="line">
        <${Tag} tone="warn">${title}<//>
        <strong class="mono">${action.tool}</strong>
        ${origin}
        ${action.child_id && html`<span class="muted">asked by the child <${TaskLink} id=${action.child_id} /></span>`}
        <span class="muted push">expires <${Time} at=${action.expires_at} /></span>
      </header>
      <p class="text">${withCode(action.reason)}</p>
      ${!isEditing && html`<${Code} value=${action.arguments} />`}
      ${form || html`
        <${Problem} error=${error} />
        <div class="buttons">
          ${choices.map(button)}
          ${!can(scope) && html`<span class="muted">This key lacks the ${scope} scope.</span>`}
        </div>`}
    </article>`;
}

/** @param {HTMLElement | null} element */
function focus(element) {
  // A ref is set before its element is in the page.
  queueMicrotask(() => element?.focus());
}
