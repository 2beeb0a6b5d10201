// One conversation with the live version and with another, side by side.
import { Version } from "../components/labels.js";
import { LoadState, Warning } from "../components/notices.js";
import { Fold, Section } from "../components/sections.js";
import { path } from "../lib/api.js";
import { onValue } from "../lib/forms.js";
import { html, t, useRef, useState } from "../lib/ui.js";
import { Composer } from "../playground/composer.js";
import { addTurn, newThreadId, useTurns } from "../playground/thread.js";
import { activeTurn, CancelButton, Turns } from "../playground/turns.js";
import { MakeLive, useVersions, VersionDiff, WithCandidate } from "./candidate.js";

/** @param {string} title @param {string} version */
function useSide(title, version) {
  const [thread] = useState(newThreadId);
  return { title, version, thread, turns: useTurns(thread) };
}

/** @param {{ side: ReturnType<typeof useSide> }} props */
function Side({ side: { title, version, turns } }) {
  const tasks = turns.value?.data.toReversed() ?? [];
  const active = activeTurn(tasks);
  const aside = html`<${Version} hash=${version} />${active && html`<${CancelButton} class="link push" task=${active} onChanged=${turns.reload} />`}`;
  return html`
    <div class="card">
      <${Section} title=${title} aside=${aside}>
        <${LoadState} of=${turns} />
        ${turns.value && !tasks.length && html`<p class="muted">${t("Its answers will appear here.")}</p>`}
        <${Turns} tasks=${tasks} onChanged=${turns.reload} />
      <//>
    </div>`;
}

/** @param {{ name: string, live: string, candidate: string }} props */
function Conversations({ name, live, candidate }) {
  const sides = [useSide(t("Live"), live), useSide(t("Candidate"), candidate)];
  const [user, setUser] = useState("");
  // If one side refuses a message, sending it again must not repeat it to the other.
  const delivered = useRef(new Set());
  /** @param {string} input @param {File[]} files */
  async function sendToBoth(input, files) {
    for (const { version, thread, turns } of sides) {
      if (delivered.current.has(thread + input)) continue;
      await addTurn({ agent: `${name}@${version}`, thread, user: user.trim() || undefined }, input, files);
      delivered.current.add(thread + input);
      turns.reload();
    }
    delivered.current.clear();
  }
  return html`
    <div class="pair">${sides.map((side) => html`<${Side} side=${side} />`)}</div>
    <p class="muted small">${t("Both use the real tools, so a write may be made twice.")}</p>
    <${Composer} onSend=${sendToBoth}>
      <input aria-label=${t("User")} placeholder=${t("User (optional)")} value=${user} onInput=${onValue(setUser)}
        disabled=${sides.some(({ turns }) => turns.value?.data.length)} />
    <//>`;
}

/** @param {{ agent: Api.Agent, candidate: Api.AgentVersion }} props */
function WithheldTools({ agent, candidate }) {
  const live = useVersions(agent.name).value?.data.find(({ version }) => version === agent.version);
  const tools = live ? candidate.tools.filter((name) => !live.tools.includes(name)).join(", ") : "";
  return html`<${Warning} text=${tools && t("Here the candidate lacks {tools}, since a version gets no tool that the live one does not have.", { tools })} />`;
}

/** @param {import("./page.js").ViewProps} props */
export function Trial({ agent, query, onChanged }) {
  const { name, version: live } = agent;
  const show = (/** @type {Api.AgentVersion} */ candidate) => html`
    <${Fold} title=${t("What differs")}><div class="stack"><${VersionDiff} name=${name} from=${live} to=${candidate.version} /></div><//>
    <${WithheldTools} agent=${agent} candidate=${candidate} />
    <${Conversations} key="${live} ${candidate.version}" name=${name} live=${live} candidate=${candidate.version} />
    <div class="buttons">
      <a class="button" href=${path`#/agents/${name}/rollout?version=${candidate.version}`}>${t("Roll it out")}</a>
      <${MakeLive} agent=${agent} version=${candidate.version} onChanged=${onChanged} />
    </div>`;
  return html`<div class="stack trial"><${WithCandidate} agent=${agent} version=${query.version} show=${show} /></div>`;
}
