// Agents with their tools and versions, and workflows with their stages.
import { Tag, Time, Version } from "../components/labels.js";
import { Empty, LoadState, Problem } from "../components/notices.js";
import { Facts, Fold, Section } from "../components/sections.js";
import { StageTable } from "../components/stage-table.js";
import { Code } from "../components/values.js";
import { get, getAll, getCatalog, path } from "../lib/api.js";
import { words } from "../lib/format.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { html } from "../lib/ui.js";

/** @param {{ names: string[] }} props */
function Tools({ names }) {
  /** @type {() => Promise<Api.Tool[]>} */
  const load = () => getAll("/v1/tools");
  const tools = useLoad(load, []);
  const item = (/** @type {string} */ name) => {
    const tool = tools.value?.find((tool) => tool.name === name);
    // An agent from the config may hold a tool that is not offered to its tenant.
    if (!tool) return html`<p class="mono">${name}</p>`;
    const title = html`
      <span class="mono">${name}</span> <${Tag} tone=${tool.effect === "read" ? "plain" : "warn"}>${tool.effect}<//>
      ${" "}${tool.approval !== "never" && html`<${Tag} tone="warn">asks ${words(tool.approval)}<//>`}
      ${" "}${tool.approve_when?.length ? html`<${Tag} tone="warn">asks by rule<//>` : null}`;
    return html`<${Fold} title=${title}><div class="stack"><p>${tool.description}</p><${Code} value=${tool.parameters} /></div><//>`;
  };
  return html`
    <${Section} title="Tools"><${Problem} error=${tools.error} />${names.length ? names.map(item) : html`<p class="muted">None.</p>`}<//>`;
}

/** @param {Api.AgentVersion} version @param {Api.AgentVersion} previous */
function changes(version, previous) {
  const fields = /** @type {const} */ (["model", "tools", "system_prompt", "max_steps"]);
  const changed = fields.filter((field) => String(version[field]) !== String(previous[field]));
  return `changed ${changed.map(words).join(", ") || "other settings"}`;
}

/** @param {{ agent: Api.Agent }} props */
function Versions({ agent }) {
  /** @type {() => Promise<Api.Page<Api.AgentVersion>>} */
  const load = () => get(path`/v1/agents/${agent.name}/versions`);
  const page = useLoad(load, [agent.name]);
  const versions = page.value?.data ?? [];
  const item = (/** @type {Api.AgentVersion} */ version, /** @type {number} */ index) => {
    const previous = versions[index + 1];
    const title = html`
      <${Version} hash=${version.version} /> ${version.version === agent.version && html`<${Tag} tone="good">current<//>`}
      <span class="muted">${version.first_used_at && html` first used <${Time} at=${version.first_used_at} />`}
        ${previous && ` · ${changes(version, previous)}`}
      </span>`;
    return html`
      <${Fold} title=${title}>
        <div class="stack">
          <${Facts} facts=${{ Model: version.model, "Most steps": version.max_steps, Tools: version.tools.join(", ") }} />
          <${Code} value=${version.system_prompt} />
        </div>
      <//>`;
  };
  return html`
    <${Section} title="Versions that tasks have used">
      <${LoadState} of=${page} />
      ${page.value && !versions.length && html`<p class="muted">None yet.</p>`}
      ${versions.map(item)}
      ${page.value?.has_more && html`<p class="muted">Older versions are not shown.</p>`}
    <//>`;
}

/** @param {{ agent: Api.Agent }} props */
function AgentDetail({ agent }) {
  const facts = {
    Model: agent.model,
    "Routine model": agent.routine_model,
    Fallbacks: agent.fallback_models?.join(", "),
    "Most steps": agent.max_steps,
    Version: agent.version && html`<${Version} hash=${agent.version} />`,
    "Defined in": agent.source === "api" ? "the API" : "the config",
  };
  return html`
    <${Problem} error=${agent.problem} />
    <${Facts} facts=${facts} />
    ${agent.instructions && html`<${Section} title="Instructions"><${Code} value=${agent.instructions} /><//>`}
    <${Tools} names=${agent.tools ?? []} />
    <${Versions} agent=${agent} />
    <${Fold} title="All settings"><${Code} value=${agent} /><//>`;
}

/** @param {{ workflow: Api.Workflow }} props */
const WorkflowDetail = ({ workflow }) => html`
  <${Facts} facts=${{ Version: html`<${Version} hash=${workflow.version} />` }} />
  <${StageTable} workflow=${workflow} />
  ${workflow.parameters && html`<${Section} title="Input schema"><${Code} value=${workflow.parameters} /><//>`}`;

/** @param {{ id?: string }} props */
export function AgentsPage({ id }) {
  useTitle(id ?? "Agents");
  const catalog = useLoad(getCatalog, []);
  if (!catalog.value) return html`<div class="page"><${LoadState} of=${catalog} /></div>`;
  const { agents, workflows } = catalog.value;
  const current = [...agents, ...workflows].find(({ name }) => !id || name === id);
  const link = (/** @type {Api.Agent | Api.Workflow} */ { name, description }) => html`
    <a data-row href=${path`#/agents/${name}`} aria-current=${name === current?.name}>
      <span class="clip">${name}</span><span class="clip muted small">${description}</span>
    </a>`;
  return html`
    <div class="with-side">
      <nav class="side" aria-label="Agents and workflows">
        <h3>Agents</h3>${agents.map(link)}
        ${workflows.length > 0 && html`<h3>Workflows</h3>${workflows.map(link)}`}
      </nav>
      ${!current ? html`<${Empty} title="No agent or workflow has that name now" />` : html`
        <div class="page narrow">
          <header class="line">
            <h1 class="grow">${current.name}</h1>
            <a class="button" href=${path`#/tasks?agent=${current.name}`}>Its tasks</a>
            <a class="button primary" href=${path`#/playground?agent=${current.name}`}>Try it</a>
          </header>
          ${current.description && html`<p>${current.description}</p>`}
          ${"stages" in current ? html`<${WorkflowDetail} workflow=${current} />` : html`<${AgentDetail} agent=${current} />`}
        </div>`}
    </div>`;
}
