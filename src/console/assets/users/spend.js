// Tokens and cost, as the usage report has them.
import { numeric, Paged, Table } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { cost, count } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { iso } from "../lib/periods.js";
import { html, t } from "../lib/ui.js";

const DAYS = 30;
const FIGURES = [t("Steps"), t("Tokens in"), t("Tokens out"), t("Cost")].map(numeric);

/**
 * @param {object} props
 * @param {import("../lib/api.js").Query} props.query For the report.
 * @param {string} props.title Of the first column.
 * @param {(line: Api.UsageLine) => import("../lib/ui.js").Children} props.nameOf
 * @param {string} [props.after]
 */
export function Spend({ query, title, nameOf, after }) {
  const from = iso(Date.now() - (DAYS - 1) * 86_400_000).slice(0, 10);
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.UsageLine>>} */
  const page = useGet("/v1/usage", { ...query, from, after, limit: 50 });
  const row = (/** @type {Api.UsageLine} */ line) => html`
    <tr key=${line.id}>
      <td class="wide text">${nameOf(line)}</td>
      ${[line.steps, line.prompt_tokens, line.completion_tokens].map((figure) => html`<td class="number">${count(figure)}</td>`)}
      <td class="number">${cost(line.cost_micros)}</td>
    </tr>`;
  return html`
    <p class="muted small">${t("The last {count} days, counted in UTC. A dash is a cost that is not known, since a model has no price.", { count: DAYS })}</p>
    <${Paged} of=${page} after=${after} empty=${html`<${Empty} title=${t("No model was used in this period")} />`}
      show=${(/** @type {Api.UsageLine[]} */ lines) => html`<${Table} folds columns=${[title, ...FIGURES]}>${lines.map(row)}<//>`} />`;
}
