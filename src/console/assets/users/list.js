// A user is only a name on tasks, so the list is of those who have spent something.
import { UserLink } from "../components/labels.js";
import { Page } from "../components/sections.js";
import { path } from "../lib/api.js";
import { onFields } from "../lib/forms.js";
import { go } from "../lib/route.js";
import { html, t } from "../lib/ui.js";
import { Spend } from "./spend.js";

/** @param {Api.UsageLine} line */
const nameOf = ({ user }) => (user ? html`<${UserLink} user=${user} />` : html`<span class="muted">${t("No user")}</span>`);

/** @param {import("../lib/route.js").PageProps} props */
export const UsersPage = ({ query: { after } }) => html`
  <${Page} title=${t("Users")} isNarrow>
    <form class="line filters" role="search" onSubmit=${onFields(({ user }) => go(path`#/users/${user.trim()}`))}>
      <input name="user" type="search" class="grow" data-search required aria-label=${t("A user's whole name")} placeholder=${t("A user's whole name")} />
      <button>${t("Open")}</button>
    </form>
    <${Spend} query=${{ group_by: "user" }} title=${t("User")} nameOf=${nameOf} after=${after} />
  <//>`;
