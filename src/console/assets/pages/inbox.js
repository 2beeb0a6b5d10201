// Everything that waits for a person.
import { ActionList } from "../actions/list.js";
import { AgentFilter, SegmentFilter } from "../components/filters.js";
import { AgentLink, TaskLink, UserLink } from "../components/labels.js";
import { Paged } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { Facts, Page } from "../components/sections.js";
import { useGet } from "../lib/hooks.js";
import { html, t } from "../lib/ui.js";

const TYPES = {
  "": { title: t("All") },
  approval: { title: t("Approvals") },
  in_doubt: { title: t("Doubtful writes") },
  question: { title: t("Questions") },
  credential: { title: t("Credentials") },
  client_tool: { title: t("Client tools") },
};

/** @param {Api.OpenAction} action */
function contextOf({ user, agent, root_task_id: task, asked }) {
  const facts = {
    [t("User")]: user && html`<${UserLink} user=${user} />`,
    [t("Agent")]: html`<${AgentLink} name=${agent} />`,
    [t("Task")]: html`<${TaskLink} id=${task} />`,
  };
  return html`<${Facts} facts=${facts} />${asked && html`<${Facts} facts=${{ [t("What was asked")]: html`<span class="text">${asked}</span>` }} />`}`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function InboxPage({ query: { type = "", agent, after } }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.OpenAction>>} */
  const page = useGet("/v1/actions", { type, agent, after, limit: 100 }, () => 2000);
  // Only the first page of the whole list can say that nothing at all waits.
  const isWhole = !type && !agent && !after;
  const noneText = isWhole ? t("Nothing waits for you") : t("Nothing here matches");
  const empty = html`
    <${Empty} title=${noneText}>
      ${isWhole
        ? html`<p>${t("Approvals, questions, requests for credentials and writes whose outcome is unknown appear here.")}</p>`
        : html`<a href="#/inbox">${t("Show everything that waits")}</a>`}
    <//>`;
  // It stands for an empty page too, which may still have closed cards to show.
  const list = html`
    <${ActionList} key=${JSON.stringify([type, agent, after])} actions=${page.value?.data} hasMore=${page.value?.has_more} empty=${empty}
      noneText=${noneText} taskOf=${(/** @type {Api.OpenAction} */ action) => action.task_id} contextOf=${contextOf} onDecided=${page.reload} />`;
  const filters = html`<${SegmentFilter} name="type" label=${t("Kind")} options=${TYPES} value=${type} /><${AgentFilter} value=${agent} />`;
  return html`<${Page} title=${t("Inbox")} aside=${filters} isNarrow><${Paged} of=${page} after=${after} show=${() => list} empty=${list} /><//>`;
}
