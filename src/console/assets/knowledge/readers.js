// Who may read a document.
import { commaList } from "../lib/forms.js";
import { html, t } from "../lib/ui.js";

/** @param {{ readers?: string[] | null }} props */
export function ReaderFields({ readers }) {
  const named = (/** @type {string} */ prefix) => readers?.filter((reader) => reader.startsWith(prefix)).map((reader) => reader.slice(prefix.length)).join(", ");
  return html`
    <div class="pair">
      <label>${t("Only these users, with commas between")}<input name="users" defaultValue=${named("user:")} /></label>
      <label>${t("Only these groups, with commas between")}<input name="groups" defaultValue=${named("group:")} /></label>
    </div>`;
}

/** `null` if nobody is named. @param {Record<string, string>} fields */
export function readReaders({ users, groups }) {
  const readers = [...commaList(users).map((name) => `user:${name}`), ...commaList(groups).map((name) => `group:${name}`)];
  return readers.length ? readers : null;
}
