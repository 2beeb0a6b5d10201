import { onValue } from "../lib/forms.js";
import { html, t, useState } from "../lib/ui.js";
import { LongList } from "./lists.js";

const FILTER_FROM = 12;

/** @typedef {{ name: string, description?: string }} Option */

/**
 * Several names out of a list that may be long.
 * @param {{ legend: string, options: Option[], chosen: string[], onChange: (chosen: string[]) => void }} props
 */
export function Checklist({ legend, options, chosen, onChange }) {
  const [filter, setFilter] = useState("");
  // These stay on top even when unticked. They include patterns, and names that are no longer on offer.
  const [first] = useState(chosen);
  /** @type {Option[]} */
  const all = [...first.map((name) => options.find((option) => option.name === name) ?? { name }), ...options.filter(({ name }) => !first.includes(name))];
  const shown = all.filter(({ name, description = "" }) => `${name} ${description}`.toLowerCase().includes(filter.trim().toLowerCase()));
  const toggle = (/** @type {string} */ name) => onChange(chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name]);
  const item = (/** @type {Option} */ { name, description }) => html`
    <label key=${name} class="check">
      <input type="checkbox" checked=${chosen.includes(name)} onChange=${() => toggle(name)} />
      <span class="mono">${name}</span><span class="clip muted small">${description}</span>
    </label>`;
  return html`
    <fieldset class="checklist stack tight">
      <legend>${legend} <span class="muted">${t("({count} chosen)", { count: chosen.length })}</span></legend>
      ${all.length >= FILTER_FROM && html`
        <input type="search" aria-label=${t("Filter the list")} placeholder=${t("Filter the list")} onInput=${onValue(setFilter)}
          onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Enter" && event.preventDefault()} />`}
      <div>${shown.length ? html`<${LongList} items=${shown} show=${item} />` : html`<p class="muted">${t("None.")}</p>`}</div>
    </fieldset>`;
}
