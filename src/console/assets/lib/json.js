// JSON that keeps every digit, so that an approver sees and edits the 64-bit id that will really be sent.

const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (/** @type {unknown} */ (JSON));

/** Characters that are invisible or reorder the text around them. */
const DECEPTIVE = /[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function parseJson(text) {
  if (!rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const keepDigits = (_key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source ? rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}

/** @param {unknown} value */
export function prettyJson(value) {
  const escape = (/** @type {string} */ char) => `\\u${char.charCodeAt(0).toString(16)}`;
  return JSON.stringify(value ?? null, null, 2).replace(DECEPTIVE, escape);
}
