import { onValue } from "../lib/forms.js";
import { html, t } from "../lib/ui.js";

/** @param {{ name: string, catalog: Api.Catalog, onChange: (name: string) => void }} props */
export function AgentSelect({ name, catalog: { agents, workflows }, onChange }) {
  const options = (/** @type {{ name: string }[]} */ list) => list.map(({ name }) => html`<option value=${name}>${name}</option>`);
  const isOffered = [...agents, ...workflows].some((offered) => offered.name === name);
  return html`
    <select aria-label=${t("Agent")} value=${name} onChange=${onValue(onChange)}>
      ${!isOffered && options([{ name }])}
      <optgroup label=${t("Agents")}>${options(agents)}</optgroup>
      ${workflows.length > 0 && html`<optgroup label=${t("Workflows")}>${options(workflows)}</optgroup>`}
    </select>`;
}
