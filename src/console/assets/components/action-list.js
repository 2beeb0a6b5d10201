// The actions that wait, and those that have closed since they were shown.
import { path, send } from "../lib/api.js";
import { count } from "../lib/format.js";
import { html, useState } from "../lib/ui.js";
import { ActionCard } from "./action.js";
import { Button, RequestButton } from "./buttons.js";
import { LongList } from "./lists.js";

/** @import { Children } from "../lib/ui.js" */

const MAX_DECISIONS = 1000;

/**
 * A card stays until the person clears it, and a new one goes last, so that a refresh moves none.
 * @template {Api.Action} T
 * @param {object} props
 * @param {T[]} props.actions Those that are open now.
 * @param {(action: T) => string} props.taskOf
 * @param {string} [props.taskId] Set if all are one task's, so that they can be decided together.
 * @param {() => void} props.onDecided
 * @param {boolean} [props.hasMore] Whether open actions with later ids were left out.
 * @param {boolean} [props.isBare] Leaves out the count and the button that clears.
 * @param {(action: T) => Children} [props.originOf]
 * @param {Children} [props.empty]
 */
export function ActionList({ actions, taskOf, taskId, onDecided, hasMore, isBare, originOf, empty = null }) {
  const [seen, setSeen] = useState(/** @type {Map<string, T>} */ (new Map()));
  for (const action of actions) seen.set(action.id, action);
  const shown = [...seen.values()];
  if (!shown.length) return empty;

  const listed = new Set(actions.map(({ id }) => id));
  const lastId = actions.at(-1)?.id ?? "";
  // One that was pushed on to the next page is still open.
  const isOpen = (/** @type {T} */ { id }) => listed.has(id) || Boolean(hasMore && id > lastId);
  const open = new Map([...seen].filter(([, action]) => isOpen(action)));
  const card = (/** @type {T} */ action) => html`
    <${ActionCard} key=${action.id} taskId=${taskOf(action)} action=${action} isListed=${isOpen(action)}
      origin=${originOf?.(action)} onDecided=${onDecided} />`;
  return html`
    <div class="action-list stack">
      ${!isBare && html`
        <header class="line nowrap">
          <span class="muted grow">${open.size ? `${count(open.size)}${hasMore ? "+" : ""} waiting` : "Nothing waits for you"}</span>
          <${Button} class="link" disabled=${open.size === seen.size} onClick=${() => setSeen(open)}>Clear closed cards<//>
        </header>`}
      <${LongList} items=${shown} show=${card} />
      ${taskId && html`<${ApproveAll} taskId=${taskId} actions=${actions} onDecided=${onDecided} />`}
    </div>`;
}

/**
 * It asks once more, and sends only those that waited at the first press.
 * @param {{ taskId: string, actions: Api.Action[], onDecided: () => void }} props
 */
function ApproveAll({ taskId, actions, onDecided }) {
  const [chosen, setChosen] = useState(/** @type {string[]} */ ([]));
  const ids = actions.filter(({ type }) => type === "approval").map(({ id }) => id).slice(0, MAX_DECISIONS);
  if (ids.length < 2) return null;
  if (!chosen.length) {
    return html`<div class="buttons"><${Button} needs="approve" onClick=${() => setChosen(ids)}>Decide all ${ids.length} together<//></div>`;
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
      <${Button} onClick=${() => setChosen([])}>Back<//>
      <${RequestButton} run=${decide("deny")}>Deny all ${chosen.length}<//>
      <${RequestButton} class="primary" run=${decide("approve")}>Approve all ${chosen.length}<//>
    </div>`;
}
