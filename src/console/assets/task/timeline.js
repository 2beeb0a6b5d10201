// Folds a task's events into the rows of its waterfall. It does no I/O, so a reload gives what watching live gave.
import { gist, oneLine } from "../lib/format.js";
import { explain, t } from "../lib/language.js";
import { endsTask, totalTokens } from "../lib/task.js";
import { describe } from "./notes.js";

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
 * @property {number} tokens All that was spent on it, so that the rows add up to the task's total.
 * @property {boolean} [isCopied] Whether a fork has it from its origin.
 * @property {number} [step]
 * @property {{ model: string, route: string, attempt: number, input_messages_count: number }} [request]
 * @property {string} [text] What the model has written so far, or what a note says.
 * @property {Api.Reply} [reply]
 * @property {Api.Usage} [usage]
 * @property {Api.Failure} [error]
 * @property {unknown[]} [items] Of a stage with `for_each`.
 * @property {Api.Call} [call]
 * @property {unknown} [edited] The arguments that an approver put in place of the call's.
 * @property {Api.Envelope} [envelope]
 * @property {string} [childId]
 * @property {Api.Failure} [childError]
 * @property {{ action: Api.Action, askedAt: number, resolution?: Api.Resolution, decidedAt?: number }[]} [asks]
 * @property {Api.Event} [event] Of a note.
 */

/** @param {unknown} callArguments */
const argumentsPreview = (callArguments) => oneLine(Object.values(callArguments ?? {}).flat().map((value) => oneLine(value)).join(", "));

/** The arguments that a call ran with, or would. @param {Row} row */
export const argumentsOf = ({ edited, call }) => edited ?? call?.arguments;

/** What came of a call, for one line or a comparison. @param {Row} row */
export const resultOf = ({ envelope }) => (envelope?.error ? explain(envelope.error) : envelope?.result);

/** @param {string} key @param {Row["kind"]} kind @param {string} title @param {number} start @returns {Row} */
export const newRow = (key, kind, title, start) =>
  ({ key, kind, title, preview: "", status: "running", start, end: null, calls: [], tokens: 0 });

export class Timeline {
  /** Steps, stages and notes, in the order in which they began. @type {Row[]} */
  entries = [];
  /** The last event that was applied. */
  seq = 0;
  /** Changes whenever a row does. */
  revision = 0;
  /** Changes whenever the task's status, actions or pending signals may have. */
  milestones = 0;
  /** @type {(Api.Event & { type: "task.created" }) | undefined} */
  opening;
  /** Set while the task waits for its model to be downloaded or prepared. @type {(Api.Event & { type: "model.loading" }) | undefined} */
  loading;
  isCancelling = false;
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

  /** The calls that started a task of their own. Those that a fork copied started its origin's. */
  get children() {
    return this.rows.filter((row) => row.childId && !row.isCopied);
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
    if (event.type === "task.created") this.opening = event;
    const [createdAt, copiedSeq] = [Date.parse(this.opening?.at ?? ""), this.opening?.forked_from?.copied_seq ?? 0];
    const at = event.seq > copiedSeq ? Math.max(createdAt, Date.parse(event.at)) : Date.parse(event.at);
    this.seq = event.seq ?? this.seq;
    this.revision += 1;
    if (/^(task|action|plan|message)\./.test(event.type)) this.milestones += 1;
    this.loading = event.type === "model.loading" ? event : undefined;
    this.isCancelling = event.type === "task.cancel_requested" || (this.isCancelling && !endsTask(event));
    this.#applyToStep(event, at);
    this.#applyToStage(event, at);
    this.#applyToCall(event, at);
    this.#applyToNote(event, at);
    if (event.seq === copiedSeq) this.#markAsCopied(createdAt - at);
    if (endsTask(event)) {
      for (const row of this.#rows.values()) {
        if (row.end === null) Object.assign(row, { status: "stopped", end: row.status === "running" ? at : row.start });
      }
    }
  }

  /** Copied steps bear their origin's times, so they are moved up to where the fork begins. @param {number} laterMs */
  #markAsCopied(laterMs) {
    for (const row of this.rows) Object.assign(row, { isCopied: true, start: row.start + laterMs, end: row.end && row.end + laterMs });
  }

  /** @param {Api.Event} event @param {number} at */
  #applyToNote(event, at) {
    const [title, text, status] = describe(event) ?? [];
    if (!title) return;
    const summariser = event.type === "context.compacted" ? event.summariser : event.type === "message.answered" ? event : null;
    const key = event.type === "model.loading" ? `loading-${event.phase}` : `event-${event.seq}`;
    const note = this.#entry(key, "note", title, at - (summariser?.duration_ms ?? 0));
    Object.assign(note, { text, preview: oneLine(text), status, end: at, event, tokens: summariser ? totalTokens(summariser.usage) : 0 });
  }

  /** @param {Api.Event} event @param {number} at */
  #applyToStep(event, at) {
    if (event.type === "model.started") {
      const step = this.#entry(`step-${event.step}`, "step", t("Step {step}", { step: String(event.step) }), at);
      Object.assign(step, { step: event.step, request: event, status: "running", end: null, text: "", preview: "" });
    }
    const step = "step" in event && this.row(`step-${event.step}`);
    if (!step) return;
    if (event.type === "model.delta" && !step.reply) {
      step.text = event.replace ? event.text : step.text + event.text;
      step.preview = gist(step.text);
    } else if (event.type === "model.interrupted") {
      Object.assign(step, { status: "interrupted", end: at, usage: event.usage, tokens: step.tokens + totalTokens(event.usage) });
    } else if (event.type === "model.completed") {
      const text = event.content ?? "";
      const status = event.finish && event.finish !== "complete" ? "partial" : "ok";
      const preview = gist(text || event.thinking) || t("{count} call|{count} calls", { count: event.tool_calls?.length ?? 0 });
      Object.assign(step, { status, end: at, reply: event, usage: event.usage, text, preview });
      step.tokens += totalTokens(event.usage);
      event.tool_calls?.forEach((call, index) => this.#addCall(step, `${step.key}-${index + 1}`, call, at));
    }
  }

  /** @param {Api.Event} event @param {number} at */
  #applyToStage(event, at) {
    if (!("stage" in event)) return;
    const stage = this.#entry(`stage-${event.stage}`, "stage", event.stage, at);
    if (event.type === "stage.started") {
      const preview = event.items ? t("{count} item|{count} items", { count: event.items.length }) : "";
      Object.assign(stage, { items: event.items, preview });
    } else if (event.type === "stage.called") {
      const call = this.#addCall(stage, `event-${event.seq}`, event.call, at);
      if (event.attempt > 1) call.title = t("{tool} (attempt {attempt})", { tool: call.title, attempt: event.attempt });
    } else if (event.type === "stage.completed") {
      const preview = event.error ? explain(event.error) : stage.preview;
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
      const ask = this.#asks.get(event.action_id);
      Object.assign(ask ?? {}, { resolution: event, decidedAt: at });
      const call = ask && !ask.action.child_id && this.row(`call-${ask.action.call_id}`);
      if (call && event.arguments) Object.assign(call, { edited: event.arguments, preview: argumentsPreview(event.arguments) });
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
      if (envelope.error) call.preview = oneLine(explain(envelope.error));
    } else if (event.type === "child.ended") {
      Object.assign(call, { childError: event.error ?? undefined, tokens: call.tokens + totalTokens(event.usage) });
    } else if (event.type === "script.advanced") {
      // They stand beside their script, under its step or stage.
      const parent = this.entries.findLast((entry) => entry.calls.includes(call));
      event.calls.forEach((made, index) => {
        if (parent) this.#addCall(parent, `event-${event.seq}-${index + 1}`, made, at).title = `↳ ${made.name}`;
      });
    } else if (event.type === "result.summarised") {
      Object.assign(call, { envelope: event.envelope ?? call.envelope, tokens: call.tokens + totalTokens(event.usage) });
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
    const preview = argumentsPreview(call.arguments);
    const row = { ...newRow(key, "call", call.name, at), status: "queued", call, preview, step: parent.step };
    this.#rows.set(key, row).set(`call-${call.id}`, row);
    parent.calls.push(row);
    return row;
  }
}
