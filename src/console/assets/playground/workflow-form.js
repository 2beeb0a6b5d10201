import { Button } from "../components/buttons.js";
import { Problem } from "../components/notices.js";
import { readSchemaFields, SchemaFields } from "../components/schema-fields.js";
import { StageTable } from "../components/stage-table.js";
import { send } from "../lib/api.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { go, taskHref } from "../lib/route.js";
import { html, t, useState } from "../lib/ui.js";
import { Attachments, uploadAll } from "./attachments.js";

/** @param {{ workflow: Api.Workflow, user?: string }} props */
export function WorkflowForm({ workflow, user }) {
  const [files, setFiles] = useState(/** @type {File[]} */ ([]));
  const { submit, isBusy, error } = useSubmit();
  /** @param {Record<string, string>} fields */
  async function run(fields) {
    const body = { workflow: workflow.name, input: readSchemaFields(workflow.parameters, fields), user, files: await uploadAll(files) };
    go(taskHref((await send("POST", "/v1/tasks", body)).id));
  }
  return html`
    <form class="pane stack narrow" onSubmit=${onFields((fields) => submit(() => run(fields)))}>
      <p>${workflow.description}</p>
      <${StageTable} workflow=${workflow} />
      <${SchemaFields} schema=${workflow.parameters} label=${t("Input, as JSON")} />
      <${Problem} error=${error} />
      <div class="buttons">
        <${Attachments} files=${files} onChange=${setFiles} />
        <${Button} type="submit" needs="run" class="primary push" disabled=${isBusy}>${t("Run")}<//>
      </div>
    </form>`;
}
