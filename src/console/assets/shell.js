// The frame around every page: navigation, identity, preferences and shortcuts.
import { Button } from "./components/buttons.js";
import { Empty } from "./components/notices.js";
import { Help } from "./help.js";
import { useGet } from "./lib/hooks.js";
import { listenForShortcuts } from "./lib/keyboard.js";
import { go, useRoute } from "./lib/route.js";
import { can, session, signOut } from "./lib/session.js";
import { html, t, useEffect, useErrorBoundary, useState } from "./lib/ui.js";
import { LanguageButton, ThemeButton } from "./preferences.js";
import { routeNamed, ROUTES } from "./routes.js";

const MAX_BADGE = 20;
const JUMPS = Object.entries(ROUTES).flatMap(([name, { key, title }]) => (key ? [{ name, title, keys: `g ${key}` }] : []));

function InboxBadge() {
  /** @type {import("./lib/hooks.js").Loaded<Api.Page<Api.OpenAction>>} */
  const { value: page, reload } = useGet("/v1/actions", { limit: MAX_BADGE }, () => 5000);
  useEffect(() => {
    addEventListener("decided", reload);
    return () => removeEventListener("decided", reload);
  }, []);
  return page?.data.length ? html`<span class="badge">${page.data.length}${page.has_more && "+"}</span>` : null;
}

/** @param {{ current: string }} props */
function Navigation({ current }) {
  // On a phone the links scroll sideways.
  useEffect(() => document.querySelector(".top [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" }), [current]);
  return html`
    <nav aria-label=${t("Main")}>
      ${Object.entries(ROUTES).map(([name, { title, under }]) => !under && html`
        <a href="#/${name}" aria-current=${name === current ? "page" : undefined}>
          ${title}${name === "inbox" && can("read") && html`<${InboxBadge} />`}
        </a>`)}
    </nav>`;
}

/** @param {import("./lib/route.js").Route} route */
function Page({ segments: [name = "tasks", id, view], query }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  const route = routeNamed(name);
  if (error) return html`<${Empty} title=${t("This page could not be shown")}><p>${String(error)}</p><//>`;
  if (!can("read")) {
    return html`<${Empty} title=${t("This key cannot read")}><p>${t("The console needs a key with the read scope.")}</p><//>`;
  }
  if (!route) return html`<${Empty} title=${t("There is no such page")}><a href="#/tasks">${t("Go to the tasks")}</a><//>`;
  return html`<${(id && route.item) || route.page} id=${id} view=${view} query=${query} />`;
}

/** @param {{ me: Api.Me, version: string }} props */
export function Shell({ me, version }) {
  const route = useRoute();
  const [current = "tasks", id] = route.segments;
  const [showsHelp, setShowsHelp] = useState(false);
  useEffect(() => {
    const jumps = JUMPS.map(({ name, keys }) => [keys, () => go(`#/${name}`)]);
    return listenForShortcuts({ ...Object.fromEntries(jumps), "?": () => setShowsHelp(true) });
  }, []);
  return html`
    <header class="top">
      <${Button} class="skip" data-harmless onClick=${() => document.querySelector("main")?.focus()}>${t("Skip to the page")}<//>
      <a class="brand" href="#/tasks"><img src="/console/icon.svg" alt="" />dalsegno</a>
      <${Navigation} current=${routeNamed(current)?.under ?? current} />
      <div class="account">
        <span class="muted identity">${me.tenant} · ${me.operator ? t("operator") : me.scopes.join(", ")}</span>
        <${LanguageButton} />
        <${ThemeButton} />
        <${Button} class="quiet keyboard-only" aria-label=${t("Keyboard shortcuts")} onClick=${() => setShowsHelp(true)}>?<//>
        ${session.credentials && html`<${Button} class="quiet" onClick=${signOut}>${t("Sign out")}<//>`}
      </div>
    </header>
    <main key="${current}/${id}" tabindex="-1"><${Page} ...${route} /></main>
    ${showsHelp && html`<${Help} jumps=${JUMPS} version=${version} onClose=${() => setShowsHelp(false)} />`}`;
}
