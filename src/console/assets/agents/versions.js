// An agent's history, and the way back.
import { Tag, Time, Version } from "../components/labels.js";
import { LoadState } from "../components/notices.js";
import { Fold } from "../components/sections.js";
import { Code } from "../components/values.js";
import { path } from "../lib/api.js";
import { tasksHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { MakeLive, useVersions, VersionDiff } from "./candidate.js";

/** @param {import("./page.js").ViewProps} props */
export function Versions({ agent, onChanged }) {
  const { name } = agent;
  const page = useVersions(name);
  const item = (/** @type {Api.AgentVersion} */ { version, first_used_at: at, model, system_prompt: prompt }) => {
    const isLive = version === agent.version;
    const title = html`
      <${Version} hash=${version} /> ${isLive && html`<${Tag} tone="good">${t("live")}<//>`}
      ${" "}<span class="muted">${model} · <${Time} at=${at} /></span>`;
    const link = (/** @type {string} */ view, /** @type {string} */ label) =>
      html`<a class="button" href=${path`#/agents/${name}/${view}?version=${version}`}>${label}</a>`;
    return html`
      <${Fold} key=${version} title=${title}>
        <div class="stack">
          ${isLive || !agent.version ? html`<${Code} value=${prompt} />` : html`
            <p class="muted">${t("What it would change, against the live version:")}</p>
            <${VersionDiff} name=${name} from=${agent.version} to=${version} />`}
          <div class="buttons">
            <a class="button" href=${tasksHref({ agent: name, agent_version: version })}>${t("Its tasks")}</a>
            ${agent.source === "api" && link("edit", t("Edit from here"))}
            ${!isLive && html`
              ${link("trial", t("Try it beside the live one"))}${link("rollout", t("Roll it out"))}
              <${MakeLive} agent=${agent} version=${version} onChanged=${onChanged} />`}
          </div>
        </div>
      <//>`;
  };
  return html`
    <div class="stack">
      <${LoadState} of=${page} />
      ${page.value?.data.length === 0 && html`<p class="muted">${t("A version from the config is listed once a task has used it.")}</p>`}
      ${page.value?.data.map(item)}
      ${page.value?.has_more && html`<p class="muted">${t("Older versions are not shown.")}</p>`}
    </div>`;
}
