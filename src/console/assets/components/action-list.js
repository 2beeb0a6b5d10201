// The actions that wait, and those that have closed since they were shown.
import { count } from "../lib/format.js";
import { html, useState } from "../lib/ui.js";
import { ActionCard } from "./action.js";
import { Button } from "./buttons.js";
import { LongList } from "./lists.js";

/** @import { Children } from "../lib/ui.js" */

/**
 * A card stays until the person clears it, and a new one goes last, so that a refresh moves none.
 * @template {Api.Action} T
 * @param {object} props
 * @param {T[]} props.actions Those that are open now.
 * @param {(action: T) => string} props.taskOf
 * @param {() => void} props.onDecided
 * @param {boolean} [props.hasMore] Whether open actions with later ids were left out.
 * @param {boolean} [props.isBare] Leaves out the count and the button that clears.
 * @param {(action: T) => Children} [props.originOf]
 * @param {Children} [props.empty]
 */
export function ActionList({ actions, taskOf, onDecided, hasMore, isBare, originOf, empty = null }) {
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
    </div>`;
}
