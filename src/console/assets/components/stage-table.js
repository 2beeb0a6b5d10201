import { html, t, term } from "../lib/ui.js";
import { Tag } from "./labels.js";
import { Table } from "./lists.js";

/** @param {{ workflow: Api.Workflow }} props */
export const StageTable = ({ workflow }) => html`
  <${Table} columns=${[t("Stage"), t("Runs"), t("After")]}>
    ${workflow.stages.map(({ id, needs, tool, agent, model, script }) => html`
      <tr>
        <td class="mono">${id}</td>
        <td><${Tag}>${term(tool ? "tool" : agent ? "agent" : script ? "script" : "model")}<//> ${tool ?? agent ?? model}</td>
        <td class="mono">${needs.join(", ") || "–"}</td>
      </tr>`)}
  <//>`;
