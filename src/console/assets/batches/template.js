// The template of a row's input, and the inputs that it makes of the first rows.
import { Button } from "../components/buttons.js";
import { Table } from "../components/lists.js";
import { Problem } from "../components/notices.js";
import { send } from "../lib/api.js";
import { oneLine } from "../lib/format.js";
import { onValue } from "../lib/forms.js";
import { useLoad, useThrottled } from "../lib/hooks.js";
import { html, t, useMemo, useRef } from "../lib/ui.js";

/** The server reads the whole file for each preview. */
const PREVIEW_MS = 800;

/** @param {{ label: string, columns: string[], value: string, isRequired: boolean, onChange: (value: string) => void }} props */
export function TemplateField({ label, columns, value, isRequired, onChange }) {
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  /** @param {string} column */
  function insert(column) {
    const area = /** @type {HTMLTextAreaElement} */ (field.current);
    area.setRangeText(`{{ row[${JSON.stringify(column)}] }}`, area.selectionStart, area.selectionEnd, "end");
    area.focus();
    onChange(area.value);
  }
  return html`
    <label>${label}<textarea ref=${field} rows="3" required=${isRequired} value=${value} onInput=${onValue(onChange)} /></label>
    <div class="buttons">
      <span class="muted small">${t("Put in a column:")}</span>
      ${columns.map((column) => html`<${Button} class="clip" data-harmless onClick=${() => insert(column)}>${column}<//>`)}
    </div>`;
}

/** @param {{ source: { file: string, sheet?: string }, table: Api.BatchPreview, input: unknown }} props */
export function Preview({ source, table, input }) {
  const typed = useThrottled(useMemo(() => input, [JSON.stringify(input)]), PREVIEW_MS);
  /** @type {import("../lib/hooks.js").Loaded<Api.BatchPreview>} */
  const preview = useLoad(async () => (typed ? send("POST", "/v1/batches/preview", { ...source, input: typed }) : table), [source, typed]);
  // The last inputs stay while the next are made, so that the form below does not jump.
  const shown = useRef(table);
  shown.current = preview.value ?? (preview.error ? table : shown.current);
  return html`
    <${Table} columns=${[t("What the agent is sent"), ...table.columns]}>
      ${shown.current.rows.map(({ cells, input }) => html`
        <tr><td class="text sent">${oneLine(input, 500) || "–"}</td>${cells.map((cell) => html`<td class="muted">${oneLine(cell, 40)}</td>`)}</tr>`)}
    <//>
    <${Problem} error=${preview.error} />`;
}
