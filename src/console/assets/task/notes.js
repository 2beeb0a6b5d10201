// The events that have a row to themselves: what the loop or a person did between the steps.
import { bytes, duration, oneLine, percent } from "../lib/format.js";
import { explain, t, term } from "../lib/language.js";

/** The title, text and status of such an event. @param {Api.Event} event @returns {string[] | undefined} */
export function describe(event) {
  switch (event.type) {
    case "guard.triggered":
      return [t("Guard: {guard}", { guard: term(event.guard) }), event.notice, "notice"];
    case "context.compacted":
      return [t("Compacted {count} message|Compacted {count} messages", { count: event.dropped_messages }), event.notice, "info"];
    case "model.loading": {
      const amounts = { share: percent(event.done_bytes / event.total_bytes), total: bytes(event.total_bytes) };
      return [t("Model: {phase}", { phase: term(event.phase) }), `${event.model}: ${t("{share} of {total}", amounts)}`, "info"];
    }
    case "model.retrying": {
      const title = event.fallback
        ? t("Fell back to {model}", { model: event.fallback })
        : t("Retry after {delay}", { delay: duration(event.delay_ms) });
      return [title, `${event.model}: ${explain(event.error)}`, "notice"];
    }
    case "model.waiting":
      return [t("Waiting for {name}", { name: event.model }), explain(event.error), "notice"];
    case "tool.waiting":
      return [t("Waiting for {name}", { name: event.tool }), event.reason, "notice"];
    case "task.retried":
      return [t("Retried"), "", "notice"];
    case "tool.retrying":
      return [t("Retry of {tool}", { tool: event.tool }), event.reason, "notice"];
    case "memory.recalled":
      return [t("Recalled memories"), event.memories.map(({ text }) => text).join("\n") || t("None."), "info"];
    case "message.added":
      return [t("Message"), oneLine(event.input, 2000), "info"];
    case "message.answered":
      return event.content ? [t("Answer"), oneLine(event.content, 2000), "info"] : [t("Calls withdrawn"), "", "notice"];
    case "task.restored":
      return [t("Restored from a backup"), "", "notice"];
    case "permissions.tightened":
      return [t("Permissions tightened"), event.tools.map(({ tool }) => tool).join(", "), "notice"];
    case "task.cancel_requested":
      return [t("Cancel requested"), "", "info"];
    default:
      return undefined;
  }
}
