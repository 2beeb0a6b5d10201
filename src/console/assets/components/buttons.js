// Buttons that know what the key may do.
import { useSubmit } from "../lib/forms.js";
import { can } from "../lib/session.js";
import { html, t } from "../lib/ui.js";

/** @param {Api.Scope} scope */
export const lacksScope = (scope) => t("This key lacks the {scope} scope.", { scope });

/** Disabled, with the reason, if the key lacks the scope. @param {{ needs?: Api.Scope, [attribute: string]: unknown }} props */
export function Button({ needs, ...attributes }) {
  const refusal = needs && !can(needs) && { disabled: true, title: lacksScope(needs) };
  return html`<button type="button" ...${attributes} ...${refusal} />`;
}

/** A button that sends a request and shows its failure. @param {{ run: () => unknown, [attribute: string]: unknown }} props */
export function RequestButton({ run, ...attributes }) {
  const { submit, isBusy, error } = useSubmit();
  return html`
    <${Button} ...${attributes} disabled=${isBusy || attributes.disabled} onClick=${() => submit(run)} />
    ${error && html`<span class="error-text" role="alert">${error}</span>`}`;
}
