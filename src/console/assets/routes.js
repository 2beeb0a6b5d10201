// Which page stands at which address.
import { NewAgentPage } from "./agents/new.js";
import { AgentsPage } from "./agents/page.js";
import { BatchPage } from "./batches/batch.js";
import { BatchesPage } from "./batches/list.js";
import { NewBatchPage } from "./batches/new.js";
import { DocumentPage } from "./knowledge/document.js";
import { KnowledgePage } from "./knowledge/page.js";
import { t } from "./lib/ui.js";
import { InboxPage } from "./pages/inbox.js";
import { OverviewPage } from "./pages/overview.js";
import { QualityPage } from "./pages/quality.js";
import { SchedulesPage } from "./pages/schedules.js";
import { ThreadsPage } from "./pages/threads.js";
import { PlaygroundPage } from "./playground/page.js";
import { TaskPage } from "./task/page.js";
import { TasksPage } from "./tasks/page.js";
import { UsersPage } from "./users/list.js";
import { UserPage } from "./users/user.js";

/**
 * A page by the first part of its address. `item` is shown if an id follows, and `g` and its `key` lead to it.
 * One that is `under` another has no link in the navigation.
 * @type {Record<string, { page: unknown, item?: unknown, title?: string, key?: string, under?: string }>}
 */
export const ROUTES = {
  tasks: { page: TasksPage, item: TaskPage, title: t("Tasks"), key: "t" },
  threads: { page: ThreadsPage, title: t("Threads"), key: "h" },
  playground: { page: PlaygroundPage, title: t("Playground"), key: "p" },
  inbox: { page: InboxPage, title: t("Inbox"), key: "i" },
  overview: { page: OverviewPage, title: t("Overview"), key: "o" },
  quality: { page: QualityPage, title: t("Quality"), key: "q" },
  agents: { page: AgentsPage, title: t("Agents"), key: "a" },
  knowledge: { page: KnowledgePage, title: t("Knowledge"), key: "k" },
  batches: { page: BatchesPage, item: BatchPage, title: t("Batches"), key: "b" },
  users: { page: UsersPage, item: UserPage, title: t("Users"), key: "u" },
  schedules: { page: SchedulesPage, title: t("Schedules"), key: "s" },
  "new-agent": { page: NewAgentPage, under: "agents" },
  "new-batch": { page: NewBatchPage, under: "batches" },
  documents: { page: DocumentPage, under: "knowledge" },
};

/** @param {string} name */
export const routeNamed = (name) => (Object.hasOwn(ROUTES, name) ? ROUTES[name] : undefined);
