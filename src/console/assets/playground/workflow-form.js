import { Button } from "../components/buttons.js";
import { Problem } from "../components/notices.js";
import { StageTable } from "../components/stage-table.js";
import { send } from "../lib/api.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { parseTyped, prettyJson } from "../lib/json.js";
import { go, taskHref } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";
import { Attachments, uploadAll } from "./attachments.js";

/** @type {Record<string, unknown>} */
const BLANKS = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };

/** @param {{ workflow: Api.Workflow, user?: string }} props */
export function WorkflowForm({ workflow, user }) {
  const [files, setFiles] = useState(/** @type {File[]} */ ([]));
  const { submit, isBusy, error } = useSubmit();
  const properties = Object.entries(workflow.parameters?.properties ?? {});
  const blank = Object.fromEntries(properties.map(([name, { type = "" }]) => [name, BLANKS[type] ?? null]));
  /** @param {string} input */
  async function run(input) {
    const body = { workflow: workflow.name, input: parseTyped(input), user, files: await uploadAll(files) };
    go(taskHref((await send("POST", "/v1/tasks", body)).id));
  }
  return html`
    <form class="pane stack narrow" onSubmit=${onFields(({ input }) => submit(() => run(input)))}>
      <p>${workflow.description}</p>
      <${StageTable} workflow=${workflow} />
      <label>Input, as JSON<textarea name="input" class="mono" rows="8" data-search defaultValue=${prettyJson(blank)} /></label>
      <${Problem} error=${error} />
      <div class="buttons">
        <${Attachments} files=${files} onChange=${setFiles} />
        <${Button} type="submit" needs="run" class="primary push" disabled=${isBusy}>Run<//>
      </div>
    </form>`;
}
