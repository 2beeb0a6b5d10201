import { Problem } from "../components/notices.js";
import { request } from "../lib/api.js";
import { onFields, useSubmit } from "../lib/forms.js";
import { useTitle } from "../lib/hooks.js";
import { keepCredentials } from "../lib/session.js";
import { html } from "../lib/ui.js";

/** @param {{ onSignedIn: () => void }} props */
export function SignIn({ onSignedIn }) {
  useTitle("Sign in");
  const { submit, isBusy, error } = useSubmit();
  /** @param {Record<string, string>} fields */
  async function signIn({ key, tenant, remember }) {
    const credentials = { key: key.trim(), tenant: tenant.trim() };
    if (/[^ -~]/.test(credentials.key + credentials.tenant)) throw new Error("A key or tenant has only ASCII characters.");
    await request("/v1/me", {}, credentials);
    keepCredentials(credentials, Boolean(remember));
    onSignedIn();
  }
  // Not a `Fold`, which would drop the tenant from the form when closed.
  return html`
    <main class="sign-in">
      <form class="card stack" onSubmit=${onFields((fields) => submit(() => signIn(fields)))}>
        <h1 class="brand"><img src="/console/icon.svg" alt="" />dalsegno</h1>
        <label>API key<input name="key" type="password" autocomplete="current-password" autofocus required /></label>
        <label class="check"><input name="remember" type="checkbox" />Stay signed in on this device</label>
        <details class="fold">
          <summary>With the operator's key</summary>
          <label>Tenant<input name="tenant" placeholder="default" autocapitalize="off" /></label>
        </details>
        <${Problem} error=${error} />
        <button class="primary" disabled=${isBusy}>Sign in</button>
        <p class="muted small">The console can do what the key can. To make one:<br /><code>dalsegno keys create --scope admin</code></p>
      </form>
    </main>`;
}
