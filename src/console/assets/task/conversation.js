import { Tag } from "../components/labels.js";
import { LongList } from "../components/lists.js";
import { LoadState } from "../components/notices.js";
import { Fold } from "../components/sections.js";
import { Code, Content } from "../components/values.js";
import { html } from "../lib/ui.js";

/** @param {{ trace: { value?: Api.Trace, error?: string } }} props */
export function Conversation({ trace }) {
  const item = (/** @type {Api.Message} */ { role, content, tool_calls: calls = [] }) => {
    if (role === "system") return html`<${Fold} title="System prompt"><${Content} value=${content} /><//>`;
    return html`
      <div class="card stack">
        <div><${Tag} tone=${role === "assistant" ? "busy" : "plain"}>${role}<//></div>
        ${role === "tool" ? html`<${Code} value=${content} />` : content && html`<${Content} value=${content} />`}
        ${calls.map((call) => html`<strong class="mono">${call.name}</strong><${Code} value=${call.arguments} />`)}
      </div>`;
  };
  return html`
    <div class="pane stack narrow">
      <p class="muted">The conversation as the model last saw it.</p>
      <${LoadState} of=${trace} />
      <${LongList} items=${trace.value?.messages ?? []} show=${item} />
    </div>`;
}
