// Something that a task waits for, with the decisions that fit it.
import { ApiError, path, send } from "../lib/api.js";
import { messageOf, words } from "../lib/format.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { parseJson, parseTyped, prettyJson } from "../lib/json.js";
import { useResolution } from "../lib/resolution.js";
import { can } from "../lib/session.js";
import { html, useRef, useState } from "../lib/ui.js";
import { Button } from "./buttons.js";
import { Tag, TaskLink, Time } from "./labels.js";
import { Problem, withCode } from "./notices.js";
import { Code } from "./values.js";

/**
 * A decision. One with a `field` first opens a form that has the `prompt`.
 * @typedef {{ label: string, decision: string, field?: "arguments" | "result" | "reason", prompt?: string }} Choice
 */

const RESULT_PROMPT = "Its result, as JSON or text. Put text that begins with { or [ in quotes.";

/** @type {Record<string, { title: string, scope: Api.Scope, choices: Choice[], outcomes: Record<string, string> }>} */
const KINDS = {
  approval: {
    title: "Needs approval",
    scope: "approve",
    choices: [
      { label: "Approve", decision: "approve" },
      { label: "Edit and approve", decision: "approve", field: "arguments", prompt: "The arguments to run it with" },
      { label: "Deny", decision: "deny", field: "reason", prompt: "A reason for the model (optional)" },
    ],
    outcomes: { approve: "Approved", deny: "Denied" },
  },
  in_doubt: {
    title: "Did this write happen?",
    scope: "approve",
    choices: [
      { label: "It happened", decision: "result", field: "result", prompt: RESULT_PROMPT },
      { label: "It did not: send it again", decision: "retry" },
      { label: "Leave it unknown", decision: "deny" },
    ],
    outcomes: { result: "Marked as having happened", retry: "Marked to be sent again", deny: "Left unknown" },
  },
  question: {
    title: "Asks its user",
    scope: "run",
    choices: [
      { label: "Answer", decision: "result", field: "result", prompt: "The answer" },
      { label: "Decline", decision: "deny", field: "reason", prompt: "A reason for the model (optional)" },
    ],
    outcomes: { result: "Answered", deny: "Declined" },
  },
  credential: {
    title: "Needs its user's credential",
    scope: "run",
    choices: [
      { label: "Try again", decision: "retry" },
      { label: "Go on without it", decision: "deny" },
    ],
    outcomes: { retry: "Sent again", deny: "Given up" },
  },
  client_tool: {
    title: "Waits for your program",
    scope: "run",
    choices: [
      { label: "Give a result", decision: "result", field: "result", prompt: RESULT_PROMPT },
      { label: "Report a failure", decision: "deny", field: "reason", prompt: "What went wrong (optional)" },
    ],
    outcomes: { result: "Answered", deny: "Reported as failed" },
  },
};

/** The ways in which an action ends with no decision. @type {Record<string, string>} */
const LAPSES = {
  expired: "Expired: nobody decided in time.",
  cancelled: "Cancelled: the task stopped first.",
};
/** Where an argument stands, and the tone for that. @type {Record<string, string[]>} */
const ORIGINS = {
  user: ["in the user's words", "good"],
  trusted: ["in a trusted source", "good"],
  model: ["made by the model", "plain"],
  outside: ["only in outside text", "warn"],
};
const UNKNOWN = "It no longer waits. Finding out why…";

/**
 * What came of a decision sent from here. A `lost` one got no clear answer, so the server may have it.
 * @typedef {{ decision: string, arguments?: unknown, fate: "taken" | "late" | "lost" }} Attempt
 */

/**
 * What a closed card says. The task's own record outranks the answer to a request.
 * @param {Record<string, string>} outcomes
 * @param {Attempt[]} attempts
 * @param {Api.Resolution | undefined} resolution
 * @returns {{ tone: string, text: string }}
 */
function outcomeOf(outcomes, attempts, resolution) {
  const taken = attempts.find(({ fate }) => fate === "taken");
  const lost = attempts.filter(({ fate }) => fate === "lost");
  const ending = resolution ?? taken;
  /** @param {string} text */
  const byOthers = (text) => (attempts.length ? { tone: "bad", text: `Your decision did not count. ${text}` } : { tone: "plain", text });
  if (!ending) return lost.length ? { tone: "warn", text: UNKNOWN } : byOthers(UNKNOWN);

  const { decision } = ending;
  if (decision === "erased") return { tone: "plain", text: "Its task has been erased." };
  if (LAPSES[decision]) return byOthers(LAPSES[decision]);
  const done = `${outcomes[decision] ?? words(decision)}${ending.arguments ? " as edited" : ""}`;
  if (taken?.decision === decision) return { tone: decision === "deny" ? "plain" : "good", text: `${done} by you.` };
  if (lost.some((attempt) => attempt.decision === decision)) {
    return { tone: "warn", text: `${done}, probably by you: the answer to your request was lost.` };
  }
  return byOthers(`${done} by ${resolution?.decided_by_name ?? "someone else"}.${resolution?.reason ? ` Their reason: ${resolution.reason}` : ""}`);
}

/** @param {Api.Action} action @param {Choice["field"]} field @param {string} text */
function fieldValue(action, field, text) {
  if (field === "reason") return text || undefined;
  if (action.type === "question" && !action.schema) return text;
  // A slip in an object or array must not reach the model as text.
  if (field === "arguments" || /^\s*[{[]/.test(text)) return parseTyped(text);
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/**
 * @param {object} props
 * @param {string} props.taskId
 * @param {Api.Action} props.action
 * @param {boolean} props.isListed Whether the server still has it as open.
 * @param {import("../lib/ui.js").Children} [props.origin]
 * @param {() => void} props.onDecided
 */
export function ActionCard({ taskId, action, isListed, origin, onDecided }) {
  const { title, scope, choices, outcomes } = KINDS[action.type] ?? { title: action.type, scope: "approve", choices: [], outcomes: {} };
  const [open, setOpen] = useState(/** @type {Choice | null} */ (null));
  const [attempts, setAttempts] = useState(/** @type {Attempt[]} */ ([]));
  const { submit, isBusy, error, clearError } = useSubmit();
  const isClosed = !isListed || attempts.some(({ fate }) => fate !== "lost");
  const resolution = useResolution(action.child_id ?? taskId, action.id, isClosed);
  // A refresh can drop the action before the answer comes that says whose decision it was.
  const outcome = isClosed && !isBusy ? outcomeOf(outcomes, attempts, resolution) : null;

  // A closed card keeps its height, so that those below it stay where they are.
  const card = useRef(/** @type {HTMLElement | null} */ (null));
  const height = useRef(0);
  height.current = outcome ? height.current || (card.current?.getBoundingClientRect().height ?? 0) : 0;

  const decide = (/** @type {Choice} */ { decision, field }, text = "") =>
    submit(async () => {
      const body = { decision, ...(field && { [field]: fieldValue(action, field, text) }) };
      const record = (/** @type {Attempt["fate"]} */ fate) => setAttempts((earlier) => [...earlier, { ...body, fate }]);
      try {
        await send("POST", path`/v1/tasks/${taskId}/actions/${action.id}`, body);
        record("taken");
      } catch (cause) {
        const status = cause instanceof ApiError ? cause.status : 0;
        if (status === 404 || status === 409) return record("late");
        const isLost = status === 0 || status >= 500;
        if (isLost) record("lost");
        const lead = isLost ? "Failed to send, so your decision may not have arrived." : "Your decision was not taken:";
        throw new Error(`${lead} ${messageOf(cause)}`, { cause });
      } finally {
        dispatchEvent(new Event("decided"));
        onDecided();
      }
    });

  function back() {
    setOpen(null);
    clearError();
  }

  const isEditing = !outcome && open?.field === "arguments";
  const edited = (resolution ?? attempts.find(({ fate }) => fate === "taken"))?.arguments;
  const sending = isBusy && html`<span class="muted">Sending…</span>`;
  const button = (/** @type {Choice} */ choice, /** @type {number} */ index) => html`
    <${Button} needs=${scope} class=${index === 0 ? "primary" : ""} disabled=${isBusy}
      onClick=${() => (choice.field ? setOpen(choice) : decide(choice))}>${choice.label}<//>`;
  const form = open && html`
    <form class="stack" onSubmit=${onFields(({ text }) => decide(open, text))}>
      <label>${open.prompt}
        <textarea name="text" class="mono" rows=${isEditing ? 6 : 2} ref=${focus}
          defaultValue=${isEditing ? prettyJson(action.arguments) : ""} />
      </label>
      <div class="buttons">
        <button class="primary" disabled=${isBusy}>${isEditing ? "Approve as edited" : open.label}</button>
        <${Button} disabled=${isBusy} onClick=${back}>Back<//>
        ${sending}
      </div>
    </form>`;
  const controls = form || html`
    <div class="buttons">
      ${choices.map(button)}
      ${sending}
      ${!can(scope) && html`<span class="muted">This key lacks the ${scope} scope.</span>`}
    </div>`;

  return html`
    <article ref=${card} class="card action stack ${outcome?.tone ?? "warn"}" aria-label="${title}: ${action.tool}"
      style=${{ minHeight: outcome ? `${height.current}px` : "" }}>
      <header class="line">
        <${Tag} tone=${outcome ? "plain" : "warn"}>${outcome ? "Closed" : title}<//>
        <strong class="mono">${action.tool}</strong>
        ${origin}
        ${action.child_id && html`<span class="muted">asked by the child <${TaskLink} id=${action.child_id} /></span>`}
        ${!outcome && html`<span class="muted push">expires <${Time} at=${action.expires_at} /></span>`}
      </header>
      <p class="text">${withCode(action.reason)}</p>
      ${!isEditing && html`<${Code} value=${edited ?? action.schema ?? action.arguments} />`}
      ${!edited && action.origins && html`<p class="line">${Object.entries(action.origins).map(originTag)}</p>`}
      ${outcome
        ? html`<p class="outcome callout text" role=${outcome.tone === "bad" ? "alert" : "status"}>${outcome.text}</p>`
        : html`${controls}<${Problem} error=${error} />`}
    </article>`;
}

/** @param {[string, string]} entry */
function originTag([argument, origin]) {
  const [text, tone] = ORIGINS[origin] ?? [origin, "plain"];
  return html`<${Tag} tone=${tone}>${argument}: ${text}<//>`;
}

/** @param {HTMLElement | null} element */
function focus(element) {
  // A ref is set before its element is in the page.
  queueMicrotask(() => element?.focus());
}
