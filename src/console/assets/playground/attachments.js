// Files that go with a task.
import { Button } from "../components/buttons.js";
import { FilePicker } from "../components/files.js";
import { upload } from "../lib/api.js";
import { html, t } from "../lib/ui.js";

/** @param {File[]} files */
export const uploadAll = (files) => Promise.all(files.map(async (file) => (await upload(file)).id));

/** @param {{ files: File[], onChange: (files: File[]) => void }} props */
export const Attachments = ({ files, onChange }) => html`
  <${FilePicker} label=${t("Attach a file")} onFiles=${(/** @type {File[]} */ added) => onChange([...files, ...added])} />
  ${files.map((file) => html`
    <${Button} class="quiet clip" aria-label=${t("Remove {name}", { name: file.name })}
      onClick=${() => onChange(files.filter((other) => other !== file))}>${file.name} ✕<//>`)}`;
