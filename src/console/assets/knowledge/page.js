// Knowledge bases, and one of them.
import { DialogButton } from "../components/dialog.js";
import { Tag } from "../components/labels.js";
import { Empty, LoadState, Progress } from "../components/notices.js";
import { Page, Tabs } from "../components/sections.js";
import { get, getAll, nullIfMissing, path, send } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { go } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { Documents } from "./documents.js";
import { Search } from "./search.js";

/** @param {{ onChanged: () => void }} props */
function NewBase({ onChanged }) {
  /** @param {Record<string, string>} fields */
  async function create({ name, description }) {
    const url = path`/v1/knowledge/${name.trim()}`;
    // The route would replace the settings of one that exists.
    if (await get(url).catch(nullIfMissing)) throw new Error(t("There is already a base of that name."));
    const made = await send("PUT", url, { description });
    onChanged();
    go(path`#/knowledge/${made.name}`);
  }
  return html`
    <${DialogButton} needs="run" label=${t("New base")} verb=${t("Create")} onSubmit=${create}>
      <label>${t("Name, of letters, digits, - and _")}<input name="name" required autocapitalize="off" /></label>
      <label>${t("What it is for, in a line for people")}<input name="description" /></label>
    <//>`;
}

/** @param {{ base: Api.KnowledgeBase }} props */
function Indexing({ base: { indexing, documents: { queued, ready, failed } } }) {
  if (!indexing) return null;
  if (!queued) return html`<p class="muted" role="status">${t("All are read, and can be found by their words. Search by meaning is being prepared.")}</p>`;
  const [done, total] = [ready + failed, queued + ready + failed];
  return html`<${Progress} label=${t("Reading the documents")} done=${done} total=${total}>${count(done)} / ${count(total)}<//>`;
}

/** @param {{ base: Api.KnowledgeBase, view?: string, query: Record<string, string>, onChanged: () => void }} props */
function Base({ base, view, query, onChanged }) {
  const { name } = base;
  async function remove() {
    await send("DELETE", path`/v1/knowledge/${name}`);
    go("#/knowledge");
    onChanged();
  }
  const aside = html`
    ${base.trusted && html`<${Tag}>${t("trusted")}<//>`}
    <a class="button" href=${path`#/new-agent?knowledge=${name}`}>${t("Make an agent for it")}</a>
    <${DialogButton} needs="admin" label=${t("Delete")} title=${t("Delete {name}?", { name })} onSubmit=${remove}>
      <p>${t("All its documents are erased. This cannot be undone.")}</p>
    <//>`;
  const views = [
    { name: "", title: t("Documents"), content: html`<${Documents} base=${base} query=${query} onChanged=${onChanged} />` },
    { name: "search", title: t("Try a search"), content: html`<${Search} base=${name} query=${query} />` },
  ];
  return html`
    <${Page} title=${name} aside=${aside}>
      ${base.description && html`<p class="text">${base.description}</p>`}
      <${Indexing} base=${base} />
      <${Tabs} href=${path`#/knowledge/${name}`} view=${view} views=${views} />
    <//>`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function KnowledgePage({ id, view, query }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.KnowledgeBase[]>} */
  const bases = useLoad(() => getAll("/v1/knowledge"), [], (all) => (all?.some(({ indexing }) => indexing) ? 1000 : 10_000));
  const newBase = html`<${NewBase} onChanged=${bases.reload} />`;
  if (!bases.value?.length) {
    return html`
      <${Page} title=${t("Knowledge")}>
        <${LoadState} of=${bases} />
        ${bases.value && html`
          <${Empty} title=${t("No knowledge bases yet")}><p>${t("A base holds documents, from which agents answer with citations.")}</p>${newBase}<//>`}
      <//>`;
  }
  const current = bases.value.find(({ name }) => !id || name === id);
  const link = (/** @type {Api.KnowledgeBase} */ { name, documents: { queued, ready, failed } }) => html`
    <a data-row href=${path`#/knowledge/${name}`} aria-current=${name === current?.name}>
      <span class="clip">${name}</span>
      <span class="clip muted small">${t("{count} document|{count} documents", { count: queued + ready + failed })}</span>
    </a>`;
  return html`
    <div class="with-side">
      <nav class="side" aria-label=${t("Knowledge bases")}>${newBase}<h2 class="minor">${t("Knowledge bases")}</h2>${bases.value.map(link)}</nav>
      <div>
        <${LoadState} of=${bases} />
        ${current
          ? html`<${Base} base=${current} view=${view} query=${query} onChanged=${bases.reload} />`
          : html`<${Page} title=${t("Knowledge")}><${Empty} title=${t("No base has that name now")} /><//>`}
      </div>
    </div>`;
}
