import { Time } from "../components/labels.js";
import { LoadState } from "../components/notices.js";
import { get, path } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/ui.js";

/** @param {{ current?: string }} props */
export function Threads({ current }) {
  /** @type {() => Promise<Api.Page<Api.Thread>>} */
  const load = () => get("/v1/threads", { limit: 30 });
  const threads = useLoad(load, [], () => 3000);
  const link = (/** @type {Api.Thread} */ { id, user, turns, updated_at }) => html`
    <a key=${id} data-row href=${path`#/playground?thread=${id}`} aria-current=${id === current}>
      <span class="clip">${id}</span>
      <span class="clip muted small">${user && `${user} · `}${plural(turns, "turn")} · <${Time} at=${updated_at} /></span>
    </a>`;
  return html`
    <nav class="side" aria-label="Threads">
      <h3>Recent threads</h3>
      <${LoadState} of=${threads} />
      ${threads.value?.data.length === 0 && html`<p class="muted small">None yet.</p>`}
      ${threads.value?.data.map(link)}
    </nav>`;
}
