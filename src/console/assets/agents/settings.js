// An agent as it is live now.
import { DialogButton } from "../components/dialog.js";
import { Tag, Version } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Problem } from "../components/notices.js";
import { Facts, Fold, Section } from "../components/sections.js";
import { Code } from "../components/values.js";
import { getAll, path, send } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { go } from "../lib/route.js";
import { html, t, term } from "../lib/ui.js";

/** @param {{ names: string[] }} props */
function Tools({ names }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Tool[]>} */
  const tools = useLoad(() => getAll("/v1/tools"), []);
  const item = (/** @type {string} */ name) => {
    const tool = tools.value?.find((tool) => tool.name === name);
    // An agent from the config may hold a tool that is not offered to its tenant.
    if (!tool) return html`<p class="mono">${name}</p>`;
    const title = html`
      <span class="mono">${name}</span> <${Tag} tone=${tool.effect === "read" ? "plain" : "warn"}>${term(tool.effect)}<//>
      ${" "}${tool.approval !== "never" && html`<${Tag} tone="warn">${t("asks {when}", { when: term(tool.approval) })}<//>`}
      ${" "}${tool.approve_when?.length ? html`<${Tag} tone="warn">${t("asks by rule")}<//>` : null}`;
    return html`<${Fold} title=${title}><div class="stack"><p>${tool.description}</p><${Code} value=${tool.parameters} /></div><//>`;
  };
  return html`
    <${Section} title=${t("Tools")}>
      <${Problem} error=${tools.error} />
      ${names.length ? html`<${LongList} items=${names} show=${item} />` : html`<p class="muted">${t("None.")}</p>`}
    <//>`;
}

/** @param {import("./page.js").ViewProps} props */
export function Settings({ agent, onChanged }) {
  const facts = {
    [t("Model")]: agent.model,
    [t("Routine model")]: agent.routine_model,
    [t("Fallbacks")]: agent.fallback_models?.join(", "),
    [t("Most steps")]: agent.max_steps,
    [t("Knowledge")]: agent.knowledge?.join(", "),
    [t("Version")]: agent.version && html`<${Version} hash=${agent.version} />`,
    [t("Defined in")]: agent.source === "api" ? t("the console or the API") : t("the config"),
  };
  async function remove() {
    await send("DELETE", path`/v1/agents/${agent.name}`);
    go("#/agents");
    onChanged();
  }
  return html`
    <${Facts} facts=${facts} />
    ${agent.instructions && html`<${Section} title=${t("Instructions")}><${Code} value=${agent.instructions} /><//>`}
    <${Tools} names=${agent.tools ?? []} />
    <${Fold} title=${t("All settings")}><${Code} value=${agent} /><//>
    <div class="buttons">
      <a class="button" href=${path`#/new-agent?from=${agent.name}`}>${t("Make a copy")}</a>
      ${agent.source === "api" && html`
        <${DialogButton} needs="admin" label=${t("Delete")} title=${t("Delete {name}?", { name: agent.name })} onSubmit=${remove}>
          <p>${t("No new task can use it. Its tasks and their traces stay.")}</p>
        <//>`}
    </div>`;
}
