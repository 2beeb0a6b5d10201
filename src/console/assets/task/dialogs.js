// What can be done to a task.
import { Dialog } from "../components/dialog.js";
import { DiffLines } from "../components/diff.js";
import { LoadState, withCode } from "../components/notices.js";
import { download, get, getCatalog, path, send } from "../lib/api.js";
import { onValue } from "../lib/forms.js";
import { useLoad } from "../lib/hooks.js";
import { go, taskHref } from "../lib/route.js";
import { html, t, term, useState } from "../lib/ui.js";
import { CaseDialog } from "./case-dialog.js";

/** @typedef {{ task: Api.Task, afterStep?: number, onClose: () => void }} Props */
/** @typedef {Record<string, string>} Fields */

const MASKS = { email: t("Mask email addresses"), number: t("Mask numbers of nine digits or more"), user: t("Mask the user's name") };

/** @param {{ task: Api.Task, onChange?: (agent: string) => void }} props */
function VersionField({ task, onChange = () => {} }) {
  const catalog = useLoad(getCatalog, []).value;
  const choices = (task.workflow ? catalog?.workflows : catalog?.agents) ?? [];
  return html`
    <label>${t("Run it under")}
      <select name="agent" onChange=${onValue(onChange)}>
        <option value="">${t("The version that it ran with")}</option>
        ${choices.map(({ name }) => html`<option value=${name}>${t("{name}, as it is now", { name })}</option>`)}
      </select>
    </label>`;
}

/** @param {Props} props */
function CancelDialog({ task, onClose }) {
  const cancel = () => send("POST", path`/v1/tasks/${task.id}/cancel`).then(onClose);
  return html`
    <${Dialog} title=${t("Cancel this task?")} verb=${t("Cancel the task")} onSubmit=${cancel} onClose=${onClose}>
      <p>${t("Nothing new will start, and its children are cancelled too. A write that is under way finishes first.")}</p>
    <//>`;
}

/** @param {Props} props */
function RetryDialog({ task, onClose }) {
  const retry = () => send("POST", path`/v1/tasks/${task.id}/retry`).then(onClose);
  return html`
    <${Dialog} title=${t("Retry this task?")} verb=${t("Retry the task")} onSubmit=${retry} onClose=${onClose}>
      <p>${t("It goes on from where it stopped. No call that has finished runs again.")}</p>
    <//>`;
}

/** @param {Props} props */
function SteerDialog({ task, onClose }) {
  const steer = (/** @type {Fields} */ { input }) => send("POST", path`/v1/tasks/${task.id}/messages`, { input }).then(onClose);
  return html`
    <${Dialog} title=${t("Steer")} verb=${t("Send")} onSubmit=${steer} onClose=${onClose}>
      <label>${t("A message for the next model call")}<textarea name="input" rows="3" required /></label>
    <//>`;
}

/** It starts from those of the version that is chosen, or else of the agent as it is now. @param {{ task: Api.Task, agent: string }} props */
function InstructionsField({ task, agent }) {
  const current = () => get(path`/v1/agents/${agent || task.agent}`);
  /** @type {() => Promise<Api.Agent>} */
  const load = () => (agent ? current() : get(path`/v1/agents/${task.agent}`, { version: task.agent_version }).catch(current));
  const definition = useLoad(load, [agent]);
  if (!definition.value && !definition.error) return html`<${LoadState} of=${definition} />`;
  return html`<textarea name="instructions" rows="6" aria-label=${t("Instructions")} defaultValue=${definition.value?.instructions} />`;
}

/** @param {Props} props */
function ForkDialog({ task, afterStep = 0, onClose }) {
  const [agent, setAgent] = useState("");
  const [hasInstructions, setHasInstructions] = useState(false);
  /** @param {Fields} fields */
  async function fork({ step = "0", input, instructions }) {
    const body = { after_step: Number(step), agent: agent || undefined, input: input || undefined, instructions };
    const made = await send("POST", path`/v1/tasks/${task.id}/fork`, body);
    go(`${taskHref(made.id)}/compare`);
  }
  return html`
    <${Dialog} title=${t("Fork")} verb=${t("Start the fork")} onSubmit=${fork} onClose=${onClose}>
      <p class="muted">${t("A fork goes on live, so it spends tokens. It asks before every call that could change something.")}</p>
      ${!task.workflow && html`
        <label>${t("Steps to keep (0 starts again from the input)")}
          <input name="step" type="number" min="0" max=${Math.max(afterStep, task.usage.steps)} defaultValue=${afterStep} required />
        </label>
        <label>${t("A message to add after them (optional)")}<textarea name="input" rows="2" /></label>`}
      <${VersionField} task=${task} onChange=${setAgent} />
      ${!task.workflow && html`
        <label class="check">
          <input type="checkbox" checked=${hasInstructions} onChange=${() => setHasInstructions(!hasInstructions)} />${t("Give it other instructions")}
        </label>`}
      ${hasInstructions && html`<${InstructionsField} task=${task} agent=${agent} />`}
    <//>`;
}

/** @param {{ title: (where: { step: string, kind: string }) => string, divergence: Api.Divergence }} props */
const Divergence = ({ title, divergence: { step, kind, recorded, replayed, diff } }) => html`
  <p class="callout warn">${title({ step: String(step), kind: term(kind) })}</p>
  <${DiffLines} lines=${diff ? diff.split("\n") : [`- ${recorded}`, `+ ${replayed}`]} />`;

/** @param {Props} props */
function ReplayDialog({ task, onClose }) {
  const [replay, setReplay] = useState(/** @type {Api.Replay | null} */ (null));
  /** @param {Fields} fields */
  async function run({ agent }) {
    setReplay(null);
    setReplay(await send("POST", path`/v1/tasks/${task.id}/replay`, { agent: agent || undefined }));
  }
  const first = (/** @type {Fields} */ { step, kind }) => t("It diverges in step {step}, with another {kind}.", { step, kind });
  const later = (/** @type {Fields} */ { step, kind }) =>
    t("If the model replied as before, it would next differ in step {step}, with another {kind}.", { step, kind });
  return html`
    <${Dialog} title=${t("Replay")} verb=${t("Run the replay")} onSubmit=${run} onClose=${onClose}>
      <p class="muted">${t("Runs the loop on the recorded replies and results. No model or tool is called.")}</p>
      <${VersionField} task=${task} />
      ${replay?.identical && html`<p class="callout good" role="status">${t("Identical: it goes the same way.")}</p>`}
      ${replay?.divergence && html`<${Divergence} title=${first} divergence=${replay.divergence} />`}
      ${replay?.later_decision && html`<${Divergence} title=${later} divergence=${replay.later_decision} />`}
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
    <${Dialog} title=${t("Export")} verb=${t("Download")} onSubmit=${save} onClose=${onClose}>
      <p class="muted">${withCode(t("One file that `dalsegno replay` takes. Masks miss things, so read it before you share it."))}</p>
      ${Object.entries(MASKS).map(([mask, label]) => html`
        <label class="check"><input type="checkbox" name=${mask} value=${mask} />${label}</label>`)}
      <label>${t("Also mask what this regular expression matches")}<input name="pattern" class="mono" /></label>
    <//>`;
}

/** @typedef {{ name: keyof typeof DIALOGS, afterStep?: number }} OpenDialog */

export const DIALOGS = {
  steer: SteerDialog,
  cancel: CancelDialog,
  retry: RetryDialog,
  replay: ReplayDialog,
  fork: ForkDialog,
  case: CaseDialog,
  export: ExportDialog,
};
