// What stands in for the list until there is a task.
import { AgentSelect } from "../components/agent-select.js";
import { Empty, LoadState } from "../components/notices.js";
import { Code } from "../components/values.js";
import { getAll, getCatalog, usualAgent } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { go, threadHref } from "../lib/route.js";
import { session } from "../lib/session.js";
import { html, t, useState } from "../lib/ui.js";
import { Composer } from "../playground/composer.js";
import { addTurn, newThreadId } from "../playground/thread.js";

/** @returns {Promise<[Api.Catalog, Api.AgentModel[]]>} */
const load = () => Promise.all([getCatalog(), getAll("/v1/agent-models")]);

/** @param {string} agent */
function command(agent) {
  const { key, tenant } = session.credentials ?? {};
  const headers = [key && "Authorization: Bearer $KEY", tenant && `Dalsegno-Tenant: ${tenant}`].filter(Boolean);
  const body = JSON.stringify({ agent, input: "Convert 26 °C to Fahrenheit" });
  return [`curl ${location.origin}/v1/tasks`, ...headers.map((header) => `-H "${header}"`), `-d '${body}'`].join(" \\\n  ");
}

/** What to expect of a model, by its `api`. @type {Record<string, string>} */
const HINTS = {
  local: t("This agent runs on the built-in model, and needs no key. The model is downloaded for the first answer, and you will see how far that is."),
  scripted: t("This agent is a script, so it needs no model and knows only a few questions. Try: Convert 26 °C to Fahrenheit"),
};

export function FirstVisit() {
  const loaded = useLoad(load, []);
  const [chosen, setChosen] = useState("");
  if (!loaded.value) return html`<${LoadState} of=${loaded} />`;
  const [{ agents }, models] = loaded.value;
  const agent = agents.find(({ name }) => name === chosen) ?? usualAgent(agents);
  if (!agent) return html`<${Empty} title=${t("No tasks yet")}><a class="button primary" href="#/new-agent">${t("New agent")}</a><//>`;
  /** @param {string} input @param {File[]} files */
  const ask = async (input, files) => {
    const thread = newThreadId();
    await addTurn({ agent: agent.name, thread }, input, files);
    go(threadHref(thread));
  };
  return html`
    <${Empty} title=${t("No tasks yet")}>
      <p>${t("Ask something, and watch it being answered.")} ${HINTS[models.find(({ name }) => name === agent.model)?.api ?? ""]}</p>
      <${Composer} onSend=${ask}><${AgentSelect} name=${agent.name} catalog=${{ agents, workflows: [] }} onChange=${setChosen} /><//>
      <p>${t("Or from a terminal, and it will appear here:")}</p>
      <${Code} value=${command(agent.name)} />
    <//>`;
}
