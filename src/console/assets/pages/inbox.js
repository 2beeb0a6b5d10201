// Everything that waits for a person.
import { ActionCard } from "../components/action.js";
import { AgentFilter, SegmentFilter } from "../components/filters.js";
import { TaskLink } from "../components/labels.js";
import { Paged } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { get } from "../lib/api.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { html } from "../lib/ui.js";

const TYPES = {
  "": { title: "All" },
  approval: { title: "Approvals" },
  in_doubt: { title: "Doubtful writes" },
  client_tool: { title: "Client tools" },
};

/** @param {{ query: Record<string, string> }} props */
export function InboxPage({ query: { type = "", agent, after } }) {
  useTitle("Inbox");
  /** @type {() => Promise<Api.Page<Api.OpenAction>>} */
  const load = () => get("/v1/actions", { type, agent, after });
  const page = useLoad(load, [type, agent, after], () => 2000);
  const card = (/** @type {Api.OpenAction} */ action) => html`
    <${ActionCard} key=${action.id} taskId=${action.task_id} action=${action} onDecided=${page.reload}
      origin=${html`<span class="muted">for ${action.agent}, in task <${TaskLink} id=${action.task_id} /></span>`} />`;
  const empty = html`
    <${Empty} title="Nothing waits for you"><p>Approvals, writes whose outcome is unknown and calls of client tools appear here.</p><//>`;
  return html`
    <div class="page narrow">
      <header class="line">
        <h1 class="grow">Inbox</h1>
        <${SegmentFilter} name="type" label="Kind" options=${TYPES} value=${type} />
        <${AgentFilter} value=${agent} />
      </header>
      <${Paged} of=${page} after=${after} show=${(/** @type {Api.OpenAction[]} */ actions) => actions.map(card)} empty=${empty} />
    </div>`;
}
