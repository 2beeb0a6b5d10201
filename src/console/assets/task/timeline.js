// Folds a task's events into the rows of its waterfall. It does no I/O, so a reload gives what watching live gave.
import { duration, gist, oneLine, plural, words } from "../lib/format.js";
import { endsTask } from "../lib/task.js";

/**
 * A model's reply, a workflow's stage, a call that one of those made, or a note on what the loop or a person did.
 * @typedef {object} Row
 * @property {string} key Names it in links.
 * @property {"task" | "step" | "stage" | "call" | "note"} kind
 * @property {string} title
 * @property {string} preview
 * @property {string} status
 * @property {number} start In ms since 1970.
 * @property {number | null} end `null` while it is open.
 * @property {Row[]} calls Of a step or stage.
 * @property {number} [step]
 * @property {{ model: string, route: string, attempt: number, input_messages_count: number }} [request]
 * @property {string} [text] What the model has written so far, or what a note says.
 * @property {Api.Reply} [reply]
 * @property {Api.Usage} [usage]
 * @property {Api.Failure} [error]
 * @property {unknown[]} [items] Of a stage with `for_each`.
 * @property {Api.Call} [call]
 * @property {Api.Envelope} [envelope]
 * @property {string} [childId]
 * @property {{ action: Api.Action, askedAt: number, resolution?: Api.Resolution, decidedAt?: number }[]} [asks]
 * @property {Api.Event} [event] Of a note.
 */

/** The title, text and status of an event that has a row to itself. @param {Api.Event} event @returns {string[] | undefined} */
function describe(event) {
  switch (event.type) {
    case "guard.triggered":
      return [`Guard: ${words(event.guard)}`, event.notice, "notice"];
    case "context.compacted":
      return [`Compacted ${plural(event.dropped_messages, "message")}`, event.notice, "info"];
    case "model.loading": {
      const share = Math.floor((100 * event.done_bytes) / event.total_bytes);
      return [`Model: ${event.phase}`, `${event.model}: ${share}% of ${Math.round(event.total_bytes / 2 ** 20)} MiB`, "info"];
    }
    case "model.retrying": {
      const title = event.fallback ? `Fell back to ${event.fallback}` : `Retry after ${duration(event.delay_ms)}`;
      return [title, `${event.model}: ${event.error.message}`, "notice"];
    }
    case "model.waiting":
      return [`Waiting for ${event.model}`, event.error.message, "notice"];
    case "tool.waiting":
      return [`Waiting for ${event.tool}`, event.reason, "notice"];
    case "task.retried":
      return ["Retried", "", "notice"];
    case "tool.retrying":
      return [`Retry of ${event.tool}`, event.reason, "notice"];
    case "memory.recalled":
      return ["Recalled memories", event.memories.map(({ text }) => text).join("\n") || "None", "info"];
    case "message.added":
      return ["Message", oneLine(event.input, 2000), "info"];
    case "message.answered":
      return event.content ? ["Answer", oneLine(event.content, 2000), "info"] : ["Calls withdrawn", "", "notice"];
    case "task.restored":
      return ["Restored from a backup", "", "notice"];
    case "permissions.tightened":
      return ["Permissions tightened", event.tools.map(({ tool }) => tool).join(", "), "notice"];
    case "task.cancel_requested":
      return ["Cancel requested", "", "info"];
    default:
      return undefined;
  }
}

/** @param {string} key @param {Row["kind"]} kind @param {string} title @param {number} start @returns {Row} */
export const newRow = (key, kind, title, start) =>
  ({ key, kind, title, preview: "", status: "running", start, end: null, calls: [] });

export class Timeline {
  /** Steps, stages and notes, in the order in which they began. @type {Row[]} */
  entries = [];
  /** The last event that was applied. */
  seq = 0;
  /** Changes whenever a row does. */
  revision = 0;
  /** Changes whenever the task's status or actions may have. */
  milestones = 0;
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {Map<string, NonNullable<Row["asks"]>[0]>} */
  #asks = new Map();

  /** Every row, with each call under its step or stage. */
  get rows() {
    return this.entries.flatMap((entry) => [entry, ...entry.calls]);
  }

  get steps() {
    return this.entries.filter((entry) => entry.kind === "step");
  }

  /** The text of the reply that is being written. */
  get draft() {
    const step = this.entries.findLast((entry) => entry.kind === "step");
    return step && !step.calls.length ? (step.text ?? "") : "";
  }

  /** @param {string} key */
  row(key) {
    return this.#rows.get(key);
  }

  /** @param {Api.Event} event */
  apply(event) {
    const at = Date.parse(event.at);
    this.seq = event.seq ?? this.seq;
    this.revision += 1;
    if (/^(task|action|plan)\./.test(event.type)) this.milestones += 1;
    this.#applyToStep(event, at);
    this.#applyToStage(event, at);
    this.#applyToCall(event, at);

    const [title, text, status] = describe(event) ?? [];
    if (title) {
      const summariser = event.type === "context.compacted" ? event.summariser : null;
      const note = this.#entry(`event-${event.seq}`, "note", title, at - (summariser?.duration_ms ?? 0));
      Object.assign(note, { text, preview: oneLine(text), status, end: at, event, usage: summariser?.usage });
    }
    if (endsTask(event)) {
      for (const row of this.#rows.values()) {
        if (row.end === null) Object.assign(row, { status: "stopped", end: row.status === "running" ? at : row.start });
      }
    }
  }

  /** @param {Api.Event} event @param {number} at */
  #applyToStep(event, at) {
    if (event.type === "model.started") {
      const step = this.#entry(`step-${event.step}`, "step", `Step ${event.step}`, at);
      Object.assign(step, { step: event.step, request: event, status: "running", end: null, text: "", preview: "" });
    }
    const step = "step" in event && this.row(`step-${event.step}`);
    if (!step) return;
    if (event.type === "model.delta" && !step.reply) {
      step.text = event.replace ? event.text : step.text + event.text;
      step.preview = gist(step.text);
    } else if (event.type === "model.interrupted") {
      Object.assign(step, { status: "interrupted", end: at, usage: event.usage });
    } else if (event.type === "model.completed") {
      const text = event.content ?? "";
      const status = event.finish && event.finish !== "complete" ? "partial" : "ok";
      const preview = gist(text || event.thinking) || plural(event.tool_calls?.length ?? 0, "call");
      Object.assign(step, { status, end: at, reply: event, usage: event.usage, text, preview });
      event.tool_calls?.forEach((call, index) => this.#addCall(step, `${step.key}-${index + 1}`, call, at));
    }
  }

  /** @param {Api.Event} event @param {number} at */
  #applyToStage(event, at) {
    if (!("stage" in event)) return;
    const stage = this.#entry(`stage-${event.stage}`, "stage", event.stage, at);
    if (event.type === "stage.started") {
      Object.assign(stage, { items: event.items, preview: event.items ? plural(event.items.length, "item") : "" });
    } else if (event.type === "stage.called") {
      const call = this.#addCall(stage, `event-${event.seq}`, event.call, at);
      if (event.attempt > 1) call.title += ` (attempt ${event.attempt})`;
    } else if (event.type === "stage.completed") {
      const preview = event.error?.message ?? stage.preview;
      Object.assign(stage, { status: event.status, end: at, error: event.error, preview });
    }
  }

  /** @param {Api.Event} event @param {number} at */
  #applyToCall(event, at) {
    if (event.type === "action.required") {
      const { action } = event;
      // A descendant's action belongs to the call that started the child, if that is the one which asks.
      const call = this.row(action.child_id ? `child-${action.child_id}` : `call-${action.call_id}`);
      const ask = { action, askedAt: at };
      this.#asks.set(action.id, ask);
      if (call) call.asks = [...(call.asks ?? []), ask];
      if (call && !action.child_id) call.status = "waiting";
    } else if (event.type === "action.resolved") {
      Object.assign(this.#asks.get(event.action_id) ?? {}, { resolution: event, decidedAt: at });
    }
    const call = "call_id" in event && this.row(`call-${event.call_id}`);
    if (!call) return;
    if (event.type === "tool.started") {
      Object.assign(call, { status: "running", start: at, childId: event.child_id });
      if (event.child_id) this.#rows.set(`child-${event.child_id}`, call);
    } else if (event.type === "tool.completed") {
      const { envelope } = event;
      // Calls that ran together are recorded together, so only its own duration says when one ended.
      const [start, end] =
        call.status === "running" && !call.childId
          ? [call.start, Math.min(at, call.start + event.duration_ms)]
          : [call.childId ? call.start : at - event.duration_ms, at];
      Object.assign(call, { status: envelope.status, start, end, envelope });
      if (envelope.error) call.preview = oneLine(envelope.error.message);
    } else if (event.type === "script.advanced") {
      // They stand beside their script, under its step or stage.
      const parent = this.entries.findLast((entry) => entry.calls.includes(call));
      event.calls.forEach((made, index) => {
        if (parent) this.#addCall(parent, `event-${event.seq}-${index + 1}`, made, at).title = `↳ ${made.name}`;
      });
    } else if (event.type === "result.summarised") {
      call.envelope = event.envelope ?? call.envelope;
    }
  }

  /** Finds or adds a step, stage or note. @type {typeof newRow} */
  #entry(key, kind, title, start) {
    const known = this.row(key);
    if (known) return known;
    const row = newRow(key, kind, title, start);
    this.#rows.set(key, row);
    this.entries.push(row);
    return row;
  }

  /** @param {Row} parent @param {string} key @param {Api.Call} call @param {number} at */
  #addCall(parent, key, call, at) {
    const preview = oneLine(Object.values(call.arguments ?? {}).flat().map((value) => oneLine(value)).join(", "));
    const row = { ...newRow(key, "call", call.name, at), status: "queued", call, preview, step: parent.step };
    this.#rows.set(key, row).set(`call-${call.id}`, row);
    parent.calls.push(row);
    return row;
  }
}
