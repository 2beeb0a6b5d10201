// Talk to an agent in a thread, or run a workflow.
import { Empty, LoadState } from "../components/notices.js";
import { get, getCatalog, path, send } from "../lib/api.js";
import { onValue } from "../lib/forms.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { setQuery } from "../lib/route.js";
import { hasEnded } from "../lib/task.js";
import { html } from "../lib/ui.js";
import { Composer } from "./composer.js";
import { Threads } from "./threads.js";
import { activeTurn, CancelButton, Turns } from "./turns.js";
import { WorkflowForm } from "./workflow-form.js";

const TURNS_SHOWN = 50;

function newThreadId() {
  const random = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) => byte.toString(16).padStart(2, "0"));
  return `chat-${random.join("")}`;
}

/** @param {{ query: Record<string, string> }} props */
export function PlaygroundPage({ query }) {
  useTitle("Playground");
  const { thread } = query;
  const catalog = useLoad(getCatalog, []);
  /** @type {() => Promise<Api.Page<Api.Task>>} */
  const load = async () => (thread ? get("/v1/tasks", { thread_id: thread, limit: TURNS_SHOWN }) : { data: [], has_more: false });
  const turns = useLoad(load, [thread], (page) => (page?.data.every(hasEnded) ? 0 : 2000));
  if (!catalog.value) return html`<div class="page"><${LoadState} of=${catalog} /></div>`;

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
  const tasks = turns.value?.data.toReversed() ?? [];
  // Its Cancel is by the message box, where a reply that streams does not move it.
  const active = activeTurn(tasks);
  const chat = html`
    <div class="turns">
      <div class="stack">
        <${LoadState} of=${turns} />
        ${turns.value?.has_more && html`<a href=${path`#/tasks?thread=${thread}`}>Earlier turns are in the list of tasks</a>`}
        ${turns.value && !latest && html`
          <${Empty} title="Talk to ${name}"><p>${agents.find((agent) => agent.name === name)?.description}</p><//>`}
        <${Turns} tasks=${tasks} onEnded=${turns.reload} />
      </div>
    </div>
    <${Composer} onSend=${sendMessage}>
      ${active && html`<${CancelButton} key=${active.id} task=${active} onEnded=${turns.reload} />`}
    <//>`;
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
