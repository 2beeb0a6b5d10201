// Talk to an agent in a thread, or run a workflow.
import { AgentSelect } from "../components/agent-select.js";
import { Empty, LoadState } from "../components/notices.js";
import { getCatalog, path, usualAgent } from "../lib/api.js";
import { onValue } from "../lib/forms.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { setQuery, tasksHref } from "../lib/route.js";
import { html, t, useLayoutEffect, useState } from "../lib/ui.js";
import { Composer } from "./composer.js";
import { RecentThreads } from "./recent-threads.js";
import { addTurn, newThreadId, useTurns } from "./thread.js";
import { activeTurn, CancelButton, Turns } from "./turns.js";
import { WorkflowForm } from "./workflow-form.js";

/** What is shown as the agent and the user is what is sent, so nothing can be sent until both are known. @param {import("../lib/route.js").PageProps} props */
export function PlaygroundPage({ query }) {
  useTitle(t("Playground"));
  const { thread } = query;
  const catalog = useLoad(getCatalog, []);
  const turns = useTurns(thread);
  const [typedUser, setTypedUser] = useState(query.user ?? "");
  useLayoutEffect(() => setTypedUser(query.user ?? ""), [query.user, thread]);
  const frame = (/** @type {import("../lib/ui.js").Children} */ content) =>
    html`<div class="with-side"><${RecentThreads} current=${thread} /><div class="chat"><h1 class="unseen">${t("Playground")}</h1>${content}</div></div>`;
  if (!catalog.value || !turns.value) return frame(html`<div class="pane"><${LoadState} of=${catalog.value ? turns : catalog} /></div>`);

  const { agents, workflows } = catalog.value;
  const [latest] = turns.value.data;
  const agent = query.agent ?? latest?.agent ?? usualAgent(agents)?.name ?? "";
  const workflow = workflows.find(({ name }) => name === agent);
  // A thread belongs to the user of its first task.
  const shownUser = latest ? (latest.user ?? "") : typedUser;
  const user = latest ? (latest.user ?? undefined) : typedUser.trim() || undefined;

  /** @param {string} input @param {File[]} files */
  async function sendMessage(input, files) {
    const id = thread ?? newThreadId();
    await addTurn({ agent, thread: id, user }, input, files);
    if (thread) turns.reload();
    else setQuery({ thread: id, agent });
  }

  const tasks = turns.value.data.toReversed();
  // Its Cancel is by the message box, where a reply that streams does not move it.
  const active = activeTurn(tasks);
  const chat = html`
    <div class="turns" tabindex="0">
      <div class="stack">
        <${LoadState} of=${turns} />
        ${turns.value.has_more && html`<a href=${tasksHref({ thread })}>${t("Earlier turns are in the list of tasks")}</a>`}
        ${!latest && html`
          <${Empty} title=${t("Talk to {agent}", { agent })}><p>${agents.find(({ name }) => name === agent)?.description}</p><//>`}
        <${Turns} tasks=${tasks} onChanged=${turns.reload} />
      </div>
    </div>
    <${Composer} onSend=${sendMessage}>
      ${active && html`<${CancelButton} key=${active.id} task=${active} onChanged=${turns.reload} />`}
    <//>`;
  return frame(html`
    <header class="line toolbar">
      <${AgentSelect} name=${agent} catalog=${catalog.value} onChange=${(/** @type {string} */ agent) => setQuery({ agent })} />
      <input aria-label=${t("User")} placeholder=${latest ? t("No user") : t("User (optional)")} value=${shownUser}
        disabled=${Boolean(latest)} onInput=${onValue(setTypedUser)} />
      <a class="button push" href=${path`#/playground?agent=${agent}`}>${t("New thread")}</a>
    </header>
    ${workflow ? html`<${WorkflowForm} key=${agent} workflow=${workflow} user=${user} />` : chat}`);
}
