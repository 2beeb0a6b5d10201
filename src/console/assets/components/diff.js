// What differs between two values, line by line.
import { diffLines } from "/console/vendor/diff.js";
import { asText } from "../lib/json.js";
import { html, t, useMemo } from "../lib/ui.js";

/** Finding the least difference takes time in its square, so beyond this the two are shown whole. */
const MAX_EDITS = 1000;
const CONTEXT_LINES = 2;

/** @param {string} line */
const toneOf = (line) => ({ "+": "good", "-": "bad" })[line[0]] ?? "";

/** Lines that begin with `+`, `-` or a space. @param {{ lines: string[] }} props */
export const DiffLines = ({ lines }) => html`
  <pre class="diff" tabindex="0">${lines.map((line) => html`<div class=${toneOf(line)}>${line}</div>`)}</pre>`;

/** @param {string} before @param {string} after */
function markedLines(before, after) {
  const whole = [{ value: before, removed: true, added: false }, { value: after, removed: false, added: true }];
  const parts = diffLines(before, after, { maxEditLength: MAX_EDITS }) ?? whole;
  return parts.flatMap(({ value, added, removed }) => {
    const lines = value.split("\n").slice(0, -1).map((line) => `${added ? "+" : removed ? "-" : " "} ${line}`);
    const hidden = added || removed ? 0 : lines.length - 2 * CONTEXT_LINES;
    return hidden > 1 ? lines.toSpliced(CONTEXT_LINES, hidden, `  ${t("… {count} lines that are the same", { count: hidden })}`) : lines;
  });
}

/** @param {{ before: unknown, after: unknown }} props */
export function Diff({ before, after }) {
  const [from, to] = [before, after].map((value) => (value == null || value === "" ? "" : `${asText(value)}\n`));
  return html`<${DiffLines} lines=${useMemo(() => markedLines(from, to), [from, to])} />`;
}
