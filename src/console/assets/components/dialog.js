import { onFields, useSubmit } from "../lib/forms.js";
import { html, t, useLayoutEffect, useRef, useState } from "../lib/ui.js";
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
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Only closing gives the focus back to the button that opened it.
    return () => element?.close();
  }, []);
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
      <form class="stack" onSubmit=${onFields((fields) => submit(() => onSubmit?.(fields)))}>
        <h2>${title}</h2>
        ${children}
        <footer class="stack">
          <${Problem} error=${error} />
          <div class="buttons end">
            <${Button} onClick=${() => dialog.current?.close()}>${t("Close")}<//>
            ${verb && html`<button class="primary" disabled=${isBusy}>${verb}</button>`}
          </div>
        </footer>
      </form>
    </dialog>`;
}

/**
 * A button that opens a form, or asks before it acts. The dialog closes once `onSubmit` has succeeded.
 * @param {object} props
 * @param {string} props.label
 * @param {string} [props.title] The default for this and `verb` is the label.
 * @param {string} [props.verb]
 * @param {Api.Scope} props.needs
 * @param {string} [props.class]
 * @param {(fields: Record<string, string>) => unknown} props.onSubmit
 * @param {import("../lib/ui.js").Children} props.children
 */
export function DialogButton({ label, title = label, verb = label, onSubmit, children, ...attributes }) {
  const [isOpen, setOpen] = useState(false);
  /** @param {Record<string, string>} fields */
  async function submit(fields) {
    await onSubmit(fields);
    setOpen(false);
  }
  return html`
    <${Button} ...${attributes} onClick=${() => setOpen(true)}>${label}<//>
    ${isOpen && html`<${Dialog} title=${title} verb=${verb} onSubmit=${submit} onClose=${() => setOpen(false)}>${children}<//>`}`;
}
