// Tables, and lists too long to show at once.
import { hrefWith } from "../lib/route.js";
import { html, t, useState } from "../lib/ui.js";
import { Button } from "./buttons.js";
import { LoadState } from "./notices.js";

/** @import { Children } from "../lib/ui.js" */

/** @typedef {{ title: Children, class: string }} Column */

/** @param {string} title @returns {Column} */
export const numeric = (title) => ({ title, class: "number" });

/** @type {Column} */
export const BUTTONS = { title: html`<span class="unseen">${t("Buttons")}</span>`, class: "" };

/**
 * It can take the focus, so that a wide one scrolls by keyboard. On a phone, one that `folds` keeps only its first two
 * columns and its last.
 * @param {{ columns: (string | Column)[], folds?: boolean, children: Children }} props
 */
export function Table({ columns, folds, children }) {
  const heading = (/** @type {string | Column} */ column) =>
    typeof column === "string" ? html`<th scope="col">${column}</th>` : html`<th scope="col" class=${column.class}>${column.title}</th>`;
  return html`
    <div class="table ${folds ? "folds-columns" : ""}" tabindex="0">
      <table><thead><tr>${columns.map(heading)}</tr></thead><tbody>${children}</tbody></table>
    </div>`;
}

/**
 * One page of a list from the API, with links to the first and the next.
 * @template {Record<string, unknown>} T
 * @param {object} props
 * @param {{ value?: Api.Page<T>, error?: string }} props.of
 * @param {(items: T[]) => Children} props.show
 * @param {Children} props.empty
 * @param {string} [props.after] The id that this page follows.
 * @param {string} [props.cursor] The parameter of the address that holds `after`.
 * @param {string} [props.by] The field that the API takes as `after`.
 */
export function Paged({ of, show, empty, after, cursor = "after", by = "id" }) {
  const page = of.value;
  return html`
    <${LoadState} of=${of} />
    ${page && (page.data.length ? show(page.data) : empty)}
    ${(after || page?.has_more) && html`
      <nav class="pager" aria-label=${t("Pages")}>
        ${after && html`<a class="button" href=${hrefWith({ [cursor]: null })}>${t("First page")}</a>`}
        ${page?.has_more && html`<a class="button" href=${hrefWith({ [cursor]: String(page.data.at(-1)?.[by]) })}>${t("Next page")}</a>`}
      </nav>`}`;
}

/** Shows a long list a part at a time. @template T @param {{ items: T[], show: (item: T) => Children }} props */
export function LongList({ items, show }) {
  const [limit, setLimit] = useState(50);
  return html`
    ${items.slice(0, limit).map((item) => show(item))}
    ${items.length > limit && html`
      <${Button} onClick=${() => setLimit(limit * 2)}>${t("Show more of the {count}", { count: items.length })}<//>`}`;
}
