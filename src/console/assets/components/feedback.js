// Thumbs on an answer, and what others have said of it.
import { path, send } from "../lib/api.js";
import { oneLine } from "../lib/format.js";
import { asText } from "../lib/json.js";
import { isBad } from "../lib/task.js";
import { html, t, term, useState } from "../lib/ui.js";
import { Button, RequestButton } from "./buttons.js";
import { Dialog } from "./dialog.js";
import { Tag } from "./labels.js";

const THUMB = "M2 7h3v7H2zM5 7l3-5c1.2 0 1.8 1 1.5 2L9 6h3.6c1 0 1.6.9 1.4 1.8l-1 5c-.1.7-.7 1.2-1.4 1.2H5";

/** @param {{ isDown?: boolean }} props */
const Thumb = ({ isDown }) => html`<svg class="thumb ${isDown ? "down" : ""}" viewBox="0 0 16 16" aria-hidden="true"><path d=${THUMB} /></svg>`;

/** @param {{ task: Api.Task, onRated: () => void }} props */
export function Thumbs({ task, onRated }) {
  const [isExplaining, setExplaining] = useState(false);
  const own = task.feedback?.find(({ source }) => source === "backend");
  const rate = (/** @type {object} */ feedback) => send("POST", path`/v1/tasks/${task.id}/feedback`, feedback).then(onRated);
  /** @param {Record<string, string>} fields */
  async function rateBad({ comment, correction }) {
    await rate({ score: 0, comment: comment.trim() || undefined, correction: correction.trim() || undefined });
    setExplaining(false);
  }
  return html`
    <span class="line nowrap thumbs">
      <${RequestButton} needs="run" class="quiet good" aria-label=${t("Good answer")} aria-pressed=${Boolean(own && !isBad(own))}
        run=${() => rate({ score: 1 })}><${Thumb} /><//>
      <${Button} needs="run" class="quiet bad" aria-label=${t("Bad answer")} aria-pressed=${Boolean(own && isBad(own))}
        onClick=${() => setExplaining(true)}><${Thumb} isDown /><//>
    </span>
    ${isExplaining && html`
      <${Dialog} title=${t("Bad answer")} verb=${t("Save")} onSubmit=${rateBad} onClose=${() => setExplaining(false)}>
        <label>${t("What was wrong (optional)")}<textarea name="comment" rows="2" defaultValue=${own?.comment} /></label>
        <label>${t("The right answer (optional). A test case will expect it.")}
          <textarea name="correction" rows="3" defaultValue=${own?.correction == null ? "" : asText(own.correction)} />
        </label>
      <//>`}`;
}

/** @param {{ task: Api.Task }} props */
export const FeedbackList = ({ task: { feedback = [] } }) =>
  feedback.map((given) => html`
    <p class="text small">
      <${Tag} tone=${isBad(given) ? "bad" : "good"}>${term(given.source)}: ${isBad(given) ? t("rated bad") : t("rated good")}<//>
      ${" "}${given.comment} ${given.correction != null && t("It should be: {correction}", { correction: oneLine(given.correction, 500) })}
    </p>`);
