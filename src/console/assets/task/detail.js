// All that is known of the selected row.
import { Button, RequestButton } from "../components/buttons.js";
import { Status, Tag, TaskLink } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { Markdown } from "../components/markdown.js";
import { LoadState, withCode } from "../components/notices.js";
import { Facts, Fold, Section } from "../components/sections.js";
import { Code, Content, Failure } from "../components/values.js";
import { download, get, path } from "../lib/api.js";
import { cost, count, duration, oneLine, words } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { hrefWith } from "../lib/route.js";
import { html } from "../lib/ui.js";

/** @import { Row } from "./timeline.js" */
/** @typedef {{ task: Api.Task, row: Row }} Props */

/** @param {Row} row */
const timeTaken = ({ start, end }) => end !== null && duration(end - start);

/** @param {{ url: string, name: string }} props */
function ExactRequest({ url, name }) {
  const request = useLoad(() => get(url), [url]);
  return html`
    <div class="stack">
      <${LoadState} of=${request} />
      ${request.value && html`
        <${Code} value=${request.value} />
        <div class="buttons"><${RequestButton} run=${() => download(url, name)}>Download it byte for byte<//></div>`}
    </div>`;
}

/** @param {{ calls: Row[] }} props */
function Calls({ calls }) {
  const link = (/** @type {Row} */ { key, title, status, call, envelope }) => html`
    <a class="card call-link" href=${hrefWith({ row: key })}>
      <span class="line"><strong class="mono">${title}</strong><${Status} status=${status} /></span>
      <span class="clip mono">${oneLine(call?.arguments)}</span>
      ${envelope && html`<span class="clip mono muted">→ ${oneLine(envelope.error?.message ?? envelope.result)}</span>`}
    </a>`;
  return calls.length ? html`<${Section} title="Calls"><${LongList} items=${calls} show=${link} /><//>` : null;
}

/** @param {Props} props */
function StepDetail({ task, row }) {
  const { request, reply, usage, text, step = 0 } = row;
  const about = usage?.estimated ? "about " : "";
  const facts = {
    Model: request?.model,
    Route: request && words(request.route),
    Time: timeTaken(row),
    Attempts: request && request.attempt > 1 && request.attempt,
    Messages: request?.input_messages_count,
    "Tokens in": usage && about + count(usage.prompt_tokens),
    Cached: usage?.cached_tokens ? count(usage.cached_tokens) : null,
    "Tokens out": usage && about + count(usage.completion_tokens),
    Cost: usage?.cost_micros != null && cost(usage.cost_micros),
    "Cut short by": row.status === "partial" && words(reply?.finish ?? ""),
  };
  return html`
    <${Facts} facts=${facts} />
    ${reply?.thinking && html`<${Fold} title="Thinking"><${Content} value=${reply.thinking} /><//>`}
    ${text && html`<${Section} title="Reply"><${Markdown} text=${text} /><//>`}
    <${Calls} calls=${row.calls} />
    <${Fold} title="Exact request">
      <${ExactRequest} url=${path`/v1/tasks/${task.id}/steps/${step}/request`} name="request-${step}.json" />
    <//>`;
}

/** @param {NonNullable<Row["asks"]>[0]} ask */
function askDetail({ action, askedAt, resolution, decidedAt }) {
  const facts = {
    Decision: html`<${Status} status=${resolution?.decision ?? "waiting"} />`,
    After: decidedAt && duration(decidedAt - askedAt),
    "By the key": resolution?.decided_by,
    Reason: resolution?.reason,
  };
  return html`
    <${Section} title="Asked about ${action.tool}"><p class="text">${withCode(action.reason)}</p><${Facts} facts=${facts} /><//>`;
}

/** @param {{ task: Api.Task, envelope: Api.Envelope }} props */
function Result({ task, envelope }) {
  const { fingerprint, result, error, note } = envelope;
  const saveWhole = () => download(path`/v1/tasks/${task.id}/results/${fingerprint}`, `${fingerprint}.txt`);
  return html`
    <${Section} title="Result" aside=${envelope.untrusted && html`<${Tag} tone="warn">untrusted<//>`}>
      <${Failure} error=${error} />
      ${result != null && html`<${Code} value=${result} />`}
      ${note && html`
        <p class="muted">${note}</p>
        <div class="buttons"><${RequestButton} run=${saveWhole}>Download the whole result<//></div>`}
    <//>
    <${Fold} title="The envelope that the model is shown"><${Code} value=${envelope} /><//>`;
}

/** @param {Props} props */
function CallDetail({ task, row }) {
  const { call, envelope } = row;
  const repairs = call?.repairs?.map((repair) => html`<${Tag} tone="warn">${words(repair)}<//>`) ?? [];
  const facts = {
    Step: row.step && html`<a href=${hrefWith({ row: `step-${row.step}` })}>${row.step}</a>`,
    Time: timeTaken(row),
    "Child task": row.childId && html`<${TaskLink} id=${row.childId} />`,
    "Reused from": envelope?.cached_at && new Date(envelope.cached_at).toLocaleString(),
  };
  return html`
    <${Facts} facts=${facts} />
    ${call?.raw_arguments != null && html`
      <${Section} title="Arguments as the model wrote them"><${Code} value=${call.raw_arguments} /><//>`}
    ${call?.problem
      ? html`<p class="callout bad">${call.problem}</p>`
      : html`
        <${Section} title=${repairs.length ? "Arguments after repair" : "Arguments"} aside=${repairs}>
          <${Code} value=${call?.arguments} />
        <//>`}
    ${row.asks?.map(askDetail)}
    ${envelope?.edited_arguments != null && html`
      <${Section} title="Arguments as the approver edited them"><${Code} value=${envelope.edited_arguments} /><//>`}
    ${envelope && html`<${Result} task=${task} envelope=${envelope} />`}`;
}

/** @param {Props} props */
const StageDetail = ({ row }) => html`
  <${Facts} facts=${{ Time: timeTaken(row), Items: row.items?.length, Calls: row.calls.length }} />
  <${Failure} error=${row.error} />
  <${Calls} calls=${row.calls} />`;

/** @param {Props} props */
const NoteDetail = ({ row }) => html`
  <${Content} value=${row.text} />
  <${Fold} title="The event"><${Code} value=${row.event} /><//>`;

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
          <${Button} needs="run" onClick=${() => onFork(step - 1)}>Fork before<//>
          ${canGoOn && html`<${Button} needs="run" onClick=${() => onFork(step)}>Fork after<//>`}
        </span>`}
    </header>
    <${DETAILS[row.kind]} task=${task} row=${row} />`;
}
