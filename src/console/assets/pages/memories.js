// What is known of each user.
import { Button } from "../components/buttons.js";
import { Dialog } from "../components/dialog.js";
import { Tag, TaskLink, Time } from "../components/labels.js";
import { Paged, Table } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { get, path, send } from "../lib/api.js";
import { onFields } from "../lib/forms.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { hrefWith, setQuery } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";

/** @param {{ memory: Partial<Api.Memory>, onClose: () => void }} props */
function MemoryDialog({ memory, onClose }) {
  /** @param {Record<string, string>} fields */
  async function save({ user, text, tags, untrusted }) {
    const body = { text, tags: tags.split(/[,，]/).map((tag) => tag.trim()).filter(Boolean), untrusted: Boolean(untrusted) };
    if (memory.id) await send("PATCH", path`/v1/memories/${memory.id}`, body);
    else await send("POST", "/v1/memories", { user, ...body }).then(() => setQuery({ user }));
    onClose();
  }
  return html`
    <${Dialog} title=${memory.id ? "Edit a memory" : "Add a memory"} verb="Save" onSubmit=${save} onClose=${onClose}>
      <label>User<input name="user" defaultValue=${memory.user} disabled=${Boolean(memory.id)} required /></label>
      <label>One short statement<textarea name="text" rows="3" defaultValue=${memory.text} required /></label>
      <label>Tags, with commas between<input name="tags" defaultValue=${memory.tags?.join(", ")} /></label>
      <label class="check">
        <input name="untrusted" type="checkbox" defaultChecked=${memory.untrusted} />Untrusted: it taints each task that recalls it
      </label>
    <//>`;
}

/** @param {{ memory: Api.Memory, onClose: () => void }} props */
const EraseDialog = ({ memory, onClose }) => html`
  <${Dialog} title="Erase this memory?" verb="Erase" onClose=${onClose}
    onSubmit=${() => send("DELETE", path`/v1/memories/${memory.id}`).then(onClose)}>
    <p class="text">${memory.text}</p>
  <//>`;

/** The API lists memories only by user, so this offers those of the latest tasks. */
function RecentUsers() {
  /** @type {() => Promise<Api.Page<Api.Task>>} */
  const load = () => get("/v1/tasks", { limit: 100 });
  const users = new Set(useLoad(load, []).value?.data.flatMap(({ user }) => user ?? []));
  const link = (/** @type {string} */ user) => html`<a class="button" data-row href=${hrefWith({ user })}>${user}</a>`;
  return html`
    <${Empty} title="Whose memories?">
      <p>Each memory belongs to one user. Name one above${users.size ? ", or pick one from the latest tasks" : ""}.</p>
      <div class="buttons">${[...users].slice(0, 12).map(link)}</div>
    <//>`;
}

/** @param {{ query: Record<string, string> }} props */
export function MemoriesPage({ query }) {
  useTitle("Memories");
  const { user, search, tag, after } = query;
  /** @type {() => Promise<Api.Page<Api.Memory>>} */
  const load = async () => (user ? get("/v1/memories", { user, query: search, tag, after, limit: 50 }) : { data: [], has_more: false });
  const page = useLoad(load, [query]);
  const [open, setOpen] = useState(/** @type {{ dialog: unknown, memory: Partial<Api.Memory> } | null} */ (null));
  function close() {
    setOpen(null);
    page.reload();
  }
  const row = (/** @type {Api.Memory} */ memory) => html`
    <tr key=${memory.id}>
      <td class="wide text">
        ${memory.text} ${memory.untrusted && html`<${Tag} tone="warn">untrusted<//>`}
        ${memory.tags.map((tag) => html` <a class="tag plain" href=${hrefWith({ tag, after: null })}>${tag}</a>`)}
      </td>
      <td>${memory.task_id ? html`<${TaskLink} id=${memory.task_id} />` : "–"}</td>
      <td class="muted"><${Time} at=${memory.updated_at} /></td>
      <td>
        <${Button} needs="run" class="quiet" onClick=${() => setOpen({ dialog: MemoryDialog, memory })}>Edit<//>
        <${Button} needs="run" class="quiet" onClick=${() => setOpen({ dialog: EraseDialog, memory })}>Erase<//>
      </td>
    </tr>`;
  const table = (/** @type {Api.Memory[]} */ memories) =>
    html`<${Table} columns=${["Memory", "From task", "Updated", ""]}>${memories.map(row)}<//>`;
  const empty = html`
    <${Empty} title="No memories here"><p>An agent with the <code>remember</code> tool stores what it learns of a task's user.</p><//>`;
  return html`
    <div class="page">
      <header class="line">
        <h1 class="grow">Memories</h1>
        <${Button} needs="run" class="primary" onClick=${() => setOpen({ dialog: MemoryDialog, memory: { user } })}>Add a memory<//>
      </header>
      <form key=${JSON.stringify(query)} class="line filters" role="search" onSubmit=${onFields((fields) => setQuery({ ...fields, after: null }))}>
        <input name="user" data-search aria-label="User" placeholder="User" defaultValue=${user} required />
        <input name="search" type="search" class="grow" aria-label="Search" placeholder="Search that user's memories" defaultValue=${search} />
        <input name="tag" aria-label="Tag" placeholder="Tag" defaultValue=${tag} />
        <button>Search</button>
      </form>
      ${page.value?.warning && html`<p class="callout warn">${page.value.warning}</p>`}
      ${user ? html`<${Paged} of=${page} after=${after} show=${table} empty=${empty} />` : html`<${RecentUsers} />`}
      ${open && html`<${open.dialog} memory=${open.memory} onClose=${close} />`}
    </div>`;
}
