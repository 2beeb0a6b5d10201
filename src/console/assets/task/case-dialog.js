// From a task to a test case.
import { Button } from "../components/buttons.js";
import { Dialog } from "../components/dialog.js";
import { withCode } from "../components/notices.js";
import { Code } from "../components/values.js";
import { path, save, send } from "../lib/api.js";
import { commaList } from "../lib/forms.js";
import { verdictOf } from "../lib/task.js";
import { html, t, useState } from "../lib/ui.js";

/** @param {{ task: Api.Task, onClose: () => void }} props */
export function CaseDialog({ task, onClose }) {
  const [draft, setDraft] = useState(/** @type {{ text: string, files: string[] } | null} */ (null));
  const verdict = verdictOf(task) ?? (task.status === "completed" ? "good" : "bad");
  /** @param {Record<string, string>} fields */
  async function write({ verdict, name, contains, calls, forbid }) {
    setDraft(null);
    const expect = { contains: contains.split("\n").map((line) => line.trim()).filter(Boolean), calls: commaList(calls), forbid: commaList(forbid) };
    setDraft(await send("POST", path`/v1/tasks/${task.id}/case`, { verdict, name: name.trim() || undefined, expect }));
  }
  const choice = (/** @type {string} */ value, /** @type {string} */ label) =>
    html`<label class="check"><input type="radio" name="verdict" value=${value} defaultChecked=${value === verdict} />${label}</label>`;
  return html`
    <${Dialog} title=${t("Make a test case")} verb=${t("Write the case")} onSubmit=${write} onClose=${onClose}>
      ${choice("bad", t("The agent should not do this again"))}
      ${choice("good", t("The agent should do this again"))}
      <label>${t("A name for the case (optional)")}<input name="name" /></label>
      <label>${t("Text that the answer must hold, one on each line (optional)")}<textarea name="contains" rows="2" /></label>
      <div class="pair">
        <label>${t("Tools that it must call (optional)")}<input name="calls" class="mono" /></label>
        <label>${t("Tools that it must not call (optional)")}<input name="forbid" class="mono" /></label>
      </div>
      ${draft && html`
        <div class="line" ref=${(/** @type {HTMLElement | null} */ element) => element?.scrollIntoView()}>
          <span class="muted grow">${withCode(t("It is a suite by itself, which `dalsegno eval` runs. It can also be added to another."))}</span>
          <${Button} data-harmless onClick=${() => save(draft.text, `case-${task.id}.toml`)}>${t("Download")}<//>
        </div>
        ${draft.files.length > 0 && html`
          <p class="callout warn text">${t("Download the task's attachments too, and put them here: {paths}", { paths: draft.files.join(", ") })}</p>`}
        <${Code} value=${draft.text} />`}
    <//>`;
}
