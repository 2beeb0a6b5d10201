// A document as it was read, opened at a quotation.
import { Paged } from "../components/lists.js";
import { Empty, Warning } from "../components/notices.js";
import { Page } from "../components/sections.js";
import { path } from "../lib/api.js";
import { useGet } from "../lib/hooks.js";
import { hrefWith } from "../lib/route.js";
import { html, t, useLayoutEffect } from "../lib/ui.js";

/** @param {string} text @param {string} quote */
function marked(text, quote) {
  const start = text.indexOf(quote);
  return start < 0 ? text : html`${text.slice(0, start)}<mark>${quote}</mark>${text.slice(start + quote.length)}`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function DocumentPage({ id = "", query: { quote, after } }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Passages>} */
  const passages = useGet(path`/v1/documents/${id}/passages`, { containing: quote, after });
  const { name = t("Document"), base, quoted, data = [] } = passages.value ?? {};
  useLayoutEffect(() => document.querySelector(".quoted")?.scrollIntoView({ block: "center" }), [passages.value]);
  const passage = (/** @type {Api.Passage} */ { number, page, section, text }) => html`
    <article key=${number} class="card stack tight ${number === quoted ? "quoted" : ""}">
      <header class="muted small text">${[page && t("Page {page}", { page }), section].filter(Boolean).join(" · ")}</header>
      <p class="text">${number === quoted ? marked(text, quote) : text}</p>
    </article>`;
  return html`
    <${Page} title=${name} isNarrow aside=${base && html`<a href=${path`#/knowledge/${base}`}>${t("In the base {base}", { base })}</a>`}>
      <${Warning} text=${quote && quoted === null && t("The quoted words are no longer in this document. It may have been replaced.")} />
      ${!after && data[0]?.number > 1 && html`<a href=${hrefWith({ quote: null })}>${t("Read from the beginning")}</a>`}
      <${Paged} of=${passages} after=${after} by="number" show=${() => data.map(passage)} empty=${html`<${Empty} title=${t("Nothing of it has been read")} />`} />
    <//>`;
}
