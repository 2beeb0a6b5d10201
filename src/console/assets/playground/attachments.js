// Files that go with a task.
import { Button } from "../components/buttons.js";
import { upload } from "../lib/api.js";
import { html, useRef } from "../lib/ui.js";

/** @param {File[]} files */
export const uploadAll = (files) => Promise.all(files.map(async (file) => (await upload(file)).id));

/** @param {{ files: File[], onChange: (files: File[]) => void }} props */
export function Attachments({ files, onChange }) {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  function add() {
    const input = /** @type {HTMLInputElement} */ (picker.current);
    onChange([...files, ...(input.files ?? [])]);
    input.value = "";
  }
  return html`
    <input type="file" multiple hidden ref=${picker} onChange=${add} />
    <${Button} needs="run" onClick=${() => picker.current?.click()}>Attach a file<//>
    ${files.map((file) => html`
      <${Button} class="quiet" aria-label="Remove ${file.name}" onClick=${() => onChange(files.filter((other) => other !== file))}>
        ${file.name} ✕
      <//>`)}`;
}
