// Requests to the server that served this page.
import { parseJson } from "./json.js";
import { explain, t } from "./language.js";
import { forget, session } from "./session.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

export class ApiError extends Error {
  /** @param {number} status 0 if the server was not reached @param {string} message @param {string} [code] */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }

  get isTransient() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** A template tag that percent-encodes each value. @param {TemplateStringsArray} parts @param {(string | number)[]} values */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Leaves out the empty values. @param {string} url @param {Query} query */
export function withQuery(url, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length ? `${url}?${new URLSearchParams(pairs)}` : url;
}

/** @param {string} url @param {RequestInit} [init] */
export async function request(url, init = {}, credentials = session.credentials) {
  const headers = new Headers(init.headers);
  if (credentials) headers.set("Authorization", `Bearer ${credentials.key}`);
  if (credentials?.tenant) headers.set("Dalsegno-Tenant", credentials.tenant);
  const response = await fetch(url, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0, t("The server cannot be reached."));
  });
  if (response.ok) return response;
  // A key that worked has been revoked, or a server without keys has been given one.
  if (response.status === 401 && (session.me || session.credentials)) forget("revoked");
  const { status } = response;
  const failure = (await response.json().catch(() => null))?.error;
  throw new ApiError(status, failure ? explain(failure) : t("The server answered {status}.", { status }), failure?.code);
}

/** For `catch`, where a thing may well not exist. @param {unknown} error */
export function nullIfMissing(error) {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

/** @param {string} url @param {Query} [query] */
export async function get(url, query = {}) {
  return parseJson(await (await request(withQuery(url, query))).text());
}

/** Every page of a short list, such as that of agents. @param {string} url @param {string} cursor */
export async function getAll(url, cursor = "name") {
  const items = [];
  for (let after; ; after = items.at(-1)[cursor]) {
    const page = await get(url, { limit: 1000, after });
    items.push(...page.data);
    if (!page.has_more) return items;
  }
}

/** @param {string} method @param {string} url @param {unknown} [body] */
export async function send(method, url, body) {
  const headers = { "Content-Type": "application/json" };
  const text = await (await request(url, { method, headers, body: JSON.stringify(body) })).text();
  return text ? parseJson(text) : null;
}

/** @param {File} file @returns {Promise<Api.File>} */
export async function upload(file) {
  const init = { method: "POST", headers: { "Content-Type": "application/octet-stream" }, body: file };
  return (await request(withQuery("/v1/files", { name: file.name }), init)).json();
}

/** @param {BlobPart} content @param {string} name */
export function save(content, name) {
  // With no type of its own, a file that a model wrote can never open as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A plain link would not carry the key. @param {string} url @param {string} name */
export const download = async (url, name) => save(await (await request(url)).blob(), name);

/** The one that a newcomer most likely means. @param {Api.Agent[]} agents @returns {Api.Agent | undefined} */
export const usualAgent = (agents) => agents.find(({ name, problem }) => name !== "demo" && !problem) ?? agents[0];

/** @returns {Promise<Api.Catalog>} */
export async function getCatalog() {
  const [agents, workflows] = await Promise.all([getAll("/v1/agents"), getAll("/v1/workflows")]);
  return { agents, workflows };
}
