// The frame around every page: navigation, identity, theme and shortcuts.
import { Button } from "./components/buttons.js";
import { Empty } from "./components/notices.js";
import { Help } from "./help.js";
import { get } from "./lib/api.js";
import { useLoad } from "./lib/hooks.js";
import { listenForShortcuts } from "./lib/keyboard.js";
import { go, useRoute } from "./lib/route.js";
import { can, session, signOut } from "./lib/session.js";
import { html, useEffect, useErrorBoundary, useState } from "./lib/ui.js";
import { AgentsPage } from "./pages/agents.js";
import { InboxPage } from "./pages/inbox.js";
import { MemoriesPage } from "./pages/memories.js";
import { OverviewPage } from "./pages/overview.js";
import { SchedulesPage } from "./pages/schedules.js";
import { TasksPage } from "./pages/tasks.js";
import { PlaygroundPage } from "./playground/page.js";
import { TaskPage } from "./task/page.js";
import { ThemeButton } from "./theme.js";

/** Each is at its name in lower case, and is reached by `g` and its first letter. */
const PAGES = Object.entries({
  Tasks: TasksPage,
  Playground: PlaygroundPage,
  Inbox: InboxPage,
  Overview: OverviewPage,
  Agents: AgentsPage,
  Memories: MemoriesPage,
  Schedules: SchedulesPage,
}).map(([title, component]) => ({ title, component, name: title.toLowerCase(), keys: `g ${title[0].toLowerCase()}` }));

const MAX_BADGE = 20;

function InboxBadge() {
  const { value: page, reload } = useLoad(() => get("/v1/actions", { limit: MAX_BADGE }), [], () => 5000);
  useEffect(() => {
    addEventListener("decided", reload);
    return () => removeEventListener("decided", reload);
  }, []);
  return page?.data.length ? html`<span class="badge">${page.data.length}${page.has_more && "+"}</span>` : null;
}

/** @param {import("./lib/route.js").Route} route */
function Page({ segments: [name = "tasks", id, view], query }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  if (error) return html`<${Empty} title="This page could not be shown"><p>${String(error)}</p><//>`;
  if (!can("read")) {
    return html`<${Empty} title="This key cannot read"><p>The console needs a key with the read scope.</p><//>`;
  }
  if (name === "tasks" && id) return html`<${TaskPage} id=${id} view=${view} query=${query} />`;
  const page = PAGES.find((page) => page.name === name);
  if (!page) return html`<${Empty} title="There is no such page"><a href="#/tasks">Go to the tasks</a><//>`;
  return html`<${page.component} id=${id} query=${query} />`;
}

/** @param {{ me: Api.Me, version: string }} props */
export function Shell({ me, version }) {
  const route = useRoute();
  const [current = "tasks", id] = route.segments;
  const [showsHelp, setShowsHelp] = useState(false);
  useEffect(() => {
    const jumps = PAGES.map(({ name, keys }) => [keys, () => go(`#/${name}`)]);
    return listenForShortcuts({ ...Object.fromEntries(jumps), "?": () => setShowsHelp(true) });
  }, []);

  const link = (/** @type {typeof PAGES[0]} */ { name, title }) => html`
    <a href="#/${name}" aria-current=${name === current ? "page" : undefined}>
      ${title}${name === "inbox" && can("read") && html`<${InboxBadge} />`}
    </a>`;
  return html`
    <header class="top">
      <a class="brand" href="#/tasks"><img src="/console/icon.svg" alt="" />dalsegno</a>
      <nav aria-label="Main">${PAGES.map(link)}</nav>
      <div class="account">
        <span class="muted identity">${me.tenant} · ${me.operator ? "operator" : me.scopes.join(", ")}</span>
        <${ThemeButton} />
        <${Button} class="quiet keyboard-only" aria-label="Keyboard shortcuts" onClick=${() => setShowsHelp(true)}>?<//>
        ${session.credentials && html`<${Button} class="quiet" onClick=${signOut}>Sign out<//>`}
      </div>
    </header>
    <main key="${current}/${id}"><${Page} ...${route} /></main>
    ${showsHelp && html`<${Help} jumps=${PAGES} version=${version} onClose=${() => setShowsHelp(false)} />`}`;
}
