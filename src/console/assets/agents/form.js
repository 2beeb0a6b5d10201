// An agent's definition as a form.
import { Checklist } from "../components/checklist.js";
import { LoadState, Problem } from "../components/notices.js";
import { getAll } from "../lib/api.js";
import { onFields, optionalNumber, useSubmit } from "../lib/forms.js";
import { useLoad } from "../lib/hooks.js";
import { parseTyped, prettyJson } from "../lib/json.js";
import { html, t, useState } from "../lib/ui.js";

/** @import { Children } from "../lib/ui.js" */

/** What the server adds to a definition, and what has a field of its own. */
const NOT_AS_JSON = ["name", "version", "problem", "source", "description", "model", "instructions", "tools", "knowledge", "memory", "max_steps"];

/** @returns {Promise<[Api.AgentModel[], Api.Tool[], Api.KnowledgeBase[]]>} */
const loadChoices = () => Promise.all([getAll("/v1/agent-models"), getAll("/v1/tools"), getAll("/v1/knowledge")]);

/** @param {{ models: Api.AgentModel[], current?: string }} props */
function ModelField({ models, current }) {
  const chosen = current ?? (models.find(({ api }) => api !== "scripted") ?? models[0])?.name;
  const title = (/** @type {Api.AgentModel} */ { name, model, api }) => `${name} (${model || api})`;
  return html`
    <label>${t("Model")}
      <select name="model" required>
        ${chosen && !models.some(({ name }) => name === chosen) && html`<option selected>${chosen}</option>`}
        ${models.map((model) => html`<option value=${model.name} defaultSelected=${model.name === chosen}>${title(model)}</option>`)}
      </select>
    </label>`;
}

/**
 * @param {object} props
 * @param {Partial<Api.Agent>} props.agent What the fields begin with.
 * @param {(definition: object, fields: Record<string, string>) => unknown} props.onSave
 * @param {Children} props.buttons
 * @param {Children} [props.children] Fields that come first.
 */
export function AgentForm({ agent, onSave, buttons, children }) {
  const choices = useLoad(loadChoices, []);
  const [tools, setTools] = useState(agent.tools ?? []);
  const [knowledge, setKnowledge] = useState(agent.knowledge ?? []);
  const { submit, isBusy, error } = useSubmit();
  if (!choices.value) return html`<${LoadState} of=${choices} />`;

  const [models, allTools, bases] = choices.value;
  const others = Object.fromEntries(Object.entries(agent).filter(([name]) => !NOT_AS_JSON.includes(name)));
  /** @param {Record<string, string>} fields */
  function save(fields) {
    const { description, model, instructions, memory, max_steps: maxSteps } = fields;
    const typed = { description, model, instructions, tools, knowledge, memory: Boolean(memory), max_steps: optionalNumber(maxSteps) };
    return onSave({ ...parseTyped(fields.others.trim() || "{}"), ...typed }, fields);
  }
  return html`
    <form class="stack" onSubmit=${onFields((fields) => submit(() => save(fields)))}>
      ${children}
      <label>${t("What it is for, in a line for people")}<input name="description" defaultValue=${agent.description} /></label>
      <div class="pair">
        <${ModelField} models=${models} current=${agent.model} />
        <label>${t("Most steps")}<input name="max_steps" type="number" min="1" defaultValue=${agent.max_steps} /></label>
      </div>
      <label>${t("Instructions")}<textarea name="instructions" rows="8" defaultValue=${agent.instructions} /></label>
      <${Checklist} legend=${t("Tools")} options=${allTools} chosen=${tools} onChange=${setTools} />
      <${Checklist} legend=${t("Knowledge")} options=${bases} chosen=${knowledge} onChange=${setKnowledge} />
      <label class="check"><input name="memory" type="checkbox" defaultChecked=${agent.memory} />${t("Begin each task with what is remembered of its user")}</label>
      <details class="fold">
        <summary>${t("Other settings, as JSON")}</summary>
        <label><span class="unseen">${t("Other settings, as JSON")}</span><textarea name="others" class="mono" rows="12" defaultValue=${prettyJson(others)} /></label>
      </details>
      <${Problem} error=${error} />
      <fieldset class="buttons end" disabled=${isBusy}>${buttons}</fieldset>
    </form>`;
}
