// Tables, and lists too long to show at once.
import { hrefWith } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Button } from "./buttons.js";
import { LoadState } from "./notices.js";

/** @import { Children } from "../lib/ui.js" */

/** A heading that begins with `#` is that of a column of numbers. @param {{ columns: string[], children: Children }} props */
export function Table({ columns, children }) {
  const heading = (/** @type {string} */ name) =>
    html`<th scope="col" class=${name.startsWith("#") ? "number" : ""}>${name.replace("#", "")}</th>`;
  return html`
    <div class="table"><table><thead><tr>${columns.map(heading)}</tr></thead><tbody>${children}</tbody></table></div>`;
}

/**
 * One page of a list from the API, with links to the first and the next.
 * @template {{ id: string }} T
 * @param {object} props
 * @param {{ value?: Api.Page<T>, error?: string }} props.of
 * @param {(items: T[]) => Children} props.show
 * @param {Children} props.empty
 * @param {string} [props.after] The id that this page follows.
 * @param {string} [props.cursor] The parameter of the address that holds `after`.
 */
export function Paged({ of, show, empty, after, cursor = "after" }) {
  const page = of.value;
  return html`
    <${LoadState} of=${of} />
    ${page && (page.data.length ? show(page.data) : empty)}
    ${(after || page?.has_more) && html`
      <nav class="pager" aria-label="Pages">
        ${after && html`<a class="button" href=${hrefWith({ [cursor]: null })}>First page</a>`}
        ${page?.has_more && html`<a class="button" href=${hrefWith({ [cursor]: page.data.at(-1)?.id })}>Next page</a>`}
      </nav>`}`;
}

/** Shows a long list a part at a time. @template T @param {{ items: T[], show: (item: T) => Children }} props */
export function LongList({ items, show }) {
  const [limit, setLimit] = useState(50);
  return html`
    ${items.slice(0, limit).map((item) => show(item))}
    ${items.length > limit && html`<${Button} onClick=${() => setLimit(limit * 2)}>Show more of the ${items.length}<//>`}`;
}
