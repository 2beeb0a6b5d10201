// The kinds of action, and the decisions that fit each.
import { t } from "../lib/ui.js";

/**
 * A decision. One with a `field` first opens a form that has the `prompt`.
 * @typedef {{ label: string, decision: string, field?: "arguments" | "result" | "reason" | "value", prompt?: string }} Choice
 * @typedef {{ title: string, scope: Api.Scope, choices: Choice[], outcomes: Record<string, string> }} Kind
 */

const RESULT_PROMPT = t("Its result, as JSON or text. Put text that begins with { or [ in quotes.");
const REASON_PROMPT = t("A reason for the model (optional)");

/** @type {Record<string, Kind>} */
const KINDS = {
  approval: {
    title: t("Needs approval"),
    scope: "approve",
    choices: [
      { label: t("Approve"), decision: "approve" },
      { label: t("Edit and approve"), decision: "approve", field: "arguments", prompt: t("The arguments to run it with") },
      { label: t("Deny"), decision: "deny", field: "reason", prompt: REASON_PROMPT },
    ],
    outcomes: { approve: t("Approved"), deny: t("Denied") },
  },
  in_doubt: {
    title: t("Did this write happen?"),
    scope: "approve",
    choices: [
      { label: t("It happened"), decision: "result", field: "result", prompt: RESULT_PROMPT },
      { label: t("It did not: send it again"), decision: "retry" },
      { label: t("Leave it unknown"), decision: "deny" },
    ],
    outcomes: { result: t("Marked as having happened"), retry: t("Marked to be sent again"), deny: t("Left unknown") },
  },
  question: {
    title: t("Asks its user"),
    scope: "run",
    choices: [
      { label: t("Give an answer"), decision: "result", field: "result", prompt: t("The answer") },
      { label: t("Decline"), decision: "deny", field: "reason", prompt: REASON_PROMPT },
    ],
    outcomes: { result: t("Answered"), deny: t("Declined") },
  },
  credential: {
    title: t("Needs its user's credential"),
    scope: "run",
    choices: [
      { label: t("Enter it"), decision: "retry", field: "value", prompt: t("The secret. Only this task gets it, and it is never shown again.") },
      { label: t("Try again"), decision: "retry" },
      { label: t("Go on without it"), decision: "deny" },
    ],
    outcomes: { retry: t("Sent again"), deny: t("Given up") },
  },
  client_tool: {
    title: t("Waits for your program"),
    scope: "run",
    choices: [
      { label: t("Give a result"), decision: "result", field: "result", prompt: RESULT_PROMPT },
      { label: t("Report a failure"), decision: "deny", field: "reason", prompt: t("What went wrong (optional)") },
    ],
    outcomes: { result: t("Answered"), deny: t("Reported as failed") },
  },
};

/** A later release may add kinds. @param {Api.Action} action @returns {Kind} */
export const kindOf = ({ type }) => KINDS[type] ?? { title: type, scope: "approve", choices: [], outcomes: {} };
