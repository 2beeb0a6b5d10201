// The address after `#` holds the page, its filters and its selection, so every view can be linked to.
import { path, withQuery } from "./api.js";
import { useLayoutEffect, useState } from "./ui.js";

/** What every page is given: the parts of the address after its name. @typedef {{ id?: string, view?: string, query: Record<string, string> }} PageProps */
/** @typedef {{ segments: string[], query: Record<string, string> }} Route */

const address = () => new URL(`route:/${location.hash.replace(/^#\/*/, "")}`);

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** @returns {Route} */
function currentRoute() {
  const { pathname, searchParams } = address();
  return { segments: pathname.split("/").filter(Boolean).map(decode), query: Object.fromEntries(searchParams) };
}

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => {
    const update = () => setRoute(currentRoute());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

/** This page's address with some of its query changed. @param {import("./api.js").Query} changes */
export const hrefWith = (changes) => withQuery(`#${address().pathname}`, { ...currentRoute().query, ...changes });

/** @param {string} id */
export const taskHref = (id) => path`#/tasks/${id}`;

/** @param {string} taskId @param {string} key */
export const rowHref = (taskId, key) => withQuery(taskHref(taskId), { row: key });

/** @param {import("./api.js").Query} filters */
export const tasksHref = (filters) => withQuery("#/tasks", filters);

/** @param {string} thread */
export const threadHref = (thread) => withQuery("#/playground", { thread });

/** @param {string} documentId @param {string} [quote] Words of the passage to show. */
export const passageHref = (documentId, quote = "") =>
  withQuery(path`#/documents/${documentId}`, { quote: [...quote].slice(0, 300).join("") });

/** @param {string} href */
export const go = (href) => location.assign(href);

/** Changes the query, and adds nothing to the history. @param {import("./api.js").Query} changes */
export const setQuery = (changes) => location.replace(hrefWith(changes));
