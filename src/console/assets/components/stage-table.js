import { html } from "../lib/ui.js";
import { Tag } from "./labels.js";
import { Table } from "./lists.js";

/** @param {{ workflow: Api.Workflow }} props */
export const StageTable = ({ workflow }) => html`
  <${Table} columns=${["Stage", "Runs", "After"]}>
    ${workflow.stages.map(({ id, needs, tool, agent, model }) => html`
      <tr>
        <td class="mono">${id}</td>
        <td><${Tag}>${tool ? "tool" : agent ? "agent" : "model"}<//> ${tool ?? agent ?? model}</td>
        <td class="mono">${needs.join(", ") || "–"}</td>
      </tr>`)}
  <//>`;
