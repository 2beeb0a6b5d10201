// What can be done to a task.
import { Dialog } from "../components/dialog.js";
import { download, getCatalog, path, send } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { go, taskHref } from "../lib/route.js";
import { html, useState } from "../lib/ui.js";

/** @typedef {{ task: Api.Task, afterStep?: number, onClose: () => void }} Props */
/** @typedef {Record<string, string>} Fields */

const MASKS = { email: "Email addresses", number: "Numbers of nine digits or more", user: "The user's name" };

/** @param {{ task: Api.Task }} props */
function VersionField({ task }) {
  const catalog = useLoad(getCatalog, []).value;
  const choices = (task.workflow ? catalog?.workflows : catalog?.agents) ?? [];
  return html`
    <label>Run it under
      <select name="agent">
        <option value="">The version that it ran with</option>
        ${choices.map(({ name }) => html`<option value=${name}>${name}, as it is now</option>`)}
      </select>
    </label>`;
}

/** @param {Props} props */
function CancelDialog({ task, onClose }) {
  const cancel = () => send("POST", path`/v1/tasks/${task.id}/cancel`).then(onClose);
  return html`
    <${Dialog} title="Cancel this task?" verb="Cancel the task" onSubmit=${cancel} onClose=${onClose}>
      <p>Nothing new will start, and its children are cancelled too. A write that is under way finishes first.</p>
    <//>`;
}

/** @param {Props} props */
function SteerDialog({ task, onClose }) {
  const steer = (/** @type {Fields} */ { input }) => send("POST", path`/v1/tasks/${task.id}/messages`, { input }).then(onClose);
  return html`
    <${Dialog} title="Steer" verb="Send" onSubmit=${steer} onClose=${onClose}>
      <label>A message for the next model call<textarea name="input" rows="3" required /></label>
    <//>`;
}

/** @param {Props} props */
function ForkDialog({ task, afterStep = 0, onClose }) {
  /** @param {Fields} fields */
  async function fork({ step = "0", agent, input }) {
    const body = { after_step: Number(step), agent: agent || undefined, input: input || undefined };
    const made = await send("POST", path`/v1/tasks/${task.id}/fork`, body);
    go(`${taskHref(made.id)}/compare`);
  }
  return html`
    <${Dialog} title="Fork" verb="Start the fork" onSubmit=${fork} onClose=${onClose}>
      <p class="muted">A fork goes on live, so it spends tokens. It asks before every call that could change something.</p>
      ${!task.workflow && html`
        <label>Steps to keep (0 starts again from the input)
          <input name="step" type="number" min="0" max=${Math.max(afterStep, task.usage.steps)} defaultValue=${afterStep} required />
        </label>
        <label>A message to add after them (optional)<textarea name="input" rows="2" /></label>`}
      <${VersionField} task=${task} />
    <//>`;
}

/** @param {{ title: string, divergence: Api.Divergence }} props */
function Divergence({ title, divergence: { step, kind, recorded, replayed, diff } }) {
  const tone = (/** @type {string} */ line) => ({ "+": "good", "-": "bad" })[line[0]] ?? "";
  const lines = diff ? diff.split("\n") : [`- ${recorded}`, `+ ${replayed}`];
  return html`
    <p class="callout warn">${title} in step ${step}, with another ${kind}.</p>
    <pre class="diff" tabindex="0">${lines.map((line) => html`<div class=${tone(line)}>${line}</div>`)}</pre>`;
}

/** @param {Props} props */
function ReplayDialog({ task, onClose }) {
  const [replay, setReplay] = useState(/** @type {Api.Replay | null} */ (null));
  /** @param {Fields} fields */
  async function run({ agent }) {
    setReplay(null);
    setReplay(await send("POST", path`/v1/tasks/${task.id}/replay`, { agent: agent || undefined }));
  }
  return html`
    <${Dialog} title="Replay" verb="Run the replay" onSubmit=${run} onClose=${onClose}>
      <p class="muted">Runs the loop on the recorded replies and results. No model or tool is called.</p>
      <${VersionField} task=${task} />
      ${replay?.identical && html`<p class="callout good" role="status">Identical: it goes the same way.</p>`}
      ${replay?.divergence && html`<${Divergence} title="It diverges" divergence=${replay.divergence} />`}
      ${replay?.later_decision && html`
        <${Divergence} title="If the model replied as before, it would next differ" divergence=${replay.later_decision} />`}
    <//>`;
}

/** @param {Props} props */
function ExportDialog({ task, onClose }) {
  /** @param {Fields} fields */
  function save(fields) {
    const masks = new URLSearchParams(Object.values(fields).filter(Boolean).map((mask) => ["redact", mask]));
    return download(`${path`/v1/tasks/${task.id}/export`}?${masks}`, `task-${task.id}.json`).then(onClose);
  }
  return html`
    <${Dialog} title="Export" verb="Download" onSubmit=${save} onClose=${onClose}>
      <p class="muted">One file that <code>dalsegno replay</code> takes. Masks miss things, so read it before you share it.</p>
      ${Object.entries(MASKS).map(([mask, label]) => html`
        <label class="check"><input type="checkbox" name=${mask} value=${mask} />Mask: ${label}</label>`)}
      <label>Also mask what this regular expression matches<input name="pattern" class="mono" /></label>
    <//>`;
}

/** @typedef {{ name: keyof typeof DIALOGS, afterStep?: number }} OpenDialog */

export const DIALOGS = {
  Steer: SteerDialog,
  Cancel: CancelDialog,
  Replay: ReplayDialog,
  Fork: ForkDialog,
  Export: ExportDialog,
};
