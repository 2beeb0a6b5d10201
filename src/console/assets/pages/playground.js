// Talk to an agent in a thread, or run a workflow.
import { Button, Empty, Problem, Progress, Time } from "../components/basics.js";
import { get, getCatalog, path, send, upload } from "../lib/api.js";
import { hasEnded, plural } from "../lib/format.js";
import { onFields, onValue, useLoad, useSubmit, useTitle } from "../lib/hooks.js";
import { parseJson, prettyJson } from "../lib/json.js";
import { submitOnEnter } from "../lib/keyboard.js";
import { go, setQuery, taskHref } from "../lib/route.js";
import { can } from "../lib/session.js";
import { html, useRef, useState } from "../lib/ui.js";
import { Stages } from "./agents.js";
import { Turns } from "./turns.js";

const TURNS_SHOWN = 50;

/** @type {Record<string, unknown>} */
const BLANKS = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };

function newThreadId() {
  const random = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) => byte.toString(16).padStart(2, "0"));
  return `chat-${random.join("")}`;
}

/** @param {File[]} files */
const uploadAll = (files) => Promise.all(files.map(async (file) => (await upload(file)).id));

/** @param {{ files: File[], onChange: (files: File[]) => void }} props */
function Attachments({ files, onChange }) {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  function add() {
    const input = /** @type {HTMLInputElement} */ (picker.current);
    onChange([...files, ...(input.files ?? [])]);
    input.value = "";
  }
  return html`
    <input type="file" multiple hidden ref=${picker} onChange=${add} />
    <${Button} needs="run" onClick=${() => picker.current?.click()}>Attach a file<//>
    ${files.map((file) => html`
      <${Button} class="quiet" aria-label="Remove ${file.name}" onClick=${() => onChange(files.filter((other) => other !== file))}>
        ${file.name} ✕
      <//>`)}`;
}

/** @param {{ onSend: (input: string, files: string[]) => Promise<void> }} props */
function Composer({ onSend }) {
  const [text, setText] = useState("");
  const [files, setFiles] = useState(/** @type {File[]} */ ([]));
  const { submit, isBusy, error } = useSubmit();
  /** @param {string} input */
  async function sendMessage(input) {
    await onSend(input, await uploadAll(files));
    setText("");
    setFiles([]);
  }
  return html`
    <form class="composer stack" onSubmit=${onFields(({ input }) => input.trim() && submit(() => sendMessage(input)))}>
      <${Problem} error=${error} />
      <textarea name="input" rows="2" data-search aria-label="Message" value=${text} disabled=${!can("run")} readonly=${isBusy}
        placeholder=${can("run") ? "Enter sends, and Shift+Enter starts a line" : "This key lacks the run scope"}
        onInput=${onValue(setText)} onKeyDown=${submitOnEnter} />
      <div class="buttons">
        <${Attachments} files=${files} onChange=${setFiles} />
        <${Button} type="submit" needs="run" class="primary push" disabled=${isBusy}>Send<//>
      </div>
    </form>`;
}

/** @param {{ workflow: Api.Workflow, user?: string }} props */
function WorkflowForm({ workflow, user }) {
  const [files, setFiles] = useState(/** @type {File[]} */ ([]));
  const { submit, isBusy, error } = useSubmit();
  const properties = Object.entries(workflow.parameters?.properties ?? {});
  const blank = Object.fromEntries(properties.map(([name, { type = "" }]) => [name, BLANKS[type] ?? null]));
  /** @param {string} input */
  async function run(input) {
    const body = { workflow: workflow.name, input: parseJson(input), user, files: await uploadAll(files) };
    go(taskHref((await send("POST", "/v1/tasks", body)).id));
  }
  return html`
    <form class="pane stack narrow" onSubmit=${onFields(({ input }) => submit(() => run(input)))}>
      <p>${workflow.description}</p>
      <${Stages} workflow=${workflow} />
      <label>Input, as JSON<textarea name="input" class="mono" rows="8" data-search defaultValue=${prettyJson(blank)} /></label>
      <${Problem} error=${error} />
      <div class="buttons">
        <${Attachments} files=${files} onChange=${setFiles} />
        <${Button} type="submit" needs="run" class="primary push" disabled=${isBusy}>Run<//>
      </div>
    </form>`;
}

/** @param {{ current?: string }} props */
function Threads({ current }) {
  /** @type {() => Promise<Api.Page<Api.Thread>>} */
  const load = () => get("/v1/threads", { limit: 30 });
  const threads = useLoad(load, [], () => 3000);
  const link = (/** @type {Api.Thread} */ { id, user, turns, updated_at }) => html`
    <a key=${id} data-row href=${path`#/playground?thread=${id}`} aria-current=${id === current}>
      <span class="clip">${id}</span>
      <span class="clip muted small">${user && `${user} · `}${plural(turns, "turn")} · <${Time} at=${updated_at} /></span>
    </a>`;
  return html`
    <nav class="side" aria-label="Threads">
      <h3>Recent threads</h3>
      <${Progress} of=${threads} />
      ${threads.value?.data.length === 0 && html`<p class="muted small">None yet.</p>`}
      ${threads.value?.data.map(link)}
    </nav>`;
}

/** @param {{ query: Record<string, string> }} props */
export function PlaygroundPage({ query }) {
  useTitle("Playground");
  const { thread } = query;
  const catalog = useLoad(getCatalog, []);
  /** @type {() => Promise<Api.Page<Api.Task>>} */
  const load = async () => (thread ? get("/v1/tasks", { thread_id: thread, limit: TURNS_SHOWN }) : { data: [], has_more: false });
  const turns = useLoad(load, [thread], (page) => (page?.data.every(hasEnded) ? 0 : 2000));
  if (!catalog.value) return html`<div class="page"><${Progress} of=${catalog} /></div>`;

  const { agents, workflows } = catalog.value;
  const latest = turns.value?.data[0];
  const name = query.agent ?? latest?.agent ?? (agents.find(({ name }) => name !== "demo") ?? agents[0])?.name;
  const workflow = workflows.find((workflow) => workflow.name === name);
  // A thread belongs to the user of its first task.
  const user = (latest ? latest.user : query.user) ?? undefined;

  /** @param {string} input @param {string[]} files */
  async function sendMessage(input, files) {
    const id = thread ?? newThreadId();
    await send("POST", "/v1/tasks", { agent: name, input, files, user, thread_id: id });
    if (thread) turns.reload();
    else setQuery({ thread: id, agent: name });
  }

  const options = (/** @type {{ name: string }[]} */ list) => list.map(({ name }) => html`<option value=${name}>${name}</option>`);
  const chat = html`
    <div class="turns">
      <div class="stack">
        <${Progress} of=${turns} />
        ${turns.value?.has_more && html`<a href=${path`#/tasks?thread=${thread}`}>Earlier turns are in the list of tasks</a>`}
        ${turns.value && !latest && html`
          <${Empty} title="Talk to ${name}"><p>${agents.find((agent) => agent.name === name)?.description}</p><//>`}
        <${Turns} tasks=${turns.value?.data.toReversed() ?? []} onEnded=${turns.reload} />
      </div>
    </div>
    <${Composer} onSend=${sendMessage} />`;
  return html`
    <div class="with-side">
      <${Threads} current=${thread} />
      <div class="chat">
        <header class="line toolbar">
          <select aria-label="Agent" value=${name} onChange=${onValue((agent) => setQuery({ agent }))}>
            <optgroup label="Agents">${options(agents)}</optgroup>
            ${workflows.length > 0 && html`<optgroup label="Workflows">${options(workflows)}</optgroup>`}
          </select>
          <input key=${thread} aria-label="User" placeholder="User (optional)" defaultValue=${user} disabled=${Boolean(latest)}
            onChange=${onValue((user) => setQuery({ user }))} />
          <a class="button push" href=${path`#/playground?agent=${name}`}>New thread</a>
        </header>
        ${workflow ? html`<${WorkflowForm} key=${name} workflow=${workflow} user=${user} />` : chat}
      </div>
    </div>`;
}
