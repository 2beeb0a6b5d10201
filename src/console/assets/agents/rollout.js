// Giving a version to a share of the users, and watching how it does.
import { Button } from "../components/buttons.js";
import { DialogButton } from "../components/dialog.js";
import { Status, Time, Version } from "../components/labels.js";
import { numeric, Table } from "../components/lists.js";
import { LoadState, Problem } from "../components/notices.js";
import { Facts, Fold, Section } from "../components/sections.js";
import { get, nullIfMissing, path, send } from "../lib/api.js";
import { cost, count, percent } from "../lib/format.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { useLoad } from "../lib/hooks.js";
import { translateReason } from "../lib/language.js";
import { tasksHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { VersionDiff, WithCandidate } from "./candidate.js";

/** @type {{ title: string, field: Exclude<keyof Api.RolloutSide, "tasks">, format: (value: number) => string }[]} */
const FIGURES = [
  { title: t("Failed"), field: "failure_rate", format: percent },
  { title: t("Rated bad"), field: "bad_feedback_rate", format: percent },
  { title: t("Tokens for a task"), field: "tokens", format: (value) => count(Math.round(value)) },
  { title: t("Cost of a task"), field: "cost_micros", format: cost },
];

/** @param {{ share?: number }} props */
const ShareField = ({ share = 0.1 }) => html`
  <label>${t("The candidate's share of new threads, in percent")}
    <input name="percent" type="number" min="0" max="100" step="any" required defaultValue=${Number((share * 100).toFixed(4))} />
  </label>`;

/** @param {{ rollout: Api.Rollout }} props */
function Comparison({ rollout: { agent, baseline, candidate, baseline_version, version, started_at: since } }) {
  const tasks = (/** @type {Api.RolloutSide} */ side, /** @type {string} */ version) =>
    html`<td class="number"><a href=${tasksHref({ agent, agent_version: version, since })}>${count(side.tasks)}</a></td>`;
  const row = (/** @type {typeof FIGURES[0]} */ { title, field, format }) => html`
    <tr>
      <td class="wide">${title}</td>
      ${[baseline[field], candidate[field]].map((figure) => html`
        <td class="number">${figure ? html`${format(figure.value)}<div class="muted small">${figure.interval.map(format).join(" – ")}</div>` : "–"}</td>`)}
    </tr>`;
  return html`
    <${Table} columns=${[t("Measure"), numeric(t("Baseline")), numeric(t("Candidate"))]}>
      <tr><td class="wide">${t("Tasks")}</td>${tasks(baseline, baseline_version)}${tasks(candidate, version)}</tr>
      ${FIGURES.map(row)}
    <//>
    <p class="muted small">${t("Under each figure is its 95% interval. A candidate that is clearly worse is taken back by itself.")}</p>`;
}

/** @typedef {(method: string, suffix: string, body?: object) => Promise<void>} Change */

/** @param {{ rollout: Api.Rollout, change: Change }} props */
const Controls = ({ rollout: { version, share, webhook }, change }) => html`
  <div class="buttons">
    <${DialogButton} needs="admin" class="primary" label=${t("Promote")} onSubmit=${() => change("POST", "/promote")}>
      <p>${t("The candidate becomes the live version, for everyone.")}</p>
    <//>
    <${DialogButton} needs="admin" label=${t("Change the share")}
      onSubmit=${(/** @type {Record<string, string>} */ { percent }) => change("PUT", "", { version, webhook, share: Number(percent) / 100 })}>
      <${ShareField} share=${share} />
      <p class="muted">${t("The comparison starts again.")}</p>
    <//>
    <${DialogButton} needs="admin" label=${t("Roll back")} onSubmit=${() => change("DELETE", "")}>
      <p>${t("The rollout ends, and everyone gets the baseline.")}</p>
    <//>
  </div>`;

/** @param {{ agent: Api.Agent, version: string, change: Change }} props */
function StartForm({ agent, version, change }) {
  const { submit, isBusy, error } = useSubmit();
  return html`
    <form class="stack" onSubmit=${onFields(({ percent }) => submit(() => change("PUT", "", { version, share: Number(percent) / 100 })))}>
      <${VersionDiff} name=${agent.name} from=${agent.version} to=${version} />
      <${ShareField} />
      <${Problem} error=${error} />
      <div class="buttons"><${Button} type="submit" needs="admin" class="primary" disabled=${isBusy}>${t("Start the rollout")}<//></div>
    </form>`;
}

/** @param {{ rollout: Api.Rollout, change: Change }} props */
function Report({ rollout, change }) {
  const facts = {
    [t("Baseline")]: html`<${Version} hash=${rollout.baseline_version} />`,
    [t("Candidate")]: html`<${Version} hash=${rollout.version} />`,
    [t("Share")]: percent(rollout.share),
    [t("Started")]: html`<${Time} at=${rollout.started_at} />`,
    [t("Why it ended")]: rollout.reason && translateReason(rollout.reason),
  };
  return html`
    <${Section} title=${t("The latest rollout")} aside=${html`<${Status} status=${rollout.status} />`}>
      <${Facts} facts=${facts} />
      <${Comparison} rollout=${rollout} />
      <${Fold} title=${t("What differs")}>
        <div class="stack"><${VersionDiff} name=${rollout.agent} from=${rollout.baseline_version} to=${rollout.version} /></div>
      <//>
      ${rollout.status === "running" && html`<${Controls} rollout=${rollout} change=${change} />`}
    <//>`;
}

/** @param {import("./page.js").ViewProps} props */
export function RolloutView({ agent, query, onChanged }) {
  const url = path`/v1/agents/${agent.name}/rollout`;
  /** @type {import("../lib/hooks.js").Loaded<Api.Rollout | null>} */
  const latest = useLoad(() => get(url).catch(nullIfMissing), [url], () => 3000);
  /** @type {Change} */
  async function change(method, suffix, body) {
    await send(method, url + suffix, body);
    latest.reload();
    onChanged();
  }
  const form = (/** @type {Api.AgentVersion} */ { version }) => html`<${StartForm} agent=${agent} version=${version} change=${change} />`;
  return html`
    <${LoadState} of=${latest} />
    ${latest.value && html`<${Report} rollout=${latest.value} change=${change} />`}
    ${latest.value !== undefined && latest.value?.status !== "running" && html`
      <${Section} title=${t("A new rollout")}><${WithCandidate} agent=${agent} version=${query.version} show=${form} /><//>`}`;
}
