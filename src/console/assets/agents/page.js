// Agents and workflows, and everything that can be done with one.
import { Version } from "../components/labels.js";
import { Empty, LoadState, Problem } from "../components/notices.js";
import { Facts, Page, Section, Tabs } from "../components/sections.js";
import { StageTable } from "../components/stage-table.js";
import { Code } from "../components/values.js";
import { getCatalog, path } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { tasksHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { EditAgent } from "./edit.js";
import { RolloutView } from "./rollout.js";
import { Settings } from "./settings.js";
import { Trial } from "./trial.js";
import { Versions } from "./versions.js";

/** What each view of an agent is given. @typedef {{ agent: Api.Agent, query: Record<string, string>, onChanged: () => void }} ViewProps */

/** @param {ViewProps & { view?: string }} props */
function AgentViews({ view, ...props }) {
  const views = [
    { name: "", title: t("Settings"), content: html`<${Settings} ...${props} />` },
    { name: "edit", title: t("Edit"), content: html`<${EditAgent} ...${props} />` },
    { name: "versions", title: t("Versions"), content: html`<${Versions} ...${props} />` },
    { name: "trial", title: t("Side by side"), content: html`<${Trial} ...${props} />` },
    { name: "rollout", title: t("Rollout"), content: html`<${RolloutView} ...${props} />` },
  ];
  return html`<${Problem} error=${props.agent.problem} /><${Tabs} href=${path`#/agents/${props.agent.name}`} view=${view} views=${views} />`;
}

/** @param {{ workflow: Api.Workflow }} props */
const WorkflowDetail = ({ workflow }) => html`
  <${Facts} facts=${{ [t("Version")]: html`<${Version} hash=${workflow.version} />` }} />
  <${StageTable} workflow=${workflow} />
  ${workflow.parameters && html`<${Section} title=${t("Input schema")}><${Code} value=${workflow.parameters} /><//>`}`;

/** @param {import("../lib/route.js").PageProps} props */
export function AgentsPage({ id, view, query }) {
  const catalog = useLoad(getCatalog, [], () => 10_000);
  if (!catalog.value) return html`<${Page} title=${t("Agents")}><${LoadState} of=${catalog} /><//>`;
  const { agents, workflows } = catalog.value;
  const current = [...agents, ...workflows].find(({ name }) => !id || name === id);
  const link = (/** @type {Api.Agent | Api.Workflow} */ { name, description }) => html`
    <a data-row href=${path`#/agents/${name}`} aria-current=${name === current?.name}>
      <span class="clip">${name}</span><span class="clip muted small">${description}</span>
    </a>`;
  const links = current && html`
    <a class="button" href=${tasksHref({ agent: current.name })}>${t("Its tasks")}</a>
    <a class="button primary" href=${path`#/playground?agent=${current.name}`}>${t("Try it")}</a>`;
  return html`
    <div class="with-side">
      <nav class="side" aria-label=${t("Agents and workflows")}>
        <a class="button" href="#/new-agent">${t("New agent")}</a>
        <h2 class="minor">${t("Agents")}</h2>${agents.map(link)}
        ${workflows.length > 0 && html`<h2 class="minor">${t("Workflows")}</h2>${workflows.map(link)}`}
      </nav>
      <div>
        <${Page} title=${current?.name ?? t("Agents")} aside=${links} isNarrow>
          <${LoadState} of=${catalog} />
          ${current?.description && html`<p class="text">${current.description}</p>`}
          ${!current ? html`<${Empty} title=${t("No agent or workflow has that name now")} />`
            : "stages" in current ? html`<${WorkflowDetail} workflow=${current} />`
            : html`<${AgentViews} agent=${current} view=${view} query=${query} onChanged=${catalog.reload} />`}
        <//>
      </div>
    </div>`;
}
