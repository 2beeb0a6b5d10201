// One batch: how far it is, what it costs, and its results.
import { RequestButton } from "../components/buttons.js";
import { DialogButton } from "../components/dialog.js";
import { SelectFilter } from "../components/filters.js";
import { AgentLink, Status, Time } from "../components/labels.js";
import { Paged } from "../components/lists.js";
import { LoadState, Progress, Warning } from "../components/notices.js";
import { Facts, Page, Section } from "../components/sections.js";
import { taskTable } from "../components/task-table.js";
import { download, path, send } from "../lib/api.js";
import { cost, count, duration, shortId } from "../lib/format.js";
import { useGet, useReloadOn } from "../lib/hooks.js";
import { explain } from "../lib/language.js";
import { STATUSES } from "../lib/task.js";
import { html, t, term } from "../lib/ui.js";
import { BudgetFields, readBudget } from "./budget.js";

/** @import { Loaded } from "../lib/hooks.js" */

const FORMATS = { xlsx: "Excel", csv: "CSV", jsonl: "JSONL" };

/** @param {Api.Batch} batch */
export const endedRows = ({ counts }) => counts.completed + counts.failed + counts.cancelled;

/** The console labels a batch with its file's name. @param {Api.Batch} batch @returns {string | undefined} */
export const batchName = ({ metadata }) => metadata.file?.toString();

/** @param {Api.Batch} batch */
const isOver = ({ status }) => status === "completed" || status === "cancelled";

/** @param {{ batch: Api.Batch, onChanged: () => void }} props */
function Controls({ batch, onChanged }) {
  const url = path`/v1/batches/${batch.id}`;
  const post = (/** @type {string} */ verb) => () => send("POST", `${url}/${verb}`).then(onChanged);
  const { status, counts, pause_reason: reason } = batch;
  return html`
    <div class="buttons">
      ${status === "running" && html`<${RequestButton} needs="run" run=${post("pause")}>${t("Pause")}<//>`}
      ${status === "paused" && reason?.code !== "budget" && html`
        <${RequestButton} needs="run" class="primary" run=${post("resume")}>${reason?.code === "sample_done" ? t("Run the rest") : t("Resume")}<//>`}
      ${!isOver(batch) && html`
        <${DialogButton} needs="run" label=${t("Change the budget")} verb=${t("Save")}
          onSubmit=${(/** @type {Record<string, string>} */ fields) => send("PATCH", url, { budget: readBudget(fields) }).then(onChanged)}>
          <${BudgetFields} budget=${batch.budget} />
        <//>
        <${DialogButton} needs="run" label=${t("Cancel the batch")} onSubmit=${post("cancel")}>
          <p>${t("The unfinished rows are cancelled, and the results so far are kept.")}</p>
        <//>`}
      ${counts.failed > 0 && status !== "cancelled" && html`<${RequestButton} needs="run" run=${post("retry")}>${t("Run the failed rows again")}<//>`}
      <span class="push muted">${t("Download")}</span>
      ${Object.entries(FORMATS).map(([format, title]) => html`
        <${RequestButton} run=${() => download(`${url}/results?format=${format}`, `results-${shortId(batch.id)}.${format}`)}>${title}<//>`)}
    </div>`;
}

/** @param {{ batch: Api.Batch }} props */
function Figures({ batch }) {
  const { counts, usage, estimate, budget } = batch;
  const facts = {
    [t("Agent")]: html`<${AgentLink} name=${batch.agent} />`,
    [t("Started")]: html`<${Time} at=${batch.created_at} />`,
    [t("Failed")]: count(counts.failed),
    [t("Waiting for a person")]: counts.waiting > 0 && html`<a href=${path`#/inbox?agent=${batch.agent}`}>${count(counts.waiting)}</a>`,
    [t("Tokens so far")]: [usage.tokens, budget.tokens].flatMap((tokens) => (tokens == null ? [] : count(tokens))).join(" / "),
    [t("Cost so far")]: cost(usage.cost_micros) + (budget.cost == null ? "" : ` / ${cost(budget.cost * 1e6)}`),
    [t("Time left, estimated")]: estimate && duration(estimate.seconds * 1000),
    [t("Tokens left, estimated")]: estimate && count(estimate.tokens),
    [t("Cost left, estimated")]: estimate && cost(estimate.cost_micros),
  };
  return html`
    <div class="card stack">
      <${Progress} label=${t("Rows done")} done=${endedRows(batch)} total=${counts.total}>${count(endedRows(batch))} / ${count(counts.total)}<//>
      <${Facts} facts=${facts} />
    </div>`;
}

/** @param {{ batch: Api.Batch, query: Record<string, string> }} props */
function Rows({ batch, query: { status, after } }) {
  /** @type {Loaded<Api.Page<Api.Task>>} */
  const tasks = useGet("/v1/tasks", { batch: batch.id, status, after });
  useReloadOn(tasks, JSON.stringify(batch.counts));
  const filter = html`<${SelectFilter} name="status" label=${t("Status")} any=${t("Any status")} options=${STATUSES} titleOf=${term} value=${status} />`;
  return html`
    <${Section} title=${t("Rows that have started, newest first")} aside=${filter}>
      <${Paged} of=${tasks} after=${after} show=${taskTable} empty=${html`<p class="muted">${t("None.")}</p>`} />
    <//>`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function BatchPage({ id = "", query }) {
  /** @type {Loaded<Api.Batch>} */
  const loaded = useGet(path`/v1/batches/${id}`, {}, (batch) => (batch && isOver(batch) ? 10_000 : 1000));
  const batch = loaded.value;
  return html`
    <${Page} title=${(batch && batchName(batch)) ?? t("Batch {id}", { id: shortId(id) })} aside=${batch && html`<${Status} status=${batch.status} />`}>
      <${LoadState} of=${loaded} />
      ${batch && html`
        <${Figures} batch=${batch} />
        <${Controls} batch=${batch} onChanged=${loaded.reload} />
        <${Warning} text=${batch.pause_reason && explain(batch.pause_reason)} />
        ${batch.notes.map((note) => html`<p class="muted small text">${note}</p>`)}
        <${Rows} batch=${batch} query=${query} />`}
    <//>`;
}
