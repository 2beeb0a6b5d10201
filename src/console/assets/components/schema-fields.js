// A form's fields for a JSON Schema. One that is left blank is not sent, so that its default holds.
import { oneLine } from "../lib/format.js";
import { parseTyped } from "../lib/json.js";
import { html, t } from "../lib/ui.js";

/** The name of the one field that a schema without properties gets. */
const WHOLE = "json";

/** @param {Api.Schema | null | undefined} schema */
const propertiesOf = (schema) => Object.entries(schema?.properties ?? {});

/** @param {Api.Schema} schema */
const choicesOf = (schema) => schema.enum ?? (schema.type === "boolean" ? [true, false] : null);

/** @param {unknown} choice */
const titleOf = (choice) => (choice === true ? t("Yes") : choice === false ? t("No") : oneLine(choice));

/** @param {{ id: string, name: string, schema: Api.Schema, isRequired: boolean }} props */
function Field({ id, name, schema, isRequired }) {
  const [choices, hasDefault] = [choicesOf(schema), schema.default !== undefined];
  const blank = hasDefault ? t("Default: {value}", { value: titleOf(schema.default) }) : "";
  const common = { name: id, required: isRequired && !hasDefault };
  const control = choices
    ? html`
      <select ...${common}>
        <option value="">${blank}</option>
        ${choices.map((choice) => html`<option value=${JSON.stringify(choice)}>${titleOf(choice)}</option>`)}
      </select>`
    : schema.type === "number" || schema.type === "integer"
      ? html`<input ...${common} inputmode="decimal" placeholder=${blank} />`
      : html`<textarea ...${common} rows="2" class=${schema.type === "string" ? "" : "mono"}
          placeholder=${blank || (schema.type === "string" ? "" : t("As JSON"))} />`;
  return html`
    <label>
      <span>${schema.title ?? name} ${!common.required && html`<span class="muted">${t("(optional)")}</span>`}</span>
      ${control}
      ${schema.description && html`<span class="muted small">${schema.description}</span>`}
    </label>`;
}

/** @param {{ schema?: Api.Schema | null, label: string }} props `label` is for a schema without properties. */
export function SchemaFields({ schema, label }) {
  const properties = propertiesOf(schema);
  if (!properties.length) return html`<label>${label}<textarea name=${WHOLE} class="mono" rows="6" data-search /></label>`;
  return properties.map(([name, property], place) => html`
    <${Field} id="field-${place}" name=${name} schema=${property} isRequired=${schema?.required?.includes(name)} />`);
}

/** @param {string} name @param {Api.Schema} schema @param {string} text */
function typedValue(name, schema, text) {
  if (schema.type === "string" && !schema.enum) return text;
  try {
    // A Chinese input method may type full-width digits.
    return parseTyped(schema.type === "number" || schema.type === "integer" ? text.normalize("NFKC") : text);
  } catch (cause) {
    if (!schema.type && !/^\s*[{[]/.test(text)) return text;
    throw new Error(t("`{name}` is not a valid {type}.", { name, type: String(schema.type ?? "JSON") }), { cause });
  }
}

/** What was typed into `SchemaFields`. @param {Api.Schema | null | undefined} schema @param {Record<string, string>} fields */
export function readSchemaFields(schema, fields) {
  if (WHOLE in fields) return fields[WHOLE].trim() ? parseTyped(fields[WHOLE]) : undefined;
  return Object.fromEntries(propertiesOf(schema).flatMap(([name, property], place) => {
    const text = fields[`field-${place}`];
    if (text.trim()) return [[name, typedValue(name, property, text)]];
    return schema?.required?.includes(name) && property.default !== undefined ? [[name, property.default]] : [];
  }));
}
