// Reading and submitting forms.
import { messageOf } from "./format.js";
import { useRef, useState } from "./ui.js";

/** Runs one change at a time, and keeps its error. */
export function useSubmit() {
  const [state, setState] = useState({ isBusy: false, error: "" });
  const isRunning = useRef(false);
  /** @param {() => unknown} change */
  async function submit(change) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true, error: "" });
    const error = await Promise.resolve().then(change).then(() => "", messageOf);
    isRunning.current = false;
    setState({ isBusy: false, error });
  }
  return { ...state, submit, clearError: () => setState({ ...state, error: "" }) };
}

/** A form's submit handler, which is given the text of its fields. @param {(fields: Record<string, string>) => void} handle */
export const onFields = (handle) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget), event.submitter)];
  handle(Object.fromEntries(fields.map(([name, value]) => [name, String(value)])));
};

/** An input's handler, which is given its value. @param {(value: string) => void} handle */
export const onValue = (handle) => (/** @type {Event} */ event) =>
  handle(/** @type {HTMLInputElement} */ (event.currentTarget).value);

/** Enter sends, unless it has Shift. @param {KeyboardEvent} event */
export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  if (event.repeat) return;
  /** @type {HTMLTextAreaElement} */ (event.currentTarget).form?.requestSubmit();
}

/** Names that a person typed with commas between, Chinese ones too. @param {string} text */
export const commaList = (text) => text.split(/[,，、]/).map((name) => name.trim()).filter(Boolean);

/** A blank field is left out, so that its default holds. @param {string | undefined} text */
export const optionalNumber = (text) => (text?.trim() ? Number(text) : undefined);
