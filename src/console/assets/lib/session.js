// Who is signed in. The server enforces their rights; the console only avoids offering what would be refused.

/** @typedef {{ key: string, tenant: string }} Credentials */

const STORAGE_NAME = "dalsegno.credentials";

export const session = {
  /** @type {Credentials | null} */
  credentials: JSON.parse(sessionStorage.getItem(STORAGE_NAME) ?? localStorage.getItem(STORAGE_NAME) ?? "null"),
  /** @type {Api.Me | null} */
  me: null,
};

/** @param {Credentials} credentials @param {boolean} outlivesTab */
export function keepCredentials(credentials, outlivesTab) {
  session.credentials = credentials;
  (outlivesTab ? localStorage : sessionStorage).setItem(STORAGE_NAME, JSON.stringify(credentials));
}

/** Reloads the page, so that nothing which the key could read stays in memory. */
export function signOut() {
  sessionStorage.removeItem(STORAGE_NAME);
  localStorage.removeItem(STORAGE_NAME);
  location.reload();
}

/** @param {Api.Scope} scope */
export function can(scope) {
  return session.me?.scopes.some((held) => held === scope || held === "admin") ?? false;
}
