// Controls that each set one parameter of the address, and go back to a list's first page.
import { getCatalog } from "../lib/api.js";
import { onValue } from "../lib/forms.js";
import { useLoad } from "../lib/hooks.js";
import { hrefWith, setQuery } from "../lib/route.js";
import { html } from "../lib/ui.js";

/** @param {string} name */
const filterBy = (name) => onValue((value) => setQuery({ [name]: value, after: null }));

/**
 * @param {object} props
 * @param {string} props.name Of the parameter.
 * @param {string} props.label
 * @param {string} [props.value]
 * @param {string[]} props.options
 */
export function SelectFilter({ name, label, value = "", options }) {
  // A link may name something that is no longer on offer.
  const choices = value && !options.includes(value) ? [...options, value] : options;
  return html`
    <select aria-label=${label} value=${value} onChange=${filterBy(name)}>
      <option value="">Any ${label.toLowerCase()}</option>
      ${choices.map((choice) => html`<option value=${choice}>${choice}</option>`)}
    </select>`;
}

/** Offers workflows too, since their tasks have the workflow's name as their agent. @param {{ value?: string }} props */
export function AgentFilter({ value }) {
  const { agents = [], workflows = [] } = useLoad(getCatalog, []).value ?? {};
  const names = [...agents, ...workflows].map(({ name }) => name);
  return html`<${SelectFilter} name="agent" label="Agent" options=${names} value=${value} />`;
}

/** @param {{ name: string, label: string, value?: string }} props */
export const DateFilter = ({ name, label, value = "" }) => html`
  <label class="check">${label}<input type="date" value=${value} onChange=${filterBy(name)} /></label>`;

/** @param {{ name: string, label: string, value: string, options: Record<string, { title: string }> }} props */
export const SegmentFilter = ({ name, label, value, options }) => html`
  <nav class="segments" aria-label=${label}>
    ${Object.entries(options).map(([option, { title }]) => html`
      <a href=${hrefWith({ [name]: option, after: null })} aria-current=${option === value}>${title}</a>`)}
  </nav>`;
