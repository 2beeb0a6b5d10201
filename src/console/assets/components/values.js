// What users, models and tools wrote.
import { count } from "../lib/format.js";
import { prettyJson } from "../lib/json.js";
import { isParts } from "../lib/task.js";
import { html, useState } from "../lib/ui.js";
import { Button } from "./buttons.js";
import { Markdown } from "./markdown.js";
import { Problem } from "./notices.js";

/** Beyond this, text is cut until the reader asks for the rest, and is not coloured. */
const SHORT_CHARS = 20_000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?)/;
const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

/** Splitting by a group leaves the strings at the odd places. @param {string} json */
const colour = (json) =>
  json.split(JSON_TOKEN).map((token, place) => {
    if (place % 2 === 0) return token;
    return html`<span class=${token.endsWith(":") ? "json-name" : "json-string"}>${token}</span>`;
  });

/** Text as it is, and any other value as JSON. @param {{ value: unknown }} props */
export function Code({ value }) {
  const [isWhole, setWhole] = useState(false);
  const text = typeof value === "string" ? value : prettyJson(value);
  const isCut = !isWhole && text.length > SHORT_CHARS;
  const shown = isCut ? text.slice(0, SHORT_CHARS) : text;
  return html`
    <div class="code">
      <pre tabindex="0">${typeof value === "string" || isWhole ? shown : colour(shown)}</pre>
      ${navigator.clipboard && html`<${Button} class="copy" data-harmless onClick=${() => navigator.clipboard.writeText(text)}>Copy<//>`}
      ${isCut && html`<${Button} onClick=${() => setWhole(true)}>Show all ${count(text.length)} characters<//>`}
    </div>`;
}

/**
 * Text, a message's parts or JSON, never read as Markdown.
 * @param {{ value: unknown }} props
 * @returns {import("../lib/ui.js").Children}
 */
export function Content({ value }) {
  if (typeof value === "string" && value.length <= SHORT_CHARS) return html`<p class="text">${value}</p>`;
  if (!isParts(value)) return html`<${Code} value=${value} />`;
  return value.map(({ text, url = "" }) => {
    if (text !== undefined) return html`<${Content} value=${text} />`;
    if (INLINE_IMAGE.test(url)) return html`<img class="attached" src=${url} alt="An attached image" />`;
    return html`<p class="text muted">An image, which is not loaded here: ${url.slice(0, 500)}</p>`;
  });
}

/** @param {{ error?: Api.Failure | null }} props */
export const Failure = ({ error }) => html`<${Problem} error=${error && `${error.code}: ${error.message}`} />`;

/** How a task ended. @param {{ task: Api.Task }} props */
export function Outcome({ task: { output, error, status } }) {
  if (error) return html`<${Failure} error=${error} />`;
  if (status === "cancelled") return html`<p class="muted">It was cancelled before it answered.</p>`;
  return typeof output === "string" ? html`<${Markdown} text=${output} />` : html`<${Code} value=${output} />`;
}
