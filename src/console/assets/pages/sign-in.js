import { Problem, Warning } from "../components/notices.js";
import { request } from "../lib/api.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { useTitle } from "../lib/hooks.js";
import { keepCredentials, session } from "../lib/session.js";
import { html, t } from "../lib/ui.js";
import { LanguageButton } from "../preferences.js";

const REASONS = {
  revoked: t("You were signed out, because the server no longer accepts your key. It may have been revoked."),
  elsewhere: t("You signed out in another tab."),
};

/** @param {{ onSignedIn: () => void }} props */
export function SignIn({ onSignedIn }) {
  useTitle(t("Sign in"));
  const { submit, isBusy, error } = useSubmit();
  /** @param {Record<string, string>} fields */
  async function signIn({ key, tenant, remember }) {
    const credentials = { key: key.trim(), tenant: tenant.trim() };
    if (/[^ -~]/.test(credentials.key + credentials.tenant)) throw new Error(t("A key or tenant has only ASCII characters."));
    await request("/v1/me", {}, credentials);
    keepCredentials(credentials, Boolean(remember));
    onSignedIn();
  }
  // Not a `Fold`, which would drop the tenant from the form when closed.
  return html`
    <main class="sign-in">
      <form class="card stack" onSubmit=${onFields((fields) => submit(() => signIn(fields)))}>
        <header class="line"><h1 class="brand grow"><img src="/console/icon.svg" alt="" />dalsegno</h1><${LanguageButton} /></header>
        <${Warning} text=${session.signOutReason && REASONS[session.signOutReason]} />
        <label>${t("API key")}<input name="key" type="password" autocomplete="current-password" autofocus required /></label>
        <label class="check"><input name="remember" type="checkbox" />${t("Stay signed in on this device")}</label>
        <details class="fold">
          <summary>${t("With the operator's key")}</summary>
          <label>${t("Tenant")}<input name="tenant" placeholder="default" autocapitalize="off" /></label>
        </details>
        <${Problem} error=${error} />
        <button class="primary" disabled=${isBusy}>${t("Sign in")}</button>
        <p class="muted small">${t("The console can do what the key can. To make one:")}<br /><code>dalsegno keys create --scope admin</code></p>
      </form>
    </main>`;
}
