// Choosing files, and getting them back.
import { download, path } from "../lib/api.js";
import { bytes } from "../lib/format.js";
import { can } from "../lib/session.js";
import { html, useRef, useState } from "../lib/ui.js";
import { Button, RequestButton } from "./buttons.js";

/** @typedef {{ label: string, isSingle?: boolean, onFiles: (files: File[]) => void }} PickerProps */

/** @param {PickerProps} props */
export function FilePicker({ label, isSingle, onFiles }) {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  function take() {
    const input = /** @type {HTMLInputElement} */ (picker.current);
    if (input.files?.length) onFiles([...input.files]);
    // Otherwise choosing the same file again would be no change.
    input.value = "";
  }
  return html`
    <input type="file" multiple=${!isSingle} hidden ref=${picker} onChange=${take} />
    <${Button} needs="run" onClick=${() => picker.current?.click()}>${label}<//>`;
}

/** @param {PickerProps & { hint: string }} props */
export function DropZone({ hint, ...picker }) {
  const [isOver, setOver] = useState(false);
  /** @param {DragEvent} event */
  function onDrag(event) {
    // The browser would otherwise leave the console, and open the file.
    event.preventDefault();
    setOver(event.type === "dragover");
    const files = event.type === "drop" ? [...(event.dataTransfer?.files ?? [])] : [];
    if (files.length && can("run")) picker.onFiles(files);
  }
  return html`
    <div class="drop-zone ${isOver ? "over" : ""}" onDragOver=${onDrag} onDragLeave=${onDrag} onDrop=${onDrag}>
      <p class="muted">${hint}</p>
      <${FilePicker} ...${picker} />
    </div>`;
}

/** @param {{ taskId: string, files: Api.File[] }} props */
export const TaskFiles = ({ taskId, files }) =>
  files.map(({ name, bytes: size }) => html`
    <div class="line">
      <${RequestButton} class="link" run=${() => download(path`/v1/tasks/${taskId}/files/${name}`, name)}>${name}<//>
      <span class="muted small">${bytes(size)}</span>
    </div>`);
