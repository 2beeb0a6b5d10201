// From a sheet to a batch.
import { AgentSelect } from "../components/agent-select.js";
import { Button } from "../components/buttons.js";
import { DropZone } from "../components/files.js";
import { LoadState, Problem } from "../components/notices.js";
import { Page, Section } from "../components/sections.js";
import { getCatalog, path, send, upload, usualAgent } from "../lib/api.js";
import { commaList, onFields, onValue, optionalNumber, useSubmit } from "../lib/forms.js";
import { useLoad } from "../lib/hooks.js";
import { go } from "../lib/route.js";
import { html, t, useState } from "../lib/ui.js";
import { BudgetFields, readBudget } from "./budget.js";
import { Preview, TemplateField } from "./template.js";

const SAMPLE_ROWS = 5;
/** The key of the one template that makes the whole input. */
const WHOLE = "";

/** A line names a column, and may list its values after a colon. @param {string} text */
function outputSchema(text) {
  const columns = text.split("\n").filter((line) => line.trim()).map((line) => {
    const [name, ...rest] = line.split(/[:：]/);
    const values = commaList(rest.join(":"));
    return [name.trim(), { type: "string", ...(values.length > 0 && { enum: values }) }];
  });
  return columns.length ? { type: "object", properties: Object.fromEntries(columns), required: columns.map(([name]) => name) } : undefined;
}

/** @param {{ name: string, source: { file: string, sheet?: string }, table: Api.BatchPreview, catalog: Api.Catalog }} props */
function BatchForm({ name, source, table, catalog }) {
  const [target, setTarget] = useState(usualAgent(catalog.agents)?.name ?? "");
  const [templates, setTemplates] = useState(/** @type {Record<string, string>} */ ({}));
  const { submit, isBusy, error } = useSubmit();
  const workflow = catalog.workflows.find(({ name }) => name === target);
  const parameters = Object.keys(workflow?.parameters?.properties ?? {});
  const filled = parameters.filter((name) => templates[name]?.trim()).map((name) => [name, templates[name]]);
  const input = parameters.length ? Object.fromEntries(filled) : templates[WHOLE];

  /** @param {Record<string, string>} fields */
  async function start(fields) {
    const runs = workflow ? { workflow: target } : { agent: target, output_schema: outputSchema(fields.columns) };
    const limits = { sample: optionalNumber(fields.sample), budget: readBudget(fields) };
    const batch = await send("POST", "/v1/batches", { ...source, ...runs, ...limits, input, metadata: { file: name } });
    go(path`#/batches/${batch.id}`);
  }
  const template = (/** @type {string} */ key) => html`
    <${TemplateField} key=${key} label=${key || t("What to ask about each row")} columns=${table.columns} value=${templates[key] ?? ""}
      isRequired=${key === WHOLE} onChange=${(/** @type {string} */ value) => setTemplates({ ...templates, [key]: value })} />`;
  return html`
    <form class="stack" onSubmit=${onFields((fields) => submit(() => start(fields)))}>
      <label>${t("Agent")}<${AgentSelect} name=${target} catalog=${catalog} onChange=${setTarget} /></label>
      ${(parameters.length ? parameters : [WHOLE]).map(template)}
      <${Section} title=${t("The first rows of {count}", { count: table.total })}>
        <${Preview} source=${source} table=${table} input=${input} />
        ${table.notes.map((note) => html`<p class="muted small text">${note}</p>`)}
      <//>
      ${!workflow && html`
        <label>${t("Columns for the answer, one on each line (optional)")}
          <textarea name="columns" rows="2" placeholder=${t("sentiment: positive, negative, neutral")} />
        </label>`}
      <label>${t("Pause after a sample of this many rows (optional)")}
        <input name="sample" type="number" min="1" defaultValue=${table.total > SAMPLE_ROWS ? SAMPLE_ROWS : ""} />
      </label>
      <${BudgetFields} />
      <${Problem} error=${error} />
      <div class="buttons end"><${Button} type="submit" needs="run" class="primary" disabled=${isBusy}>${t("Start")}<//></div>
    </form>`;
}

/** @param {{ file: Api.File }} props */
function FromFile({ file }) {
  const [sheet, setSheet] = useState("");
  const source = { file: file.id, sheet: sheet.trim() || undefined };
  const loaded = useLoad(() => Promise.all([send("POST", "/v1/batches/preview", source), getCatalog()]), [source]);
  return html`
    ${/\.xls[xm]?$/i.test(file.name) && html`<label>${t("Sheet, if not the first")}<input onChange=${onValue(setSheet)} /></label>`}
    <${LoadState} of=${loaded} />
    ${loaded.value && html`<${BatchForm} name=${file.name} source=${source} table=${loaded.value[0]} catalog=${loaded.value[1]} />`}`;
}

export function NewBatchPage() {
  const [file, setFile] = useState(/** @type {Api.File | null} */ (null));
  const { submit, isBusy, error } = useSubmit();
  const hint = isBusy ? t("Uploading") : (file?.name ?? t("Drop an Excel, CSV or JSON lines file here. A sheet needs a row of column names."));
  return html`
    <${Page} title=${t("New batch")} isNarrow>
      <${DropZone} isSingle label=${file ? t("Choose another file") : t("Choose a file")} hint=${hint}
        onFiles=${(/** @type {File[]} */ [chosen]) => submit(async () => setFile(await upload(chosen)))} />
      <${Problem} error=${error} />
      ${file && html`<${FromFile} key=${file.id} file=${file} />`}
    <//>`;
}
