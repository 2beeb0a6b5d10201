// What an agent would find.
import { SearchForm } from "../components/filters.js";
import { Paged } from "../components/lists.js";
import { Empty, Warning } from "../components/notices.js";
import { sourceName } from "../components/values.js";
import { path } from "../lib/api.js";
import { commaList } from "../lib/forms.js";
import { useGet } from "../lib/hooks.js";
import { passageHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";

/** @param {Api.KnowledgeHit} hit */
const hitCard = (hit) => html`
  <article class="card stack tight">
    <header class="line">
      <a data-row href=${passageHref(hit.document_id, hit.text)}>${sourceName(hit)}</a><span class="muted small text">${hit.section}</span>
    </header>
    <p class="text">${hit.text}</p>
  </article>`;

/** @param {{ base: string, query: Record<string, string> }} props */
function Hits({ base, query: { q, user, groups = "" } }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.KnowledgeHit>>} */
  const hits = useGet(path`/v1/knowledge/${base}/search`, { query: q, user, groups: commaList(groups).join(",") });
  return html`
    <${Warning} text=${hits.value?.warning} />
    <${Paged} of=${hits} show=${(/** @type {Api.KnowledgeHit[]} */ found) => found.map(hitCard)} empty=${html`<${Empty} title=${t("Nothing was found")} />`} />`;
}

/** @param {{ base: string, query: Record<string, string> }} props */
export const Search = ({ base, query }) => html`
  <${SearchForm} fields=${{ q: t("A question, or some words"), user: t("As this user"), groups: t("In these groups") }} query=${query} />
  ${!query.user && !query.groups && html`<p class="muted small">${t("With no user and no group, only documents that everyone may read are searched.")}</p>`}
  ${query.q && html`<${Hits} base=${base} query=${query} />`}`;
