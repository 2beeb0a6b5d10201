import { Button } from "../components/buttons.js";
import { LoadState } from "../components/notices.js";
import { Page } from "../components/sections.js";
import { get, path, send } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { go } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { AgentForm } from "./form.js";

/** @param {object} definition @param {Record<string, string>} fields */
async function create(definition, { name }) {
  const made = await send("POST", "/v1/agents", { ...definition, name: name.trim() });
  go(path`#/agents/${made.name}`);
}

/** @param {import("../lib/route.js").PageProps} props */
export function NewAgentPage({ query: { from, knowledge } }) {
  const start = useLoad(async () => (from ? get(path`/v1/agents/${from}`) : { knowledge: knowledge ? [knowledge] : [] }), [from, knowledge]);
  const buttons = html`<${Button} type="submit" needs="admin" class="primary">${t("Create the agent")}<//>`;
  return html`
    <${Page} title=${t("New agent")} isNarrow>
      <${LoadState} of=${start} />
      ${start.value && html`
        <${AgentForm} agent=${start.value} onSave=${create} buttons=${buttons}>
          <label>${t("Name, of letters, digits, - and _")}<input name="name" required autocapitalize="off" data-search /></label>
        <//>`}
    <//>`;
}
