// The console's words. English stands in the code, and is the key to its Chinese.

const STORAGE_NAME = "dalsegno.language";
/** Each in its own script, so that its readers can find it. */
export const LANGUAGES = { en: "English", zh: "中文" };

const known = [localStorage.getItem(STORAGE_NAME) ?? "", ...navigator.languages, "en"];
const tag = known.find((tag) => Object.hasOwn(LANGUAGES, tag.split("-")[0])) ?? "en";

export const language = tag.startsWith("zh") ? "zh" : "en";
/** For dates and numbers, which English readers write in several ways. */
export const locale = language === "zh" ? "zh-CN" : (navigator.languages.find((tag) => tag.startsWith("en")) ?? "en");

const chinese = language === "zh" ? await import("../locales/zh/index.js") : null;
const NUMBER = new Intl.NumberFormat(locale);

/** Reloads the page, since tables of labels are made once. @param {string} chosen */
export function switchLanguage(chosen) {
  localStorage.setItem(STORAGE_NAME, chosen);
  location.reload();
}

/** @template T @param {Record<string, T> | undefined} table @param {string} key */
const lookUp = (table, key) => (table && Object.hasOwn(table, key) ? table[key] : undefined);

/**
 * A text with its `{names}` filled in, in pieces, so that a value may be an element.
 * @template T
 * @param {string} english Its singular and plural have `|` between them, and `count` chooses.
 * @param {Record<string, T>} values
 */
export function pieces(english, values) {
  const [one, many = one] = english.split("|");
  const text = lookUp(chinese?.labels, english) ?? (values.count === 1 ? one : many);
  const filled = (/** @type {T} */ value) => (typeof value === "number" ? NUMBER.format(value) : value);
  return text.split(/\{(\w+)\}/).map((piece, place) => (place % 2 ? filled(values[piece]) : piece));
}

/** @param {string} english @param {Record<string, string | number>} [values] */
export const t = (english, values = {}) => pieces(english, values).join("");

/** A name from the API, such as `max_steps`. @param {string} name */
export const term = (name) => lookUp(chinese?.terms, name) ?? name.replaceAll("_", " ");

/** One of the few fixed sentences that the server gives as a reason. Any other stays as it is. @param {string} reason */
export const translateReason = (reason) => lookUp(chinese?.terms, reason) ?? reason;

/** The server's own words follow the translation, since only they name the field or the value. @param {Api.Failure} failure */
export function explain({ code, message }) {
  const translated = lookUp(chinese?.errors, code);
  return translated ? `${translated}（${message}）` : message;
}

/** A finding in the reader's language. Its figures stay in the evidence. @param {Api.Diagnosis} finding @returns {Api.Diagnosis} */
export function translateFinding(finding) {
  const translated = lookUp(chinese?.findings, finding.code);
  return translated ? { ...finding, ...translated, evidence: [finding.message, ...finding.evidence] } : finding;
}
