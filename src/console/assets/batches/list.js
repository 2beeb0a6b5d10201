import { Status, Time } from "../components/labels.js";
import { numeric, Paged, Table } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { Page } from "../components/sections.js";
import { path } from "../lib/api.js";
import { cost, count, shortId } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { html, t } from "../lib/ui.js";
import { batchName, endedRows } from "./batch.js";

const COLUMNS = [t("Status"), t("Batch"), t("Agent"), ...[t("Failed"), t("Cost"), t("Started"), t("Rows done")].map(numeric)];

/** @param {Api.Batch} batch */
const row = (batch) => html`
  <tr key=${batch.id} class="linked-row">
    <td><${Status} status=${batch.status} /></td>
    <td class="wide clip"><a class="row-link" data-row href=${path`#/batches/${batch.id}`}>${batchName(batch) ?? shortId(batch.id)}</a></td>
    <td>${batch.agent}</td>
    <td class="number">${count(batch.counts.failed)}</td>
    <td class="number">${cost(batch.usage.cost_micros)}</td>
    <td class="number muted"><${Time} at=${batch.created_at} /></td>
    <td class="number">${count(endedRows(batch))} / ${count(batch.counts.total)}</td>
  </tr>`;

/** @param {import("../lib/route.js").PageProps} props */
export function BatchesPage({ query: { after } }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.Batch>>} */
  const page = useGet("/v1/batches", { after }, () => 3000);
  const table = (/** @type {Api.Batch[]} */ batches) => html`<${Table} folds columns=${COLUMNS}>${batches.map(row)}<//>`;
  const empty = html`<${Empty} title=${t("No batches yet")}><p>${t("A batch runs an agent once for each row of a sheet, and gives the sheet back with the answers.")}</p><//>`;
  return html`
    <${Page} title=${t("Batches")} aside=${html`<a class="button primary" href="#/new-batch">${t("New batch")}</a>`}>
      <${Paged} of=${page} after=${after} show=${table} empty=${empty} />
    <//>`;
}
