// Ways to group what a page says.
import { html, useState } from "../lib/ui.js";

/** @import { Children } from "../lib/ui.js" */

/** @param {{ title: string, aside?: Children, children: Children }} props */
export const Section = ({ title, aside, children }) => html`
  <section class="section" aria-label=${title}><header><h3>${title}</h3>${aside}</header>${children}</section>`;

/** Labelled values, without those that are missing. @param {{ facts: Record<string, Children> }} props */
export function Facts({ facts }) {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return html`<dl class="facts">${known.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

/** Its content is made, and so loaded, only while it is open. @param {{ title: Children, children: Children }} props */
export function Fold({ title, children }) {
  const [isOpen, setOpen] = useState(false);
  const onToggle = (/** @type {Event} */ event) => setOpen(/** @type {HTMLDetailsElement} */ (event.target).open);
  return html`<details class="fold" onToggle=${onToggle}><summary>${title}</summary>${isOpen && children}</details>`;
}
