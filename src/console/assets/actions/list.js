// The actions that wait, and those that have closed since they were shown.
import { Button, RequestButton } from "../components/buttons.js";
import { LongList } from "../components/lists.js";
import { path, send } from "../lib/api.js";
import { count } from "../lib/format.js";
import { html, t, useRef, useState } from "../lib/ui.js";
import { ActionCard } from "./card.js";

/** @import { Children } from "../lib/ui.js" */

const MAX_DECISIONS = 1000;

/**
 * It asks once more, and sends only those that waited at the first press.
 * @param {{ taskId: string, actions: Api.Action[], onDecided: () => void }} props
 */
function DecideTogether({ taskId, actions, onDecided }) {
  const [chosen, setChosen] = useState(/** @type {string[]} */ ([]));
  const ids = actions.filter(({ type }) => type === "approval").map(({ id }) => id).slice(0, MAX_DECISIONS);
  // Its place is kept, since in the playground the cards above would otherwise move.
  const wasOffered = useRef(false);
  if (ids.length < 2) return wasOffered.current ? html`<div class="buttons vacant" />` : null;
  wasOffered.current = true;
  if (!chosen.length) {
    return html`
      <div class="buttons">
        <${Button} needs="approve" onClick=${() => setChosen(ids)}>${t("Decide all {count} together", { count: ids.length })}<//>
      </div>`;
  }
  const decide = (/** @type {string} */ decision) => async () => {
    const decisions = Object.fromEntries(chosen.map((id) => [id, { decision }]));
    await send("POST", path`/v1/tasks/${taskId}/actions`, { decisions });
    setChosen([]);
    dispatchEvent(new Event("decided"));
    onDecided();
  };
  return html`
    <div class="buttons">
      <${Button} onClick=${() => setChosen([])}>${t("Back")}<//>
      <${RequestButton} run=${decide("deny")}>${t("Deny all {count}", { count: chosen.length })}<//>
      <${RequestButton} class="primary" run=${decide("approve")}>${t("Approve all {count}", { count: chosen.length })}<//>
    </div>`;
}

/**
 * A card stays until the person clears it, and a new one goes last, so that a refresh moves none. A script's calls
 * stand together.
 * @template {Api.Action} T
 * @param {object} props
 * @param {T[]} props.actions Those that are open now.
 * @param {(action: T) => string} props.taskOf
 * @param {() => void} props.onDecided
 * @param {boolean} [props.hasMore] Whether open actions with later ids were left out.
 * @param {string} [props.noneText] What the count says at zero. Without it there is no count, and no button that clears.
 * @param {(action: T) => Children} [props.contextOf]
 * @param {Children} [props.empty]
 */
export function ActionList({ actions, taskOf, onDecided, hasMore, noneText, contextOf, empty = null }) {
  const [seen, setSeen] = useState(/** @type {Map<string, T>} */ (new Map()));
  for (const action of actions) seen.set(action.id, action);
  if (!seen.size) return empty;

  const listed = new Set(actions.map(({ id }) => id));
  const lastId = actions.at(-1)?.id ?? "";
  // One that was pushed on to the next page is still open.
  const isOpen = (/** @type {T} */ { id }) => listed.has(id) || Boolean(hasMore && id > lastId);
  const open = new Map([...seen].filter(([, action]) => isOpen(action)));
  const card = (/** @type {T} */ action) => html`
    <${ActionCard} key=${action.id} taskId=${taskOf(action)} action=${action} isListed=${isOpen(action)}
      context=${!action.parent_call_id && contextOf?.(action)} onDecided=${onDecided} />`;
  const together = (/** @type {T[]} */ members) =>
    html`<${DecideTogether} taskId=${taskOf(members[0])} actions=${members.filter(isOpen)} onDecided=${onDecided} />`;
  const group = (/** @type {[string, T[]]} */ [key, members]) => !members[0].parent_call_id ? card(members[0]) : html`
    <section key=${key} class="script-calls stack" aria-label=${t("The calls of one script")}>
      <h2 class="minor">${t("The calls of one script")}</h2>
      ${contextOf?.(members[0])}
      <${LongList} items=${members} show=${card} />
      ${together(members)}
    </section>`;
  const groups = [...Map.groupBy(seen.values(), (action) => action.parent_call_id ?? action.id)];
  // Only a list of several tasks' actions needs a context for each.
  const canDecideAll = !contextOf && groups.length > 1;
  return html`
    <div class="action-list stack">
      ${noneText && html`
        <header class="line nowrap">
          <span class="muted grow">
            ${open.size || hasMore ? t("{number} waiting", { number: count(open.size) + (hasMore ? "+" : "") }) : noneText}
          </span>
          <${Button} class="link" disabled=${open.size === seen.size} onClick=${() => setSeen(open)}>${t("Clear closed cards")}<//>
        </header>`}
      <${LongList} items=${groups} show=${group} />
      ${canDecideAll && together(actions)}
    </div>`;
}
