import { oneLine } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { threadHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { Time } from "./labels.js";
import { numeric, Paged, Table } from "./lists.js";
import { Empty } from "./notices.js";

const COLUMNS = [t("User"), t("Thread"), t("Agent"), numeric(t("Turns")), numeric(t("Updated"))];

/** @param {Api.Thread} thread */
const row = ({ id, title, user, agent, turns, updated_at }) => html`
  <tr key=${id} class="linked-row">
    <td>${oneLine(user, 30) || "–"}</td>
    <td class="wide">
      <div class="clip"><a class="row-link" data-row href=${threadHref(id)}>${oneLine(title) || id}</a></div>
      <div class="clip muted small mono">${id}</div>
    </td>
    <td>${agent}</td>
    <td class="number">${turns}</td>
    <td class="number muted"><${Time} at=${updated_at} /></td>
  </tr>`;

/** @param {{ user?: string, after?: string }} props */
export function ThreadList({ user, after }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.Thread>>} */
  const page = useGet("/v1/threads", { user, after, limit: 50 }, () => 5000);
  const table = (/** @type {Api.Thread[]} */ threads) => html`<${Table} folds columns=${COLUMNS}>${threads.map(row)}<//>`;
  const empty = html`<${Empty} title=${user ? t("{user} has no threads", { user }) : t("No threads yet")} />`;
  return html`<${Paged} of=${page} after=${after} show=${table} empty=${empty} />`;
}
