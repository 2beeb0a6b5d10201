// Requests to the server that served this page.
import { parseJson } from "./json.js";
import { session, signOut } from "./session.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

export class ApiError extends Error {
  /** @param {number} status 0 if the server was not reached @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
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
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  // A key that worked has been revoked, or a server without keys has been given one.
  if (response.status === 401 && (session.me || session.credentials)) signOut();
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error?.message ?? `The server answered ${response.status}.`);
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

/** A plain link would not carry the key. @param {string} url @param {string} name */
export async function download(url, name) {
  // With no type of its own, a file that a model wrote can never open as a page of this origin.
  const bytes = new Blob([await (await request(url)).blob()], { type: "application/octet-stream" });
  const href = URL.createObjectURL(bytes);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @returns {Promise<{ agents: Api.Agent[], workflows: Api.Workflow[] }>} */
export async function getCatalog() {
  const [agents, workflows] = await Promise.all([getAll("/v1/agents"), getAll("/v1/workflows")]);
  return { agents, workflows };
}
