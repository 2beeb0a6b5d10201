// Conversations, the latest first.
import { SearchForm } from "../components/filters.js";
import { Page } from "../components/sections.js";
import { ThreadList } from "../components/thread-list.js";
import { html, t } from "../lib/ui.js";

/** @param {import("../lib/route.js").PageProps} props */
export const ThreadsPage = ({ query }) => html`
  <${Page} title=${t("Threads")} aside=${html`<a class="button primary" href="#/playground">${t("New thread")}</a>`}>
    <${SearchForm} fields=${{ user: t("A user's whole name") }} query=${query}>
      <a href="#/tasks">${t("Search by words or by id, among the tasks")}</a>
    <//>
    <${ThreadList} user=${query.user} after=${query.after} />
  <//>`;
