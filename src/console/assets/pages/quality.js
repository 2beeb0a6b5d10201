// What has gone wrong lately, and the way from there to a test case.
import { Button } from "../components/buttons.js";
import { FeedbackList } from "../components/feedback.js";
import { AgentFilter, SegmentFilter } from "../components/filters.js";
import { AgentLink, TaskLink, Time, UserLink } from "../components/labels.js";
import { numeric, Paged, Table } from "../components/lists.js";
import { Page, Section } from "../components/sections.js";
import { count, gist, oneLine } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { explain } from "../lib/language.js";
import { barStarts, iso, periodNamed, PERIODS } from "../lib/periods.js";
import { taskHref, tasksHref } from "../lib/route.js";
import { html, t, term, useState } from "../lib/ui.js";
import { CaseDialog } from "../task/case-dialog.js";

/** @import { Loaded } from "../lib/hooks.js" */

const POLL_MS = 15_000;

/** @param {{ agent?: string, since: string }} props */
function Diagnoses({ agent, since }) {
  /** @type {Loaded<Api.Page<Api.DiagnosisCount>>} */
  const counts = useGet("/v1/diagnoses", { agent, created_after: since }, () => POLL_MS);
  const row = (/** @type {Api.DiagnosisCount} */ { agent, code, tasks, latest_task_id: latest }) => html`
    <tr>
      <td class="wide text"><a data-row href=${tasksHref({ agent, diagnosis: code, since })}>${term(code)}</a></td>
      <td>${agent}</td>
      <td class="number">${count(tasks)}</td>
      <td><${TaskLink} id=${latest} /></td>
    </tr>`;
  const table = (/** @type {Api.DiagnosisCount[]} */ lines) =>
    html`<${Table} columns=${[t("Problem"), t("Agent"), numeric(t("Tasks")), t("Latest")]}>${lines.map(row)}<//>`;
  return html`<${Paged} of=${counts} show=${table} empty=${html`<p class="muted">${t("No trace of this period shows a problem.")}</p>`} />`;
}

/** @param {{ task: Api.Task }} props */
function BadAnswer({ task }) {
  const [isWriting, setWriting] = useState(false);
  return html`
    <article class="card stack tight">
      <a class="text" data-row href=${taskHref(task.id)}>${oneLine(task.input) || t("No input")}</a>
      <p class="text muted">${gist(task.error ? explain(task.error) : task.output)}</p>
      <${FeedbackList} task=${task} />
      <footer class="line muted small">
        <${AgentLink} name=${task.agent} />${task.user && html`<${UserLink} user=${task.user} />`}<${Time} at=${task.created_at} />
        <${Button} class="push" onClick=${() => setWriting(true)}>${t("Make a test case")}<//>
      </footer>
      ${isWriting && html`<${CaseDialog} task=${task} onClose=${() => setWriting(false)} />`}
    </article>`;
}

/** @param {{ agent?: string, since: string, after?: string }} props */
function BadAnswers({ agent, since, after }) {
  /** @type {Loaded<Api.Page<Api.Task>>} */
  const page = useGet("/v1/tasks", { agent, after, feedback: "bad", created_after: since }, () => POLL_MS);
  const cards = (/** @type {Api.Task[]} */ tasks) => tasks.map((task) => html`<${BadAnswer} key=${task.id} task=${task} />`);
  const empty = html`<p class="muted">${t("None in this period. The thumbs are under each answer, in the playground and on a task's page.")}</p>`;
  return html`<${Paged} of=${page} after=${after} show=${cards} empty=${empty} />`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function QualityPage({ query: { range, agent, after } }) {
  const period = periodNamed(range, "week");
  const since = iso(barStarts(period)[0]);
  const filters = html`<${SegmentFilter} name="range" label=${t("Period")} options=${PERIODS} value=${period} /><${AgentFilter} value=${agent} />`;
  return html`
    <${Page} title=${t("Quality")} aside=${filters} isNarrow>
      <${Section} title=${t("Problems that traces show")}><${Diagnoses} agent=${agent} since=${since} /><//>
      <${Section} title=${t("Answers that were rated bad")}><${BadAnswers} agent=${agent} since=${since} after=${after} /><//>
    <//>`;
}
