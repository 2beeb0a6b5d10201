// The landing page: the newest tasks, kept fresh.
import { AgentFilter, DateFilter, SelectFilter } from "../components/filters.js";
import { Paged } from "../components/lists.js";
import { Empty, Problem } from "../components/notices.js";
import { taskTable } from "../components/task-table.js";
import { Code } from "../components/values.js";
import { get } from "../lib/api.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { go, setQuery, taskHref } from "../lib/route.js";
import { session } from "../lib/session.js";
import { html } from "../lib/ui.js";

const STATUSES = ["queued", "running", "waiting", "completed", "failed", "cancelled"];
const UUID = /^[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}$/i;

/** The local midnight that begins a day. @param {string | undefined} day */
function midnight(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  // This is null if there is no such date.
  return date.toJSON();
}

/** @param {Record<string, string>} query @returns {Promise<Api.Page<Api.Task>>} */
function listTasks({ agent, status, thread, label, from, to, after }) {
  const [name, ...value] = label?.split("=") ?? [];
  return get("/v1/tasks", {
    limit: 50,
    after,
    agent,
    status,
    thread_id: thread,
    created_after: midnight(from),
    created_before: midnight(to, 1),
    ...(name && { [`metadata.${name}`]: value.join("=") }),
  });
}

/** @param {string} text */
async function search(text) {
  // Clients often name their threads by UUIDs too.
  if (UUID.test(text) && !(await listTasks({ thread: text })).data.length) return go(taskHref(text));
  const isLabel = text.includes("=");
  setQuery({ label: isLabel ? text : null, thread: isLabel ? null : text, after: null });
}

function FirstSteps() {
  const { key, tenant } = session.credentials ?? {};
  const headers = [key && "Authorization: Bearer $KEY", tenant && `Dalsegno-Tenant: ${tenant}`].filter(Boolean);
  const body = '{"agent": "demo", "input": "Convert 26 °C to Fahrenheit"}';
  const command = [`curl ${location.origin}/v1/tasks`, ...headers.map((header) => `-H "${header}"`), `-d '${body}'`];
  return html`
    <${Empty} title="No tasks yet">
      <p>Ask the <strong>demo</strong> agent to convert 26 °C to Fahrenheit. It is a script, so it needs no model.</p>
      <a class="button primary" href="#/playground?agent=demo">Open the playground</a>
      <p>Or from a terminal, and it will appear here:</p>
      <${Code} value=${command.join(" \\\n  ")} />
    <//>`;
}

/** @param {{ query: Record<string, string> }} props */
export function TasksPage({ query }) {
  useTitle("Tasks");
  const page = useLoad(() => listTasks(query), [query], () => 2000);
  const { submit, error } = useSubmit();
  const isFiltered = Object.keys(query).length > 0;
  const searched = query.label ?? query.thread ?? "";
  return html`
    <div class="page">
      <header class="line"><h1>Tasks</h1><a class="button primary push" href="#/playground">New task</a></header>
      <form class="line filters" role="search" onSubmit=${onFields(({ text }) => submit(() => search(text.trim())))}>
        <input key=${searched} type="search" name="text" class="grow" data-search aria-label="Search" defaultValue=${searched}
          placeholder="A task's id, a thread's id, or metadata as name=value" />
        <${SelectFilter} name="status" label="Status" options=${STATUSES} value=${query.status} />
        <${AgentFilter} value=${query.agent} />
        <${DateFilter} name="from" label="From" value=${query.from} />
        <${DateFilter} name="to" label="To" value=${query.to} />
        <button hidden>Search</button>
        ${isFiltered && html`<a href="#/tasks">Clear</a>`}
      </form>
      <${Problem} error=${error} />
      <${Paged} of=${page} after=${query.after} show=${taskTable}
        empty=${isFiltered ? html`<${Empty} title="No task matches" />` : html`<${FirstSteps} />`} />
    </div>`;
}
