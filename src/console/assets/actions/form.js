// The form for a decision that needs something typed.
import { Button } from "../components/buttons.js";
import { readSchemaFields, SchemaFields } from "../components/schema-fields.js";
import { onFields } from "../lib/forms.js";
import { parseJson, parseTyped, prettyJson } from "../lib/json.js";
import { html, t, useLayoutEffect, useRef } from "../lib/ui.js";

/** @import { Choice } from "./kinds.js" */

/** @param {Api.Action} action @param {Choice} choice */
const schemaOf = (action, { field }) => (field === "result" ? action.schema : undefined);

/** @param {Api.Action} action @param {Choice} choice @param {Record<string, string>} fields */
export function typedValue(action, choice, fields) {
  const [{ field }, { text }] = [choice, fields];
  if (schemaOf(action, choice)) return readSchemaFields(action.schema, fields);
  if (field === "reason") return text || undefined;
  if (field === "value") return text.trim();
  if (action.type === "question") return text;
  // A slip in an object or array must not reach the model as text.
  if (field === "arguments" || /^\s*[{[]/.test(text)) return parseTyped(text);
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/**
 * @param {object} props
 * @param {Api.Action} props.action
 * @param {Choice} props.choice
 * @param {boolean} props.isBusy
 * @param {(fields: Record<string, string>) => void} props.onSubmit
 * @param {() => void} props.onBack
 */
export function DecisionForm({ action, choice, isBusy, onSubmit, onBack }) {
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  useLayoutEffect(() => /** @type {HTMLElement | undefined} */ (form.current?.elements[0])?.focus(), []);
  const [schema, isEditing] = [schemaOf(action, choice), choice.field === "arguments"];
  const field = choice.field === "value"
    ? html`<input name="text" type="password" autocomplete="off" required />`
    : html`<textarea name="text" class="mono" rows=${isEditing ? 6 : 2} defaultValue=${isEditing ? prettyJson(action.arguments) : ""} />`;
  return html`
    <form ref=${form} class="stack" onSubmit=${onFields(onSubmit)}>
      ${schema ? html`<${SchemaFields} schema=${schema} label=${t("The answer, as JSON")} />` : html`<label>${choice.prompt}${field}</label>`}
      <div class="buttons">
        <button class="primary" disabled=${isBusy}>${isEditing ? t("Approve as edited") : choice.label}</button>
        <${Button} disabled=${isBusy} onClick=${onBack}>${t("Back")}<//>
        ${isBusy && html`<span class="muted">${t("Sending…")}</span>`}
      </div>
    </form>`;
}
