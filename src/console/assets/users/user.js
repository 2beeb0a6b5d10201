// Everything that is kept of one user, and its erasure.
import { DialogButton } from "../components/dialog.js";
import { Time } from "../components/labels.js";
import { BUTTONS, Paged, Table } from "../components/lists.js";
import { Empty } from "../components/notices.js";
import { Page, Tabs } from "../components/sections.js";
import { ThreadList } from "../components/thread-list.js";
import { path, send, withQuery } from "../lib/api.js";
import { useGet } from "../lib/hooks.js";
import { tasksHref } from "../lib/route.js";
import { html, t, useState } from "../lib/ui.js";
import { Memories } from "./memories.js";
import { Spend } from "./spend.js";

/** @param {{ user: string }} props */
function Secrets({ user }) {
  const url = path`/v1/users/${user}/secrets`;
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.Secret>>} */
  const page = useGet(url);
  const row = (/** @type {Api.Secret} */ { name, given_at, expires_at }) => html`
    <tr key=${name}>
      <td class="wide mono">${name}</td>
      <td><${Time} at=${given_at} /></td>
      <td><${Time} at=${expires_at} /></td>
      <td>
        <${DialogButton} needs="run" class="quiet" label=${t("Delete")} title=${t("Delete {name}?", { name })}
          onSubmit=${() => send("DELETE", url + path`/${name}`).then(page.reload)}>
          <p>${t("A task that needs it will ask for it again.")}</p>
        <//>
      </td>
    </tr>`;
  return html`
    <${Paged} of=${page} empty=${html`<${Empty} title=${t("No secrets")} />`}
      show=${(/** @type {Api.Secret[]} */ secrets) => html`<${Table} columns=${[t("Secret"), t("Given"), t("Expires"), BUTTONS]}>${secrets.map(row)}<//>`} />`;
}

/** @param {{ user: string, onErased: () => void }} props */
function Erasure({ user, onErased }) {
  /** @param {Record<string, string>} fields */
  async function erase({ name, cancel }) {
    if (name !== user) throw new Error(t("That is not this user's name."));
    await send("DELETE", withQuery(path`/v1/users/${user}`, { cancel: cancel && "true" }));
    onErased();
  }
  return html`
    <${DialogButton} needs="admin" label=${t("Erase this user")} title=${t("Erase {user}?", { user })} verb=${t("Erase")} onSubmit=${erase}>
      <p>${t("Their tasks, threads, batches, memories, files, secrets and schedules are erased for good. What they spent then counts under no user.")}</p>
      <label class="check"><input type="checkbox" name="cancel" />${t("Cancel their unfinished tasks first")}</label>
      <label>${t("Type the user's name to confirm")}<input name="name" required autocomplete="off" autocapitalize="off" /></label>
    <//>`;
}

/** @param {import("../lib/route.js").PageProps} props */
export function UserPage({ id: user = "", view, query }) {
  const [erasures, setErasures] = useState(0);
  const nameOf = (/** @type {Api.UsageLine} */ { agent, model }) => `${agent} · ${model}`;
  const views = [
    { name: "", title: t("Threads"), content: html`<${ThreadList} user=${user} after=${query.after} />` },
    { name: "memories", title: t("Memories"), content: html`<${Memories} user=${user} query=${query} />` },
    {
      name: "spend",
      title: t("Spend"),
      content: html`<${Spend} query=${{ user, group_by: "agent,model" }} title=${t("Agent and model")} nameOf=${nameOf} after=${query.after} />`,
    },
    { name: "secrets", title: t("Secrets"), content: html`<${Secrets} user=${user} />` },
  ];
  const aside = html`
    <a class="button" href=${tasksHref({ user })}>${t("Their tasks")}</a>
    <${Erasure} user=${user} onErased=${() => setErasures(erasures + 1)} />`;
  return html`
    <${Page} title=${user} aside=${aside} isNarrow>
      ${erasures > 0 && html`<p class="callout good" role="status">${t("Nothing of this user is left.")}</p>`}
      <${Tabs} key=${erasures} href=${path`#/users/${user}`} view=${view} views=${views} />
    <//>`;
}
