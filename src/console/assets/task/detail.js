// All that is known of the selected row.
import { Button, RequestButton } from "../components/buttons.js";
import { Status, Tag, TaskLink } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { LoadState, withCode } from "../components/notices.js";
import { Facts, Fold, Section } from "../components/sections.js";
import { Code, Content, Failure } from "../components/values.js";
import { download, path } from "../lib/api.js";
import { cost, count, dateTime, duration, oneLine, tokens } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { hrefWith } from "../lib/route.js";
import { html, t, term } from "../lib/ui.js";
import { argumentsOf, resultOf } from "./timeline.js";

/** @import { Row } from "./timeline.js" */
/** @typedef {{ task: Api.Task, row: Row }} Props */

/** @param {Row} row */
const timeTaken = ({ start, end }) => end !== null && duration(end - start);

/** @param {{ url: string, name: string }} props */
function ExactRequest({ url, name }) {
  const request = useGet(url);
  return html`
    <div class="stack">
      <${LoadState} of=${request} />
      ${request.value && html`
        <${Code} value=${request.value} />
        <div class="buttons"><${RequestButton} run=${() => download(url, name)}>${t("Download it byte for byte")}<//></div>`}
    </div>`;
}

/** @param {{ calls: Row[] }} props */
function Calls({ calls }) {
  const link = (/** @type {Row} */ row) => html`
    <a class="card call-link" href=${hrefWith({ row: row.key })}>
      <span class="line"><strong class="mono">${row.title}</strong><${Status} status=${row.status} /></span>
      <span class="clip mono">${oneLine(argumentsOf(row))}</span>
      ${row.envelope && html`<span class="clip mono muted">→ ${oneLine(resultOf(row))}</span>`}
    </a>`;
  return calls.length ? html`<${Section} title=${t("Calls")}><${LongList} items=${calls} show=${link} /><//>` : null;
}

/** @param {Props} props */
function StepDetail({ task, row }) {
  const { request, reply, usage, text, step = 0 } = row;
  const facts = {
    [t("Model")]: request?.model,
    [t("Route")]: request && term(request.route),
    [t("Time")]: timeTaken(row),
    [t("Attempts")]: request && request.attempt > 1 && request.attempt,
    [t("Messages")]: request?.input_messages_count,
    [t("Tokens in")]: usage && tokens(usage, usage.prompt_tokens),
    [t("Cached")]: usage?.cached_tokens ? count(usage.cached_tokens) : null,
    [t("Tokens out")]: usage && tokens(usage, usage.completion_tokens),
    [t("Cost")]: usage?.cost_micros != null && cost(usage.cost_micros),
    [t("Cut short by")]: row.status === "partial" && term(reply?.finish ?? ""),
  };
  return html`
    <${Facts} facts=${facts} />
    ${reply?.thinking && html`<${Fold} title=${t("Thinking")}><${Content} value=${reply.thinking} /><//>`}
    ${text && html`<${Section} title=${t("Reply")}><${Markdown} text=${text} /><//>`}
    <${Calls} calls=${row.calls} />
    <${Fold} title=${t("Exact request")}>
      <${ExactRequest} url=${path`/v1/tasks/${task.id}/steps/${step}/request`} name="request-${step}.json" />
    <//>`;
}

/** @param {NonNullable<Row["asks"]>[0]} ask */
function askDetail({ action, askedAt, resolution, decidedAt }) {
  const facts = {
    [t("Decision")]: html`<${Status} status=${resolution?.decision ?? "waiting"} />`,
    [t("Time")]: decidedAt && duration(decidedAt - askedAt),
    [t("Decided by")]: resolution?.decided_by_name ?? resolution?.decided_by,
    [t("Reason")]: resolution?.reason,
  };
  return html`
    <${Section} title=${t("Asked about {tool}", { tool: action.tool })}>
      <p class="text">${withCode(action.reason)}</p><${Facts} facts=${facts} />
    <//>`;
}

/** @param {{ task: Api.Task, envelope: Api.Envelope }} props */
function Result({ task, envelope }) {
  const { fingerprint, result, error, note } = envelope;
  const saveWhole = () => download(path`/v1/tasks/${task.id}/results/${fingerprint}`, `${fingerprint}.txt`);
  return html`
    <${Section} title=${t("Result")} aside=${envelope.untrusted && html`<${Tag} tone="warn">${t("untrusted")}<//>`}>
      <${Failure} error=${error} />
      ${result != null && html`<${Code} value=${result} />`}
      ${note && html`
        <p class="muted">${note}</p>
        <div class="buttons"><${RequestButton} run=${saveWhole}>${t("Download the whole result")}<//></div>`}
    <//>
    <${Fold} title=${t("The whole envelope")}><${Code} value=${envelope} /><//>`;
}

/** @param {Props} props */
function CallDetail({ task, row }) {
  const { call, envelope } = row;
  const repairs = call?.repairs?.map((repair) => html`<${Tag} tone="warn">${term(repair)}<//>`) ?? [];
  const facts = {
    [t("Step")]: row.step && html`<a href=${hrefWith({ row: `step-${row.step}` })}>${row.step}</a>`,
    [t("Time")]: timeTaken(row),
    [t("Tokens")]: row.tokens > 0 && count(row.tokens),
    [t("Child task")]: row.childId && html`<${TaskLink} id=${row.childId} />`,
    [t("Reused from")]: envelope?.cached_at && dateTime(envelope.cached_at),
  };
  return html`
    <${Facts} facts=${facts} />
    ${call?.raw_arguments != null && html`
      <${Section} title=${t("Arguments as the model wrote them")}><${Code} value=${call.raw_arguments} /><//>`}
    ${call?.problem
      ? html`<p class="callout bad">${call.problem}</p>`
      : html`
        <${Section} title=${repairs.length ? t("Arguments after repair") : t("Arguments")} aside=${repairs}>
          <${Code} value=${call?.arguments} />
        <//>`}
    ${row.asks?.map(askDetail)}
    ${row.edited && html`
      <${Section} title=${t("Arguments as the approver edited them")}><${Code} value=${row.edited} /><//>`}
    ${envelope && html`<${Result} task=${task} envelope=${envelope} />`}`;
}

/** @param {Props} props */
const StageDetail = ({ row }) => html`
  <${Facts} facts=${{ [t("Time")]: timeTaken(row), [t("Items")]: row.items?.length, [t("Calls")]: row.calls.length }} />
  <${Failure} error=${row.error} />
  <${Calls} calls=${row.calls} />`;

/** @param {Props} props */
const NoteDetail = ({ row }) => html`
  <${Content} value=${row.text} />
  <${Fold} title=${t("The event")}><${Code} value=${row.event} /><//>`;

/** @type {Partial<Record<Row["kind"], (props: Props) => unknown>>} */
const DETAILS = { note: NoteDetail, step: StepDetail, stage: StageDetail, call: CallDetail };

/** @param {Props & { onFork: (afterStep: number) => void }} props */
export function RowDetail({ task, row, onFork }) {
  const step = row.kind === "step" ? row.step : undefined;
  const canGoOn = row.calls.length > 0 && row.calls.every((call) => call.envelope);
  return html`
    <header class="line">
      <h2>${row.title}</h2>
      ${row.kind !== "note" && html`<${Status} status=${row.status} />`}
      ${step && html`
        <span class="buttons push">
          <${Button} needs="run" onClick=${() => onFork(step - 1)}>${t("Fork before")}<//>
          ${canGoOn && html`<${Button} needs="run" onClick=${() => onFork(step)}>${t("Fork after")}<//>`}
        </span>`}
    </header>
    <${DETAILS[row.kind]} task=${task} row=${row} />`;
}
