// Who is signed in. The server enforces their rights; the console only avoids offering what would be refused.

/** @typedef {{ key: string, tenant: string }} Credentials */
/** @typedef {"revoked" | "elsewhere"} SignOutReason */

const STORAGE_NAME = "dalsegno.credentials";
const REASON_NAME = "dalsegno.signed-out";

/** @param {Storage} storage @returns {Credentials | null} */
const keptIn = (storage) => JSON.parse(storage.getItem(STORAGE_NAME) ?? "null");

export const session = {
  credentials: keptIn(sessionStorage) ?? keptIn(localStorage),
  /** @type {Api.Me | null} */
  me: null,
  /** Why this tab was signed out, if it was not asked to. */
  signOutReason: /** @type {SignOutReason | null} */ (sessionStorage.getItem(REASON_NAME)),
};

/** Each tab has a session storage of its own, which no other can clear. */
const otherTabs = new BroadcastChannel(STORAGE_NAME);
otherTabs.onmessage = () => session.credentials && forget("elsewhere");

/** @param {Credentials} credentials @param {boolean} outlivesTab */
export function keepCredentials(credentials, outlivesTab) {
  session.credentials = credentials;
  sessionStorage.removeItem(REASON_NAME);
  (outlivesTab ? localStorage : sessionStorage).setItem(STORAGE_NAME, JSON.stringify(credentials));
}

/** Reloads the page, so that nothing which the key could read stays in memory. @param {SignOutReason} [reason] */
export function forget(reason) {
  for (const storage of [sessionStorage, localStorage]) {
    // A revoked key says nothing of another that has been stored since.
    if (reason !== "revoked" || keptIn(storage)?.key === session.credentials?.key) storage.removeItem(STORAGE_NAME);
  }
  if (reason && session.credentials) sessionStorage.setItem(REASON_NAME, reason);
  location.reload();
}

export function signOut() {
  otherTabs.postMessage("sign out");
  forget();
}

/** @param {Api.Scope} scope */
export function can(scope) {
  return session.me?.scopes.some((held) => held === scope || held === "admin") ?? false;
}
