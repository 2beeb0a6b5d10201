// The landing page: the newest tasks, kept fresh.
import { AgentFilter, DateFilter, SearchForm, SelectFilter } from "../components/filters.js";
import { Paged } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { Page } from "../components/sections.js";
import { taskTable } from "../components/task-table.js";
import { dateTime } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { hrefWith } from "../lib/route.js";
import { STATUSES } from "../lib/task.js";
import { html, t, term } from "../lib/ui.js";
import { FirstVisit } from "./first-visit.js";
import { findTasks, isFiltered } from "./search.js";

/** The filters that links from other pages set, and that have no control here. @type {Record<string, (value: string) => string>} */
const CHIPS = {
  thread: (thread) => t("Thread: {thread}", { thread }),
  user: (user) => t("User: {user}", { user }),
  label: (label) => t("Metadata: {label}", { label }),
  agent_version: (version) => t("Version: {version}", { version: version.slice(0, 8) }),
  feedback: (verdict) => (verdict === "bad" ? t("rated bad") : t("rated good")),
  diagnosis: (code) => t("Diagnosis: {problem}", { problem: term(code) }),
  since: (time) => t("Since {time}", { time: dateTime(time) }),
  until: (time) => t("Before {time}", { time: dateTime(time) }),
};

/** @param {{ query: Record<string, string> }} props */
const Chips = ({ query }) =>
  Object.entries(CHIPS).map(([name, title]) => query[name] && html`
    <a class="button clip" title=${t("Remove this filter")} href=${hrefWith({ [name]: null, after: null })}>${title(query[name])} ✕</a>`);

/** @param {{ text: string, searched: import("./search.js").Searched[] }} props */
const SearchedAs = ({ text, searched }) => html`
  <p class="line muted small searched" role="status">
    <span class="text">${t("“{text}” was searched as:", { text })}</span>
    ${searched.map(({ name, title, isShown, hasTasks }) => {
      if (!hasTasks) return html`<span>${t("{meaning} (no tasks)", { meaning: title })}</span>`;
      if (isShown) return html`<strong>${t("{meaning} (shown)", { meaning: title })}</strong>`;
      return html`<a href=${hrefWith({ as: name, after: null })}>${t("{meaning} (other tasks)", { meaning: title })}</a>`;
    })}
  </p>`;

/** @param {import("../lib/route.js").PageProps} props */
export function TasksPage({ query }) {
  const page = useLoad(() => findTasks(query), [query], () => (query.q ? 10_000 : 2000));
  const hasFilter = isFiltered(query);
  return html`
    <${Page} title=${t("Tasks")} aside=${html`<a class="button primary" href="#/playground">${t("New task")}</a>`}>
      <${SearchForm} fields=${{ q: t("Words, a user, an id, or metadata as name=value") }} query=${query}>
        <${SelectFilter} name="status" label=${t("Status")} any=${t("Any status")} options=${STATUSES} titleOf=${term} value=${query.status} />
        <${AgentFilter} value=${query.agent} />
        <${DateFilter} name="from" label=${t("From")} value=${query.from} />
        <${DateFilter} name="to" label=${t("To")} value=${query.to} />
        <${Chips} query=${query} />
        ${hasFilter && html`<a href="#/tasks">${t("Clear")}</a>`}
      <//>
      ${query.q && page.value && html`<${SearchedAs} text=${query.q} searched=${page.value.searched} />`}
      <${Paged} of=${page} after=${query.after} show=${taskTable}
        empty=${hasFilter || query.after ? html`<${Empty} title=${t("No task matches")} />` : html`<${FirstVisit} />`} />
    <//>`;
}
