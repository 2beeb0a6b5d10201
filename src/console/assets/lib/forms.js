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
  const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget))];
  handle(Object.fromEntries(fields.map(([name, value]) => [name, String(value)])));
};

/** An input's handler, which is given its value. @param {(value: string) => void} handle */
export const onValue = (handle) => (/** @type {Event} */ event) =>
  handle(/** @type {HTMLInputElement} */ (event.currentTarget).value);

/** Enter sends, unless it has Shift or confirms the choice of a Chinese input method. @param {KeyboardEvent} event */
export function submitOnEnter(event) {
  // Safari ends the composition before the key event, and marks that only by this code.
  const isComposing = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || isComposing) return;
  event.preventDefault();
  if (event.repeat) return;
  /** @type {HTMLTextAreaElement} */ (event.currentTarget).form?.requestSubmit();
}
