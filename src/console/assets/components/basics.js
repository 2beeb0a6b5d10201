// Small pieces that every page uses.
import { relativeTime, shortId, words } from "../lib/format.js";
import { onValue, useSubmit } from "../lib/hooks.js";
import { hrefWith, taskHref } from "../lib/route.js";
import { can } from "../lib/session.js";
import { html, useState } from "../lib/ui.js";

/** @import { Children } from "../lib/ui.js" */

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["completed", "ok", "delivered", "approve", "active"],
  bad: ["failed", "error", "deny"],
  warn: ["waiting", "partial", "unknown", "pending", "expired", "interrupted", "notice"],
  busy: ["running"],
};

/** @param {string} status */
export const toneOf = (status) => Object.keys(TONES).find((tone) => TONES[tone].includes(status)) ?? "plain";

/** @param {{ status: string }} props */
export const Status = ({ status }) => html`<span class="status ${toneOf(status)}">${words(status)}</span>`;

/** @param {{ tone?: string, children: Children }} props */
export const Tag = ({ tone = "plain", children }) => html`<span class="tag ${tone}">${children}</span>`;

/** @param {{ at?: string | null }} props */
export const Time = ({ at }) =>
  at ? html`<time datetime=${at} title=${new Date(at).toLocaleString()}>${relativeTime(at)}</time>` : "–";

/** @param {{ id: string }} props */
export const TaskLink = ({ id }) => html`<a class="mono" href=${taskHref(id)} title=${id}>${shortId(id)}</a>`;

/** The server's messages put names in backticks. @param {string} message */
export const withCode = (message) =>
  message.split(/`([^`]+)`/).map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

/** @param {{ error?: string | null }} props */
export const Problem = ({ error }) => (error ? html`<p class="callout bad" role="alert">${withCode(error)}</p>` : null);

/** What stands above, or in place of, a value that is being loaded. @param {{ of: { value?: unknown, error?: string } }} props */
export const Progress = ({ of: { value, error } }) =>
  value === undefined && !error ? html`<p class="loading">Loading…</p>` : html`<${Problem} error=${error} />`;

/** @param {{ title: string, children?: Children }} props */
export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2>${children}</div>`;

/** @param {{ title: string, aside?: Children, children: Children }} props */
export const Section = ({ title, aside, children }) => html`
  <section class="section" aria-label=${title}><header><h3>${title}</h3>${aside}</header>${children}</section>`;

/** Labelled values, without those that are missing. @param {{ facts: Record<string, Children> }} props */
export function Facts({ facts }) {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return html`<dl class="facts">${known.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

/** Its content is made, and so loaded, only while it is open. @param {{ title: Children, children: Children }} props */
export function Fold({ title, children }) {
  const [isOpen, setOpen] = useState(false);
  const onToggle = (/** @type {Event} */ event) => setOpen(/** @type {HTMLDetailsElement} */ (event.target).open);
  return html`<details class="fold" onToggle=${onToggle}><summary>${title}</summary>${isOpen && children}</details>`;
}

/** Disabled, with the reason, if the key lacks the scope. @param {{ needs?: Api.Scope, [attribute: string]: unknown }} props */
export function Button({ needs, ...attributes }) {
  const refusal = needs && !can(needs) && { disabled: true, title: `This key lacks the ${needs} scope` };
  return html`<button type="button" ...${attributes} ...${refusal} />`;
}

/** A button that sends a request and shows its failure. @param {{ run: () => unknown, [attribute: string]: unknown }} props */
export function RequestButton({ run, ...attributes }) {
  const { submit, isBusy, error } = useSubmit();
  return html`
    <${Button} ...${attributes} disabled=${isBusy} onClick=${() => submit(run)} />
    ${error && html`<span class="error-text" role="alert">${error}</span>`}`;
}

/**
 * @param {object} props
 * @param {string} props.label
 * @param {string} [props.value]
 * @param {string[]} props.options
 * @param {string} [props.all] The name of the empty choice.
 * @param {(value: string) => void} props.onPick
 */
export function Select({ label, value = "", options, all, onPick }) {
  // A link may name something that is no longer on offer.
  const choices = value && !options.includes(value) ? [...options, value] : options;
  return html`
    <select aria-label=${label} value=${value} onChange=${onValue(onPick)}>
      ${all && html`<option value="">${all}</option>`}
      ${choices.map((choice) => html`<option value=${choice}>${choice}</option>`)}
    </select>`;
}

/** A heading that begins with `#` is that of a column of numbers. @param {{ columns: string[], children: Children }} props */
export function Table({ columns, children }) {
  const heading = (/** @type {string} */ name) =>
    html`<th scope="col" class=${name.startsWith("#") ? "number" : ""}>${name.replace("#", "")}</th>`;
  return html`
    <div class="table"><table><thead><tr>${columns.map(heading)}</tr></thead><tbody>${children}</tbody></table></div>`;
}

/** @param {{ page?: Api.Page<{ id: string }>, after?: string, cursor?: string }} props */
export function Pager({ page, after, cursor = "after" }) {
  if (!after && !page?.has_more) return null;
  return html`
    <nav class="pager" aria-label="Pages">
      ${after && html`<a class="button" href=${hrefWith({ [cursor]: null })}>First page</a>`}
      ${page?.has_more && html`<a class="button" href=${hrefWith({ [cursor]: page.data.at(-1)?.id })}>Next page</a>`}
    </nav>`;
}

/** Shows a long list a part at a time. @template T @param {{ items: T[], show: (item: T) => Children }} props */
export function Batched({ items, show }) {
  const [limit, setLimit] = useState(50);
  return html`
    ${items.slice(0, limit).map((item) => show(item))}
    ${items.length > limit && html`<${Button} onClick=${() => setLimit(limit * 2)}>Show more of the ${items.length}<//>`}`;
}
