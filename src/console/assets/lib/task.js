// What follows from a task's fields.

const ENDINGS = ["completed", "failed", "cancelled"];
export const STATUSES = ["queued", "running", "waiting", ...ENDINGS];

/** @param {Api.Task} task */
export const hasEnded = (task) => ENDINGS.includes(task.status);

/** @param {Api.Event} event */
export const endsTask = (event) => ENDINGS.some((ending) => event.type === `task.${ending}`);

/** @param {Api.Task} task */
export const elapsed = (task) => (hasEnded(task) ? Date.parse(task.updated_at) : Date.now()) - Date.parse(task.created_at);

/** Where they disagree, the first counts. */
const FEEDBACK_SOURCES = ["backend", "user", "review"];

/** @param {Api.Feedback} feedback */
export const isBad = ({ score }) => score < 0.5;

/** @param {Api.Task} task */
export function verdictOf({ feedback = [] }) {
  const [first] = FEEDBACK_SOURCES.flatMap((source) => feedback.filter((given) => given.source === source));
  return first && (isBad(first) ? "bad" : "good");
}

/** @param {Api.Usage} usage */
export const totalTokens = (usage) => usage.prompt_tokens + usage.completion_tokens;

/** @param {unknown} input @returns {input is { type: string, text?: string, url?: string }[]} */
export function isParts(input) {
  const isPart = (/** @type {any} */ part) =>
    part?.type === "text" ? typeof part.text === "string" : part?.type === "image" && typeof part.url === "string";
  return Array.isArray(input) && input.length > 0 && input.every(isPart);
}
