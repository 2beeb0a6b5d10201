// Controls that each set one parameter of the address, and go back to a list's first page.
import { getCatalog } from "../lib/api.js";
import { onFields, onValue } from "../lib/forms.js";
import { useLoad } from "../lib/hooks.js";
import { hrefWith, setQuery } from "../lib/route.js";
import { html, t } from "../lib/ui.js";

/** Each list on a page has a cursor of its own, and `as` says which meaning of a search is being paged through. */
const FIRST_PAGE = { after: null, deliveries_after: null, as: null };

/** @param {string} name */
const filterBy = (name) => onValue((value) => setQuery({ [name]: value, ...FIRST_PAGE }));

/**
 * @param {object} props
 * @param {string} props.name Of the parameter.
 * @param {string} props.label
 * @param {string} props.any What the empty choice says.
 * @param {string} [props.value]
 * @param {string[]} props.options
 * @param {(option: string) => string} [props.titleOf]
 */
export function SelectFilter({ name, label, any, value = "", options, titleOf = String }) {
  // A link may name something that is no longer on offer.
  const choices = value && !options.includes(value) ? [...options, value] : options;
  return html`
    <select aria-label=${label} value=${value} onChange=${filterBy(name)}>
      <option value="">${any}</option>
      ${choices.map((choice) => html`<option value=${choice}>${titleOf(choice)}</option>`)}
    </select>`;
}

/** Offers workflows too, since their tasks have the workflow's name as their agent. @param {{ value?: string }} props */
export function AgentFilter({ value }) {
  const { agents = [], workflows = [] } = useLoad(getCatalog, []).value ?? {};
  const names = [...agents, ...workflows].map(({ name }) => name);
  return html`<${SelectFilter} name="agent" label=${t("Agent")} any=${t("Any agent")} options=${names} value=${value} />`;
}

/** @param {{ name: string, label: string, value?: string }} props */
export const DateFilter = ({ name, label, value = "" }) => html`
  <label class="check">${label}<input type="date" value=${value} onChange=${filterBy(name)} /></label>`;

/** @param {{ name: string, label: string, value: string, options: Record<string, { title: string }> }} props */
export const SegmentFilter = ({ name, label, value, options }) => html`
  <nav class="segments" aria-label=${label}>
    ${Object.entries(options).map(([option, { title }]) => html`
      <a href=${hrefWith({ [name]: option, ...FIRST_PAGE })} aria-current=${option === value}>${title}</a>`)}
  </nav>`;

/**
 * Text fields, which take effect on Enter. The first is the page's search box.
 * @param {object} props
 * @param {Record<string, string>} props.fields The label of each parameter.
 * @param {Record<string, string>} props.query
 * @param {import("../lib/ui.js").Children} [props.children] Other filters.
 */
export function SearchForm({ fields, query, children }) {
  const names = Object.keys(fields);
  const search = (/** @type {Record<string, string>} */ typed) =>
    setQuery({ ...Object.fromEntries(names.map((name) => [name, typed[name].trim()])), ...FIRST_PAGE });
  return html`
    <form class="line filters" role="search" onSubmit=${onFields(search)}>
      ${names.map((name, place) => html`
        <input key="${name}=${query[name]}" name=${name} type=${place ? "text" : "search"} class=${place ? "" : "grow"}
          data-search=${place === 0 || undefined} aria-label=${fields[name]} placeholder=${fields[name]} defaultValue=${query[name]} />`)}
      <button>${t("Search")}</button>
      ${children}
    </form>`;
}
