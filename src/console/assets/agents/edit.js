import { Button } from "../components/buttons.js";
import { Empty, LoadState } from "../components/notices.js";
import { get, path, send, withQuery } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { go } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { AgentForm } from "./form.js";

/** Begins with the live version, or with the one that the address names. @param {import("./page.js").ViewProps} props */
export function EditAgent({ agent: { name, source }, query: { version }, onChanged }) {
  const [url, href] = [path`/v1/agents/${name}`, path`#/agents/${name}`];
  const opened = useLoad(() => Promise.all([get(url), get(url, { version })]), [url, version]);
  if (source !== "api") {
    return html`
      <${Empty} title=${t("This agent is defined in the config")}>
        <p>${t("Change it there, or make a copy that can be edited here.")}</p>
        <a class="button primary" href=${path`#/new-agent?from=${name}`}>${t("Make a copy")}</a>
      <//>`;
  }
  if (!opened.value) return html`<${LoadState} of=${opened} />`;

  const [live, start] = opened.value;
  /** @param {object} definition @param {Record<string, string>} fields */
  async function save(definition, { intent }) {
    if (intent !== "live") return go(withQuery(`${href}/trial`, { version: (await send("POST", `${url}/versions`, definition)).version }));
    if (JSON.stringify(await get(url)) !== JSON.stringify(live)) {
      throw new Error(t("The live agent was changed while you were editing. Save yours as a draft, and compare the two."));
    }
    await send("PUT", url, definition);
    onChanged();
    go(href);
  }
  // Enter in a field presses the first, which changes nothing for users.
  const buttons = html`
    <${Button} type="submit" needs="admin" class="primary">${t("Save as a draft, and try it")}<//>
    <${Button} type="submit" needs="admin" name="intent" value="live">${t("Save and make it live")}<//>`;
  return html`<${AgentForm} agent=${start} onSave=${save} buttons=${buttons} />`;
}
