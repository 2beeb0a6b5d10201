// Ways to group what a page says.
import { useTitle } from "../lib/hooks.js";
import { html, t, useState } from "../lib/ui.js";

/** @import { Children } from "../lib/ui.js" */

/** A page with a heading, and controls beside it. @param {{ title: string, isNarrow?: boolean, aside?: Children, children: Children }} props */
export function Page({ title, isNarrow, aside, children }) {
  useTitle(title);
  return html`
    <div class="page ${isNarrow ? "narrow" : ""}">
      <header class="line"><h1 class="grow text">${title}</h1>${aside}</header>
      ${children}
    </div>`;
}

/**
 * Links to the views of a page, and the one that the address names. A view with no content is left out.
 * @param {{ href: string, view?: string, views: { name: string, title: string, content: Children }[] }} props
 */
export function Tabs({ href, view = "", views }) {
  const offered = views.filter(({ content }) => content);
  const current = offered.find(({ name }) => name === view) ?? offered[0];
  return html`
    <nav class="tabs" aria-label=${t("Views")}>
      ${offered.map(({ name, title }) => html`
        <a href="${href}${name && `/${name}`}" aria-current=${name === current.name ? "page" : undefined}>${title}</a>`)}
    </nav>
    ${current.content}`;
}

/** @param {{ title: string, aside?: Children, children: Children }} props */
export const Section = ({ title, aside, children }) => html`
  <section class="section" aria-label=${title}><header><h2 class="minor">${title}</h2>${aside}</header>${children}</section>`;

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
