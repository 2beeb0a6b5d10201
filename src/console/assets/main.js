// Finds out who is asking, then shows the console or the sign-in form.
import { LoadState } from "./components/notices.js";
import { get } from "./lib/api.js";
import { guardPresses } from "./lib/guard.js";
import { useLoad } from "./lib/hooks.js";
import { shieldComposition } from "./lib/keyboard.js";
import { locale } from "./lib/language.js";
import { session } from "./lib/session.js";
import { html, render } from "./lib/ui.js";
import { SignIn } from "./pages/sign-in.js";
import { applyStoredTheme } from "./preferences.js";
import { Shell } from "./shell.js";

/** @returns {Promise<Api.Settings>} */
async function connect() {
  const settings = await get("/console/settings.json");
  if (session.credentials || !settings.needs_key) session.me = await get("/v1/me");
  return settings;
}

function App() {
  const settings = useLoad(connect, [], (loaded) => (loaded ? 0 : 2000));
  if (!settings.value) return html`<main class="page"><${LoadState} of=${settings} /></main>`;
  if (!session.me) return html`<${SignIn} onSignedIn=${settings.reload} />`;
  return html`<${Shell} me=${session.me} version=${settings.value.version} />`;
}

document.documentElement.lang = locale;
applyStoredTheme();
shieldComposition();
guardPresses();
render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
