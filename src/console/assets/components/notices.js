// What stands in for content that has failed, is on its way or does not exist.
import { html } from "../lib/ui.js";

/** @import { Children } from "../lib/ui.js" */

/** The server's messages put names in backticks. @param {string} message */
export const withCode = (message) =>
  message.split(/`([^`]+)`/).map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

/** @param {{ error?: string | null }} props */
export const Problem = ({ error }) => (error ? html`<p class="callout bad text" role="alert">${withCode(error)}</p>` : null);

/** What stands above, or in place of, a value that is being loaded. @param {{ of: { value?: unknown, error?: string } }} props */
export const LoadState = ({ of: { value, error } }) =>
  value === undefined && !error ? html`<p class="loading">Loading…</p>` : html`<${Problem} error=${error} />`;

/** @param {{ title: string, children?: Children }} props */
export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2>${children}</div>`;
