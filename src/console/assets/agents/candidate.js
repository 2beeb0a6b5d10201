// The version that stands against the live one.
import { DialogButton } from "../components/dialog.js";
import { Diff } from "../components/diff.js";
import { Empty, LoadState } from "../components/notices.js";
import { Section } from "../components/sections.js";
import { path, send } from "../lib/api.js";
import { dateTime } from "../lib/format.js";
import { onValue } from "../lib/forms.js";
import { useGet } from "../lib/hooks.js";
import { setQuery } from "../lib/route.js";
import { html, t } from "../lib/ui.js";

/** @import { Loaded } from "../lib/hooks.js" */

/** @param {string} name @returns {Loaded<Api.Page<Api.AgentVersion>>} */
export const useVersions = (name) => useGet(path`/v1/agents/${name}/versions`, {}, () => 10_000);

/**
 * Shows the version that the address names, or else the newest that is not live, under a control that chooses another.
 * @param {{ agent: Api.Agent, version?: string, show: (candidate: Api.AgentVersion) => import("../lib/ui.js").Children }} props
 */
export function WithCandidate({ agent, version, show }) {
  const versions = useVersions(agent.name);
  if (!versions.value) return html`<${LoadState} of=${versions} />`;
  const others = versions.value.data.filter((other) => other.version !== agent.version);
  const candidate = others.find((other) => other.version === version) ?? others[0];
  if (!candidate) {
    return html`
      <${Empty} title=${t("There is no version but the live one")}>
        <a class="button primary" href=${path`#/agents/${agent.name}/edit`}>${t("Make a draft")}</a>
      <//>`;
  }
  return html`
    <label class="check">${t("Candidate")}
      <select value=${candidate.version} onChange=${onValue((version) => setQuery({ version }))}>
        ${others.map(({ version, first_used_at: at }) => html`<option value=${version}>${version.slice(0, 8)} · ${dateTime(at)}</option>`)}
      </select>
    </label>
    ${show(candidate)}`;
}

/** @param {{ name: string, from?: string | null, to: string }} props */
export function VersionDiff({ name, from, to }) {
  /** @type {Loaded<Api.Page<Api.VersionChange>>} */
  const changes = useGet(path`/v1/agents/${name}/diff`, { from, to });
  return html`
    <${LoadState} of=${changes} />
    ${changes.value?.data.length === 0 && html`<p class="muted">${t("Their settings are the same.")}</p>`}
    ${changes.value?.data.map(({ field, from, to }) => html`<${Section} title=${field}><${Diff} before=${from} after=${to} /><//>`)}`;
}

/** @param {{ agent: Api.Agent, version: string, onChanged: () => void }} props */
export const MakeLive = ({ agent, version, onChanged }) => html`
  <${DialogButton} needs="admin" label=${t("Make it live")} title=${t("Make {version} live?", { version: version.slice(0, 8) })}
    onSubmit=${() => send("POST", path`/v1/agents/${agent.name}/rollback`, { version }).then(onChanged)}>
    <p>${t("Every new task gets it at once, and a running rollout ends.")}</p>
    ${agent.version && html`<${VersionDiff} name=${agent.name} from=${agent.version} to=${version} />`}
  <//>`;
