// What is known of a user.
import { Button } from "../components/buttons.js";
import { Dialog, DialogButton } from "../components/dialog.js";
import { SearchForm } from "../components/filters.js";
import { Tag, TaskLink, Time } from "../components/labels.js";
import { BUTTONS, Paged, Table } from "../components/lists.js";
import { Empty, Warning, withCode } from "../components/notices.js";
import { ApiError, get, path, send } from "../lib/api.js";
import { commaList } from "../lib/forms.js";
import { useGet } from "../lib/hooks.js";
import { hrefWith } from "../lib/route.js";
import { html, t, useRef, useState } from "../lib/ui.js";

/** @param {{ memory?: Api.Memory }} props */
const MemoryFields = ({ memory }) => html`
  <label>${t("One short statement")}<textarea name="text" rows="3" defaultValue=${memory?.text} required /></label>
  <label>${t("Tags, with commas between")}<input name="tags" defaultValue=${memory?.tags.join(", ")} /></label>
  <label class="check">
    <input name="untrusted" type="checkbox" defaultChecked=${memory?.untrusted} />${t("Untrusted: it taints each task that recalls it")}
  </label>`;

/** @param {Record<string, string>} fields */
const readMemory = ({ text, tags, untrusted }) => ({ text, tags: commaList(tags), untrusted: Boolean(untrusted) });

/**
 * Sends only the fields that were changed, and only over a memory that the person has seen.
 * @param {{ memory: Api.Memory, onClose: () => void }} props
 */
function EditDialog({ memory, onClose }) {
  const url = path`/v1/memories/${memory.id}`;
  const seenAt = useRef(memory.updated_at);
  /** @param {Record<string, string>} fields */
  async function save(fields) {
    /** @type {Record<string, unknown>} */
    const opened = { ...memory, tags: commaList(memory.tags.join()) };
    const changes = Object.fromEntries(Object.entries(readMemory(fields)).filter(([name, value]) => String(value) !== String(opened[name])));
    try {
      await send("PATCH", url, { ...changes, if_updated_at: seenAt.current });
    } catch (cause) {
      if (!(cause instanceof ApiError && cause.code === "memory_changed")) throw cause;
      /** @type {Api.Memory} */
      const { text, updated_at } = await get(url);
      seenAt.current = updated_at;
      throw new Error(t("It was changed meanwhile, and now says: “{text}” Save again to put your changes over that.", { text }), { cause });
    }
    onClose();
  }
  return html`<${Dialog} title=${t("Edit a memory")} verb=${t("Save")} onSubmit=${save} onClose=${onClose}><${MemoryFields} memory=${memory} /><//>`;
}

/** @param {{ user: string, query: Record<string, string> }} props */
export function Memories({ user, query }) {
  const { search, tag, after } = query;
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.Memory>>} */
  const page = useGet("/v1/memories", { user, query: search, tag, after, limit: 50 });
  const [edited, setEdited] = useState(/** @type {Api.Memory | null} */ (null));
  function close() {
    setEdited(null);
    page.reload();
  }
  const row = (/** @type {Api.Memory} */ memory) => html`
    <tr key=${memory.id}>
      <td class="wide text">
        ${memory.text} ${memory.untrusted && html`<${Tag} tone="warn">${t("untrusted")}<//>`}
        ${memory.tags.map((tag) => html` <a class="tag plain" href=${hrefWith({ tag, after: null })}>${tag}</a>`)}
      </td>
      <td>${memory.task_id ? html`<${TaskLink} id=${memory.task_id} />` : "–"}</td>
      <td class="muted"><${Time} at=${memory.updated_at} /></td>
      <td>
        <${Button} needs="run" class="quiet" onClick=${() => setEdited(memory)}>${t("Edit")}<//>
        <${DialogButton} needs="run" class="quiet" label=${t("Erase")} title=${t("Erase this memory?")}
          onSubmit=${() => send("DELETE", path`/v1/memories/${memory.id}`).then(page.reload)}>
          <p class="text">${memory.text}</p>
        <//>
      </td>
    </tr>`;
  const table = (/** @type {Api.Memory[]} */ memories) =>
    html`<${Table} folds columns=${[t("Memory"), t("From task"), t("Updated"), BUTTONS]}>${memories.map(row)}<//>`;
  const empty = html`
    <${Empty} title=${t("No memories here")}><p>${withCode(t("An agent with the `remember` tool stores what it learns of a task's user."))}</p><//>`;
  const add = (/** @type {Record<string, string>} */ fields) => send("POST", "/v1/memories", { user, ...readMemory(fields) }).then(page.reload);
  return html`
    <div class="line">
      <div class="grow"><${SearchForm} fields=${{ search: t("Search the memories"), tag: t("Tag") }} query=${query} /></div>
      <${DialogButton} needs="run" class="primary" label=${t("Add a memory")} verb=${t("Save")} onSubmit=${add}><${MemoryFields} /><//>
    </div>
    <${Warning} text=${page.value?.warning} />
    <${Paged} of=${page} after=${after} show=${table} empty=${empty} />
    ${edited && html`<${EditDialog} memory=${edited} onClose=${close} />`}`;
}
