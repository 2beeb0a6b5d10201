import { onFields, useSubmit } from "../lib/forms.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { Button } from "./buttons.js";
import { Problem } from "./notices.js";

/**
 * A modal form. It stays open until `onClose` removes it, so that it can show a result or an error.
 * @param {object} props
 * @param {string} props.title
 * @param {string} [props.verb] The label of its submit button. Without one it only informs.
 * @param {(fields: Record<string, string>) => unknown} [props.onSubmit]
 * @param {() => void} props.onClose
 * @param {import("../lib/ui.js").Children} props.children
 */
export function Dialog({ title, verb, onSubmit, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const { submit, isBusy, error } = useSubmit();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
      <form class="stack" onSubmit=${onFields((fields) => submit(() => onSubmit?.(fields)))}>
        <h2>${title}</h2>
        ${children}
        <footer class="stack">
          <${Problem} error=${error} />
          <div class="buttons end">
            <${Button} onClick=${() => dialog.current?.close()}>Close<//>
            ${verb && html`<button class="primary" disabled=${isBusy}>${verb}</button>`}
          </div>
        </footer>
      </form>
    </dialog>`;
}
