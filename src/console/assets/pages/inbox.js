// Everything that waits for a person.
import { ActionCard } from "../components/action.js";
import { Empty, Pager, Progress, Select, TaskLink } from "../components/basics.js";
import { get, getCatalog } from "../lib/api.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { hrefWith, setQuery } from "../lib/route.js";
import { html } from "../lib/ui.js";

const TYPES = { "": "All", approval: "Approvals", in_doubt: "Doubtful writes", client_tool: "Client tools" };

/** @param {{ query: Record<string, string> }} props */
export function InboxPage({ query: { type = "", agent, after } }) {
  useTitle("Inbox");
  /** @type {() => Promise<Api.Page<Api.OpenAction>>} */
  const load = () => get("/v1/actions", { type, agent, after });
  const page = useLoad(load, [type, agent, after], () => 2000);
  const catalog = useLoad(getCatalog, []).value;
  const names = catalog ? [...catalog.agents, ...catalog.workflows].map(({ name }) => name) : [];
  const card = (/** @type {Api.OpenAction} */ action) => html`
    <${ActionCard} key=${action.id} taskId=${action.task_id} action=${action} onDecided=${page.reload}
      origin=${html`<span class="muted">for ${action.agent}, in task <${TaskLink} id=${action.task_id} /></span>`} />`;
  return html`
    <div class="page narrow">
      <header class="line">
        <h1 class="grow">Inbox</h1>
        <nav class="segments" aria-label="Kind">
          ${Object.entries(TYPES).map(([value, title]) => html`
            <a href=${hrefWith({ type: value, after: null })} aria-current=${value === type}>${title}</a>`)}
        </nav>
        <${Select} label="Agent" all="Any agent" options=${names} value=${agent}
          onPick=${(/** @type {string} */ agent) => setQuery({ agent, after: null })} />
      </header>
      <${Progress} of=${page} />
      ${page.value?.data.length === 0 && html`
        <${Empty} title="Nothing waits for you"><p>Calls that need approval, and writes whose outcome is unknown, appear here.</p><//>`}
      ${page.value?.data.map(card)}
      <${Pager} page=${page.value} after=${after} />
    </div>`;
}
