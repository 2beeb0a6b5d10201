// What stands in for content that has failed, is on its way or does not exist.
import { html, t } from "../lib/ui.js";
import { Button } from "./buttons.js";

/** @import { Children } from "../lib/ui.js" */

/** Messages put names in backticks. @param {string} message */
export const withCode = (message) =>
  message.split(/`([^`]+)`/).map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

/** @param {{ error?: string | null }} props */
export const Problem = ({ error }) => (error ? html`<p class="callout bad text" role="alert">${withCode(error)}</p>` : null);

/** @param {{ text?: string | null }} props */
export const Warning = ({ text }) => (text ? html`<p class="callout warn text" role="status">${withCode(text)}</p>` : null);

/**
 * What stands above, or in place of, a value that is being loaded.
 * @param {{ of: { value?: unknown, error?: string, reload?: () => void } }} props
 */
export function LoadState({ of: { value, error, reload } }) {
  if (!error) return value === undefined ? html`<p class="loading" role="status">${t("Loading…")}</p>` : null;
  return html`
    <div class="callout bad line" role="alert">
      <span class="text grow">${withCode(error)} ${value !== undefined && t("What is shown may be out of date.")}</span>
      ${reload && html`<${Button} class="link" data-harmless onClick=${reload}>${t("Load again")}<//>`}
    </div>`;
}

/** @param {{ title: string, children?: Children }} props */
export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2>${children}</div>`;

/** @param {{ label: string, done: number, total: number, children?: Children }} props */
export const Progress = ({ label, done, total, children }) => html`
  <div class="stack tight">
    <div class="line"><span class="grow">${label}</span><span class="muted number">${children}</span></div>
    <progress aria-label=${label} value=${done} max=${total || 1} />
  </div>`;
