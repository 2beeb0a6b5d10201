// What a task is waiting for, or has been sent, that is not yet among its steps.
import { Tag } from "../components/labels.js";
import { Progress } from "../components/notices.js";
import { bytes } from "../lib/format.js";
import { hasEnded } from "../lib/task.js";
import { html, t } from "../lib/ui.js";

/** @import { Timeline } from "./timeline.js" */

/** @param {Api.Task} task @param {Timeline} timeline */
export function shownStatus(task, timeline) {
  const isCancelling = timeline.isCancelling || task.pending?.some(({ type }) => type === "cancel");
  return isCancelling && !hasEnded(task) ? "cancelling" : task.status;
}

/** @param {{ loading: NonNullable<Timeline["loading"]> }} props */
function ModelLoading({ loading: { phase, done_bytes: done, total_bytes: total } }) {
  const label = phase === "downloading" ? t("Downloading the model. This happens only once.") : t("Preparing the model. This happens only once.");
  return html`<${Progress} label=${label} done=${done} total=${total}>${bytes(done)} / ${bytes(total)}<//>`;
}

/** @param {{ task: Api.Task, timeline: Timeline }} props */
export function Pending({ task, timeline }) {
  if (hasEnded(task)) return null;
  const line = (/** @type {string} */ text) =>
    html`<p class="callout warn text pending" role="status"><${Tag} tone="warn">${t("Not yet taken up")}<//> ${text}</p>`;
  return html`
    ${timeline.loading && html`<${ModelLoading} loading=${timeline.loading} />`}
    ${task.pending?.map((signal) => signal.type === "message" && line(signal.text))}
    ${shownStatus(task, timeline) === "cancelling" && html`
      <p class="callout warn pending" role="status">${t("It has been asked to stop. A write that is under way finishes first.")}</p>`}`;
}
