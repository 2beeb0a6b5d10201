// Adding files to a base, and what has become of each.
import { DialogButton } from "../components/dialog.js";
import { DropZone } from "../components/files.js";
import { SelectFilter } from "../components/filters.js";
import { Status, Time } from "../components/labels.js";
import { BUTTONS, numeric, Paged, Table } from "../components/lists.js";
import { Empty, Problem, Progress } from "../components/notices.js";
import { path, send, upload } from "../lib/api.js";
import { bytes, count, messageOf, oneLine } from "../lib/format.js";
import { useGet, useReloadOn } from "../lib/hooks.js";
import { passageHref } from "../lib/route.js";
import { html, t, term, useRef, useState } from "../lib/ui.js";
import { ReaderFields, readReaders } from "./readers.js";

const STATUSES = ["queued", "ready", "failed"];
const COLUMNS = [t("Status"), t("Document"), t("Readers"), ...[t("Size"), t("Passages"), t("Updated")].map(numeric), BUTTONS];

/** Files go one at a time, and one that is refused stops no other. @param {{ url: string, onAdded: () => void }} props */
function Uploads({ url, onAdded }) {
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  const queue = useRef(Promise.resolve());
  const [{ sent, total, errors }, setState] = useState({ sent: 0, total: 0, errors: /** @type {string[]} */ ([]) });
  /** @param {File} file @param {string[] | undefined} readers */
  async function add(file, readers) {
    const post = (/** @type {Api.File} */ { id }) => send("POST", url, { file: id, delete_file: true, readers });
    const failures = await upload(file).then(post).then(() => [], (error) => [`${file.name}: ${messageOf(error)}`]);
    setState((state) => ({ ...state, sent: state.sent + 1, errors: [...state.errors, ...failures] }));
    onAdded();
  }
  /** @param {File[]} files */
  function addAll(files) {
    const fields = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form.current ?? undefined)));
    setState((state) => (state.sent < state.total ? { ...state, total: state.total + files.length } : { sent: 0, total: files.length, errors: [] }));
    // With no readers named, a document that is replaced keeps its own.
    for (const file of files) queue.current = queue.current.then(() => add(file, readReaders(fields) ?? undefined));
  }
  return html`
    <${DropZone} label=${t("Choose files")} onFiles=${addAll}
      hint=${t("Drop PDF, Word, PowerPoint, Excel, HTML, Markdown or text files here. One with a known name replaces that document.")} />
    <details class="fold"><summary>${t("Who may read the files that you add next")}</summary><form ref=${form}><${ReaderFields} /></form></details>
    ${sent < total && html`<${Progress} label=${t("Uploading")} done=${sent} total=${total}>${count(sent)} / ${count(total)}<//>`}
    ${errors.map((error) => html`<${Problem} error=${error} />`)}`;
}

/** @param {{ base: Api.KnowledgeBase, query: Record<string, string>, onChanged: () => void }} props */
export function Documents({ base, query: { status, after }, onChanged }) {
  const url = path`/v1/knowledge/${base.name}/documents`;
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.Document>>} */
  const page = useGet(url, { status, after, limit: 50 });
  useReloadOn(page, base);
  const row = (/** @type {Api.Document} */ { id, name, readers, error, problems, ...document }) => html`
    <tr key=${id}>
      <td><${Status} status=${document.status} /></td>
      <td class="wide text">
        <a data-row href=${passageHref(id)}>${name}</a>
        ${error && html`<div class="error-text">${error}</div>`}
        ${problems.map((problem) => html`<div class="muted small">${problem}</div>`)}
      </td>
      <td>${readers ? oneLine(readers.join(", "), 40) || t("Nobody") : t("Everyone")}</td>
      <td class="number">${bytes(document.bytes)}</td>
      <td class="number">${count(document.passages)}</td>
      <td class="number muted"><${Time} at=${document.updated_at} /></td>
      <td>
        <${DialogButton} needs="run" class="quiet" label=${t("Readers")} title=${t("Who may read {name}", { name })} verb=${t("Save")}
          onSubmit=${(/** @type {Record<string, string>} */ fields) => send("PATCH", `${url}/${id}`, { readers: readReaders(fields) }).then(onChanged)}>
          <${ReaderFields} readers=${readers} />
          <p class="muted">${t("With both empty, everyone may read it.")}</p>
        <//>
        <${DialogButton} needs="run" class="quiet" label=${t("Delete")} title=${t("Delete {name}?", { name })}
          onSubmit=${() => send("DELETE", `${url}/${id}`).then(onChanged)}>
          <p>${t("No search finds it any more.")}</p>
        <//>
      </td>
    </tr>`;
  return html`
    <${Uploads} url=${url} onAdded=${onChanged} />
    <div class="line"><${SelectFilter} name="status" label=${t("Status")} any=${t("Any status")} options=${STATUSES} titleOf=${term} value=${status} /></div>
    <${Paged} of=${page} after=${after} empty=${html`<${Empty} title=${status ? t("No document has that status") : t("No documents yet")} />`}
      show=${(/** @type {Api.Document[]} */ documents) => html`<${Table} folds columns=${COLUMNS}>${documents.map(row)}<//>`} />`;
}
