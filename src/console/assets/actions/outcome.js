// What a card says once its action has closed.
import { t, term } from "../lib/ui.js";

/**
 * What came of a decision sent from here. A `lost` one got no clear answer, so the server may have it.
 * @typedef {{ decision: string, arguments?: unknown, fate: "taken" | "late" | "lost" }} Attempt
 */

/** The ways in which an action ends with no decision. @type {Record<string, string>} */
const LAPSES = {
  expired: t("Expired: nobody decided in time."),
  cancelled: t("Cancelled: the task stopped first."),
};
const UNKNOWN = t("It no longer waits. Finding out why…");

/**
 * The task's own record outranks the answer to a request.
 * @param {Record<string, string>} outcomes
 * @param {Attempt[]} attempts
 * @param {Api.Resolution | undefined} resolution
 * @returns {{ tone: string, text: string }}
 */
export function outcomeOf(outcomes, attempts, resolution) {
  const taken = attempts.find(({ fate }) => fate === "taken");
  const lost = attempts.filter(({ fate }) => fate === "lost");
  const ending = resolution ?? taken;
  const byOthers = (/** @type {string} */ text) =>
    attempts.length ? { tone: "bad", text: t("Your decision did not count. {why}", { why: text }) } : { tone: "plain", text };
  if (!ending) return lost.length ? { tone: "warn", text: UNKNOWN } : byOthers(UNKNOWN);

  const { decision } = ending;
  if (decision === "erased") return { tone: "plain", text: t("Its task has been erased.") };
  if (LAPSES[decision]) return byOthers(LAPSES[decision]);
  const done = ending.arguments ? t("Approved as edited") : (outcomes[decision] ?? term(decision));
  if (taken?.decision === decision) return { tone: decision === "deny" ? "plain" : "good", text: t("{done} by you.", { done }) };
  if (lost.some((attempt) => attempt.decision === decision)) {
    return { tone: "warn", text: t("{done}, probably by you: the answer to your request was lost.", { done }) };
  }
  const [name, reason] = [resolution?.decided_by_name ?? t("someone else"), resolution?.reason];
  return byOthers(reason ? t("{done} by {name}. Their reason: {reason}", { done, name, reason }) : t("{done} by {name}.", { done, name }));
}
