// Shortcuts that work on every page.

/** @param {KeyboardEvent} event */
function isMeantForSomethingElse({ target, ctrlKey, metaKey, altKey }) {
  const isTyping = target instanceof Element && target.closest("input, textarea, select, dialog");
  return isTyping || ctrlKey || metaKey || altKey;
}

/** Moves the focus through a list's rows. A waterfall has its own selection, and only needs the focus. @param {number} by */
function focusRow(by) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-row]")]);
  const current = rows.findIndex((row) => row === document.activeElement);
  rows[Math.max(0, current + by)]?.focus();
}

/**
 * @param {Record<string, () => void>} shortcuts By their keys, such as `?` or `g t`.
 * @returns {() => void} Stops listening.
 */
export function listenForShortcuts(shortcuts) {
  /** @type {Record<string, () => void>} */
  const all = {
    j: () => focusRow(1),
    k: () => focusRow(-1),
    "/": () => /** @type {HTMLElement | null} */ (document.querySelector("[data-search]"))?.focus(),
    ...shortcuts,
  };
  let previous = "";
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.defaultPrevented || isMeantForSomethingElse(event)) return;
    const shortcut = all[`${previous} ${event.key}`] ?? all[event.key];
    previous = event.key;
    if (!shortcut) return;
    event.preventDefault();
    shortcut();
  }
  addEventListener("keydown", onKey);
  return () => removeEventListener("keydown", onKey);
}

/** An Enter that confirms the choice of an input method sends no message and submits no form, in any field. */
export function shieldComposition() {
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    // Safari ends the composition before the key event, and marks that only by this code.
    if (event.key !== "Enter" || !(event.isComposing || event.keyCode === 229)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  addEventListener("keydown", onKey, true);
}
