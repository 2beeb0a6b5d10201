import { Time } from "../components/labels.js";
import { LoadState } from "../components/notices.js";
import { oneLine } from "../lib/format.js";
import { useGet } from "../lib/hooks.js";
import { threadHref } from "../lib/route.js";
import { html, t } from "../lib/ui.js";

/** @param {{ current?: string }} props */
export function RecentThreads({ current }) {
  /** @type {import("../lib/hooks.js").Loaded<Api.Page<Api.Thread>>} */
  const threads = useGet("/v1/threads", { limit: 30 }, () => 3000);
  const link = (/** @type {Api.Thread} */ { id, title, user, agent, updated_at }) => html`
    <a key=${id} data-row href=${threadHref(id)} aria-current=${id === current}>
      <span class="clip">${oneLine(title) || id}</span>
      <span class="clip muted small">${user && `${user} · `}${agent} · <${Time} at=${updated_at} /></span>
    </a>`;
  return html`
    <nav class="side" aria-label=${t("Recent threads")}>
      <h2 class="minor">${t("Recent threads")}</h2>
      <${LoadState} of=${threads} />
      ${threads.value?.data.length === 0 && html`<p class="muted small">${t("None yet.")}</p>`}
      ${threads.value?.data.map(link)}
      ${threads.value?.has_more && html`<a class="muted" href="#/threads">${t("Find another thread")}</a>`}
    </nav>`;
}
