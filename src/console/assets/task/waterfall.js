// A task's rows on a time axis. Only those in view are in the page, so a thousand steps cost what thirty do.
import { Tag, toneOf } from "../components/labels.js";
import { compact, duration } from "../lib/format.js";
import { onValue } from "../lib/forms.js";
import { useNow } from "../lib/hooks.js";
import { html, t, term, useLayoutEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { EditedTag } from "./conversation.js";
import { endOf, timeScale } from "./time-scale.js";

/** @import { Row, Timeline } from "./timeline.js" */

const ROW_HEIGHT = 32;
const SPARE_ROWS = 10;
const GLYPHS = { task: "T", step: "M", stage: "S", call: "ƒ", note: "i" };

/** @param {Row} row */
const isTrouble = (row) => ["bad", "warn"].includes(toneOf(row.status)) || Boolean(row.call?.repairs?.length);

/** @param {Row} row */
const searchText = ({ title, text, reply, call, edited, envelope }) =>
  JSON.stringify([title, text, reply?.thinking, call?.arguments, edited, envelope?.result, envelope?.error]).toLowerCase();

/** @param {{ row: Row, scale: ReturnType<typeof timeScale>, now: number }} props */
function RowCells({ row, scale, now }) {
  const { start } = row;
  const end = row.kind === "task" ? (row.end ?? Math.max(start, scale.last)) : endOf(row, now);
  const tone = toneOf(row.status);
  const decision = row.asks?.at(-1)?.resolution?.decision;
  const showsStatus = row.kind !== "note" && !["ok", "completed", "running"].includes(row.status);
  return html`
    <span class="label">
      <span class="glyph ${tone}" aria-hidden="true">${row.status === "notice" ? "!" : GLYPHS[row.kind]}</span>
      <span class="name">${row.title}</span>
      ${showsStatus && html`<${Tag} tone=${tone}>${term(row.status)}<//>`}
      ${row.call?.repairs?.length ? html`<${Tag} tone="warn">${t("repaired")}<//>` : null}
      ${decision === "approve" && !row.edited && html`<${Tag} tone="good">${t("approved")}<//>`}
      <${EditedTag} row=${row} />
      ${row.childId && html`<${Tag}>${t("child")}<//>`}
      ${row.isCopied && html`<${Tag}>${t("copied")}<//>`}
      <span class="clip muted">${row.preview}</span>
    </span>
    <span class="number tokens">${row.tokens ? compact(row.tokens) : ""}</span>
    <span class="number">${(end > start || row.envelope || row.reply) && duration(end - start)}</span>
    <span class="track">
      ${scale.pauses.map(({ start, length }) => html`
        <span class="pause" title=${t("Nothing ran for {time}, which is drawn short", { time: duration(length) })}
          style=${scale.place(start, start + length)} />`)}
      <span class="bar ${tone}" style=${scale.place(start, end)} />
    </span>`;
}

/** The part of a scrolling list that is in view. @param {{ current: HTMLElement | null }} list */
function useViewport(list) {
  const [viewport, setViewport] = useState({ first: 0, count: 0 });
  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (list.current);
    const measure = () =>
      setViewport({
        first: Math.max(0, Math.floor(element.scrollTop / ROW_HEIGHT) - SPARE_ROWS),
        count: Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS,
      });
    measure();
    element.addEventListener("scroll", measure);
    addEventListener("resize", measure);
    return () => removeEventListener("resize", measure);
  }, []);
  return viewport;
}

/** @param {{ root: Row, timeline: Timeline, selected: string, onSelect: (key: string) => void }} props */
export function Waterfall({ root, timeline, selected, onSelect }) {
  const [search, setSearch] = useState("");
  const [onlyTrouble, setOnlyTrouble] = useState(false);
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const { first, count } = useViewport(list);
  const isRunning = root.status === "running";
  const now = useNow(isRunning);
  const scale = useMemo(() => timeScale(root, timeline.rows, now), [timeline.revision, root.end, isRunning && now]);
  const matches = useMemo(() => {
    const wanted = search.toLowerCase();
    return timeline.rows.filter((row) => (!onlyTrouble || isTrouble(row)) && (!wanted || searchText(row).includes(wanted)));
  }, [timeline.revision, search, onlyTrouble]);
  const rows = [root, ...matches];
  const position = rows.findIndex((row) => row.key === selected);

  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (list.current);
    const top = Math.max(0, position) * ROW_HEIGHT;
    element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + ROW_HEIGHT - element.clientHeight));
  }, [position]);

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    /** @type {Record<string, number | undefined>} */
    const moves = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };
    const move = moves[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    onSelect(rows[Math.min(rows.length - 1, Math.max(0, position + move))].key);
  }

  const option = (/** @type {Row} */ row, /** @type {number} */ index) => html`
    <div key=${row.key} id="row-${row.key}" class="row ${row.kind}" role="option" aria-selected=${row.key === selected}
      aria-posinset=${first + index + 1} aria-setsize=${rows.length}
      style=${{ top: `${(first + index) * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` }} onClick=${() => onSelect(row.key)}>
      <${RowCells} row=${row} scale=${scale} now=${now} />
    </div>`;

  return html`
    <div class="waterfall">
      <div class="line toolbar">
        <input type="search" data-search aria-label=${t("Search the trace")} placeholder=${t("Search calls, results and thinking")}
          value=${search} onInput=${onValue(setSearch)} />
        <label class="check">
          <input type="checkbox" checked=${onlyTrouble} onChange=${() => setOnlyTrouble(!onlyTrouble)} />${t("Problems only")}
        </label>
      </div>
      <div class="row heading" aria-hidden="true">
        <span class="legend">
          <span class="step">${timeline.entries.some(({ kind }) => kind === "stage") ? t("Stage") : t("Model")}</span>
          <span class="call">${t("Tool")}</span>
          ${scale.pauses.length > 0 && html`<span class="idle">${t("Idle")}</span>`}
        </span>
        <span class="number tokens">${t("Tokens")}</span>
        <span class="number">${t("Time")}</span>
        <span />
      </div>
      <div class="rows" ref=${list} role="listbox" aria-label=${t("Trace")} tabindex="0" data-row
        aria-activedescendant="row-${selected}" onKeyDown=${onKeyDown}>
        <div style=${{ height: `${rows.length * ROW_HEIGHT}px` }}>${rows.slice(first, first + count).map(option)}</div>
      </div>
      ${(search || onlyTrouble) && !matches.length && html`<p class="loading" role="status">${t("No row matches.")}</p>`}
    </div>`;
}
