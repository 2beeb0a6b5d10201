// What an action is about: the call's arguments and where each came from, or the secret that is needed.
import { Tag } from "../components/labels.js";
import { Code } from "../components/values.js";
import { rowHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";

/** Where an argument stands, and the tone for that. @type {Record<string, string[]>} */
const ORIGINS = {
  user: [t("in the user's words"), "good"],
  trusted: [t("in a trusted source"), "good"],
  model: [t("made by the model"), "plain"],
  outside: [t("only in outside text"), "warn"],
};

/** @param {{ taskId: string, action: Api.Action }} props */
export function Origins({ taskId, action: { origins = {}, origin_calls: calls = {} } }) {
  const tag = (/** @type {[string, string]} */ [argument, origin]) => {
    const [text, tone] = ORIGINS[origin] ?? [origin, "plain"];
    const label = `${argument}: ${text}`;
    return Object.hasOwn(calls, argument)
      ? html`<a class="tag wraps ${tone}" href=${rowHref(taskId, `call-${calls[argument]}`)} title=${t("Open the call that brought it")}>${label} ↗</a>`
      : html`<${Tag} tone="wraps ${tone}">${label}<//>`;
  };
  return Object.keys(origins).length ? html`<p class="line">${Object.entries(origins).map(tag)}</p>` : null;
}

/** @param {{ action: Api.Action, edited?: unknown }} props */
export function Subject({ action, edited }) {
  if (action.type === "question") return null;
  if (action.type !== "credential") return html`<${Code} value=${edited ?? action.arguments} />`;
  // It is not a link, since whoever follows it would sign in as themselves on the user's behalf.
  return action.url && html`<p class="muted">${t("The user signs in at this address. Give it to nobody else.")}</p><${Code} value=${action.url} />`;
}
