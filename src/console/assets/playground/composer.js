import { Button, lacksScope } from "../components/buttons.js";
import { Problem } from "../components/notices.js";
import { onFields, onValue, submitOnEnter, useSubmit } from "../lib/forms.js";
import { can } from "../lib/session.js";
import { html, t, useState } from "../lib/ui.js";
import { Attachments } from "./attachments.js";

/**
 * What was typed stays until it has been sent.
 * @param {{ onSend: (input: string, files: File[]) => Promise<unknown>, children?: import("../lib/ui.js").Children }} props
 */
export function Composer({ onSend, children }) {
  const [text, setText] = useState("");
  const [files, setFiles] = useState(/** @type {File[]} */ ([]));
  const { submit, isBusy, error } = useSubmit();
  /** @param {string} input */
  async function sendMessage(input) {
    await onSend(input, files);
    setText("");
    setFiles([]);
  }
  return html`
    <form class="composer stack" onSubmit=${onFields(({ input }) => input.trim() && submit(() => sendMessage(input)))}>
      <${Problem} error=${error} />
      <textarea name="input" rows="2" data-search aria-label=${t("Message")} value=${text} disabled=${!can("run")} readonly=${isBusy}
        placeholder=${can("run") ? t("Enter sends, and Shift+Enter starts a line") : lacksScope("run")}
        onInput=${onValue(setText)} onKeyDown=${submitOnEnter} />
      <div class="buttons">
        <${Attachments} files=${files} onChange=${setFiles} />
        <span class="line push">${children}</span>
        <${Button} type="submit" needs="run" class="primary" disabled=${isBusy}>${t("Send")}<//>
      </div>
    </form>`;
}
