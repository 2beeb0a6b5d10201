// Short things that stand in a line of text.
import { path } from "../lib/api.js";
import { dateTime, relativeTime, shortId } from "../lib/format.js";
import { taskHref } from "../lib/route.js";
import { html, term } from "../lib/ui.js";

/** @import { Children } from "../lib/ui.js" */

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["completed", "ok", "delivered", "approve", "active", "ready", "promoted"],
  bad: ["failed", "error", "deny", "rolled_back"],
  warn: ["waiting", "partial", "unknown", "pending", "expired", "interrupted", "notice", "paused", "cancelling"],
  busy: ["running"],
};

/** @param {string} status */
export const toneOf = (status) => Object.keys(TONES).find((tone) => TONES[tone].includes(status)) ?? "plain";

/** @param {{ status: string }} props */
export const Status = ({ status }) => html`<span class="status ${toneOf(status)}">${term(status)}</span>`;

/** @param {{ tone?: string, children: Children }} props */
export const Tag = ({ tone = "plain", children }) => html`<span class="tag ${tone}">${children}</span>`;

/** @param {{ at?: string | null }} props */
export const Time = ({ at }) =>
  at ? html`<time datetime=${at} title=${dateTime(at)}>${relativeTime(at)}</time>` : "–";

/** @param {{ id: string }} props */
export const TaskLink = ({ id }) => html`<a class="mono" href=${taskHref(id)} title=${id}>${shortId(id)}</a>`;

/** @param {{ user: string }} props */
export const UserLink = ({ user }) => html`<a href=${path`#/users/${user}`}>${user}</a>`;

/** @param {{ name: string }} props */
export const AgentLink = ({ name }) => html`<a href=${path`#/agents/${name}`}>${name}</a>`;

/** @param {{ hash: string }} props */
export const Version = ({ hash }) => html`<span class="mono" title=${hash}>${hash.slice(0, 8)}</span>`;
