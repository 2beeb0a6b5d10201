// JSON that keeps every digit, so that an approver sees and edits the 64-bit id that will really be sent.
import { messageOf } from "./format.js";
import { t } from "./language.js";

const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (/** @type {unknown} */ (JSON));

/** Characters that are invisible or reorder the text around them, but for the joiners that emoji and some scripts need. */
const DECEPTIVE = /(?!\p{Join_Control})\p{Format}/gu;

/** @param {string} text */
export function parseJson(text) {
  if (!rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const keepDigits = (_key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source ? rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}

/** JSON that a person typed. @param {string} text */
export function parseTyped(text) {
  try {
    return parseJson(text);
  } catch (cause) {
    throw new Error(t("This is not valid JSON. {cause}", { cause: messageOf(cause) }), { cause });
  }
}

/** @param {unknown} value */
export function prettyJson(value) {
  const escape = (/** @type {string} */ char) =>
    char.replace(/./g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value ?? null, null, 2).replace(DECEPTIVE, escape);
}

/** Text as it is, and any other value as JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : prettyJson(value));
