// Lets a press through only to a button that the person has had time to see.
// It covers every button in the page, so a new one is safe unless it is marked `data-harmless`.
import { t } from "./language.js";

/** About the time in which a person notices a change and holds back a click. */
const SETTLE_MS = 500;
/** No event announces every change of layout, so the buttons are looked at this often. */
const LOOK_MS = 100;
const NOTICE_MS = 4000;
const GUARDED = "button:not([data-harmless], [role=search] *)";
const CONTROLS = "button, a, summary, label, input, select, textarea";

/**
 * @typedef {object} Sighting
 * @property {string} face What the button says, and whether it is enabled and in view.
 * @property {boolean} isInView
 * @property {number} since When its face last changed, or it was last pressed.
 * @property {{ box: DOMRect, until: number }[]} places Where it has lately been, newest first.
 */

/** @type {WeakMap<Element, Sighting>} */
let sightings = new WeakMap();

/** @param {DOMRect} a @param {DOMRect} b */
const isSameBox = (a, b) => a.x === b.x && a.y === b.y && a.width === b.width && a.height === b.height;

/** A pointer's position is rounded to a whole pixel. @param {DOMRect} box @param {MouseEvent} event */
const holds = (box, { clientX: x, clientY: y }) => x >= box.left - 1 && x <= box.right + 1 && y >= box.top - 1 && y <= box.bottom + 1;

/** @param {Element} button @returns {Sighting} */
function look(button) {
  const [now, box] = [performance.now(), button.getBoundingClientRect()];
  const isInView = button.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
  const face = JSON.stringify([button.textContent, button.matches(":disabled"), isInView]);
  let sighting = sightings.get(button);
  if (sighting?.face !== face) sightings.set(button, (sighting = { face, isInView, since: now, places: [] }));
  const [last] = sighting.places;
  if (!last || !isSameBox(last.box, box)) {
    if (last) last.until = now;
    sighting.places = [{ box, until: Infinity }, ...sighting.places.filter(({ until }) => until > now - 4 * SETTLE_MS)];
  }
  return sighting;
}

function lookAtAll() {
  if (document.hidden) return;
  const buttons = [...document.querySelectorAll("button")];
  const settledBy = performance.now() - SETTLE_MS;
  // All are measured before any is marked, so that the page is laid out once.
  const areSettled = buttons.map((button) => {
    if (!button.matches(GUARDED)) return true;
    const { isInView, since, places } = look(button);
    return isInView && Math.max(since, places[1]?.until ?? 0) <= settledBy;
  });
  buttons.forEach((button, index) => button.toggleAttribute("data-settled", areSettled[index]));
}

/** @param {Element} button @param {MouseEvent} click @param {number} pressedAt */
function wasSeen(button, click, pressedAt) {
  const { since, places } = look(button);
  const seenBy = pressedAt - SETTLE_MS;
  // The focus moves with a button, so its place matters only to a pointer.
  const isAimed = click.detail > 0;
  return since <= seenBy && (!isAimed || places.every(({ box, until }) => until <= seenBy || holds(box, click)));
}

/** @param {Event} event */
const controlOf = ({ target }) => (target instanceof Element ? target.closest(CONTROLS) : null);

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

export function guardPresses() {
  const notice = Object.assign(document.createElement("p"), { className: "refusal callout warn", role: "status" });
  notice.textContent = t("Nothing was done, because that button had just appeared, moved or changed. Look, and press it again.");
  let [noticeTimer, pointerDownAt] = [0, 0];
  /** What the first click of a double click, and the first stroke of a held key, went to. @type {EventTarget | null} */
  let firstTarget = null;

  function explain() {
    // A modal dialog would cover it, and hide it from a screen reader.
    (document.querySelector("dialog[open]") ?? document.body).append(notice);
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => notice.remove(), NOTICE_MS);
  }

  /** A double click still selects a word, but does not reach what its first click brought up. @param {MouseEvent} event */
  const hasStrayed = (event) => event.detail > 1 && controlOf(event) !== firstTarget;

  /** @param {MouseEvent} event */
  function onMouseDown(event) {
    pointerDownAt = event.timeStamp;
    if (event.detail <= 1) firstTarget = controlOf(event);
    // It would take the focus from a field that the first click opened.
    else if (hasStrayed(event)) drop(event);
  }

  /** @param {MouseEvent} event */
  function onClick(event) {
    const button = controlOf(event);
    if (hasStrayed(event)) return drop(event);
    if (!button?.matches(GUARDED)) return notice.remove();
    if (event.detail > 1) return drop(event);
    if (!wasSeen(button, event, event.detail ? pointerDownAt : event.timeStamp)) {
      drop(event);
      return explain();
    }
    notice.remove();
    look(button).since = performance.now();
    button.removeAttribute("data-settled");
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.key !== "Enter" && event.key !== " ") return;
    if (!event.repeat) firstTarget = event.target;
    else if (controlOf(event)) {
      const types = event.key === " " ? "textarea, input:not([type=checkbox])" : "textarea";
      if (event.target !== firstTarget || !controlOf(event)?.matches(types)) drop(event);
    }
  }

  addEventListener("mousedown", onMouseDown, true);
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKeyDown, true);
  // Nobody saw what a hidden tab showed.
  document.addEventListener("visibilitychange", () => (sightings = new WeakMap()));
  setInterval(lookAtAll, LOOK_MS);
}
