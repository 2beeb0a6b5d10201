// Everything that waits for a person.
import { ActionList } from "../components/action-list.js";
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
  question: { title: "Questions" },
  credential: { title: "Credentials" },
  client_tool: { title: "Client tools" },
};

/** @param {{ query: Record<string, string> }} props */
export function InboxPage({ query: { type = "", agent, after } }) {
  useTitle("Inbox");
  /** @type {() => Promise<Api.Page<Api.OpenAction>>} */
  const load = () => get("/v1/actions", { type, agent, after });
  const page = useLoad(load, [type, agent, after], () => 2000);
  const taskOf = (/** @type {Api.OpenAction} */ action) => action.task_id;
  const originOf = (/** @type {Api.OpenAction} */ action) =>
    html`<span class="muted">for ${action.agent}${action.user && ` as ${action.user}`}, in task <${TaskLink} id=${action.task_id} /></span>`;
  const empty = html`
    <${Empty} title="Nothing waits for you"><p>Approvals, writes whose outcome is unknown, questions and calls of client tools appear here.</p><//>`;
  // It stands for an empty page too, which may still have closed cards to show.
  const list = html`
    <${ActionList} key=${JSON.stringify([type, agent, after])} actions=${page.value?.data} hasMore=${page.value?.has_more}
      taskOf=${taskOf} originOf=${originOf} empty=${empty} onDecided=${page.reload} />`;
  return html`
    <div class="page narrow">
      <header class="line">
        <h1 class="grow">Inbox</h1>
        <${SegmentFilter} name="type" label="Kind" options=${TYPES} value=${type} />
        <${AgentFilter} value=${agent} />
      </header>
      <${Paged} of=${page} after=${after} show=${() => list} empty=${list} />
    </div>`;
}
