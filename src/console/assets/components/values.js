// What users, models and tools wrote.
import { asText } from "../lib/json.js";
import { explain } from "../lib/language.js";
import { passageHref } from "../lib/route.js";
import { isParts } from "../lib/task.js";
import { html, t, useState } from "../lib/ui.js";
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
  const text = asText(value);
  const isCut = !isWhole && text.length > SHORT_CHARS;
  const shown = isCut ? text.slice(0, SHORT_CHARS) : text;
  return html`
    <div class="code">
      <pre tabindex="0">${typeof value === "string" || isWhole ? shown : colour(shown)}</pre>
      ${navigator.clipboard && html`<${Button} class="copy" data-harmless onClick=${() => navigator.clipboard.writeText(text)}>${t("Copy")}<//>`}
      ${isCut && html`<${Button} onClick=${() => setWhole(true)}>${t("Show all {count} characters", { count: text.length })}<//>`}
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
    if (INLINE_IMAGE.test(url)) return html`<img class="attached" src=${url} alt=${t("An attached image")} />`;
    return html`<p class="text muted">${t("An image, which is not loaded here: {url}", { url: url.slice(0, 500) })}</p>`;
  });
}

/** @param {{ error?: Api.Failure | null }} props */
export const Failure = ({ error }) => html`<${Problem} error=${error && `${error.code}: ${explain(error)}`} />`;

/** @param {{ name: string, page?: number | null }} source */
export const sourceName = ({ name, page }) => (page ? t("{name}, page {page}", { name, page }) : name);

/** @param {Api.Citation} citation */
const citationItem = (citation) => html`
  <li>
    <a href=${passageHref(citation.document_id, citation.quote)}>[${citation.ref}] ${sourceName(citation)}</a>
    <q class="clip muted">${citation.quote}</q>
  </li>`;

/** How a task ended. @param {{ task: Api.Task }} props */
export function Outcome({ task: { output, error, status, citations = [] } }) {
  if (error) return html`<${Failure} error=${error} />`;
  if (status === "cancelled") return html`<p class="muted">${t("It was cancelled before it answered.")}</p>`;
  return html`
    ${typeof output === "string" ? html`<${Markdown} text=${output} />` : html`<${Code} value=${output} />`}
    ${citations.length > 0 && html`<ul class="citations small" aria-label=${t("Citations")}>${citations.map(citationItem)}</ul>`}`;
}
