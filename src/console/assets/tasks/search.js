// From the address to a page of tasks.
import { get, nullIfMissing, path } from "../lib/api.js";
import { t } from "../lib/ui.js";

/** @import { Query } from "../lib/api.js" */

const UUID = /^[0-9a-f]{8}-([0-9a-f]{4}-){3}[0-9a-f]{12}$/i;

/** The local midnight that begins a day. @param {string | undefined} day */
function midnight(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  // This is null if there is no such date.
  return date.toJSON();
}

/** @param {string} text `name=value` */
function labelFilter(text) {
  const [name, ...value] = text.split("=");
  return { [`metadata.${name.trim()}`]: value.join("=").trim() };
}

/** @param {Record<string, string>} query */
export const isFiltered = (query) => Object.keys(query).some((name) => name !== "after");

/** @param {Record<string, string>} query @param {Query} [more] @returns {Promise<Api.Page<Api.Task>>} */
function listTasks(query, more = {}) {
  const { after, agent, agent_version, status, user, feedback, diagnosis, thread, label, from, to, since, until } = query;
  return get("/v1/tasks", {
    ...{ limit: 50, after, agent, agent_version, status, user, feedback, diagnosis, thread_id: thread },
    created_after: midnight(from) ?? since,
    created_before: midnight(to, 1) ?? until,
    // A child may be the only task that matches.
    children: String(isFiltered(query)),
    ...(label && labelFilter(label)),
    ...more,
  });
}

/** @param {string} id @returns {Promise<Api.Page<Api.Task>>} */
async function taskWithId(id) {
  const task = await get(path`/v1/tasks/${id.toLowerCase()}`).catch(nullIfMissing);
  return { data: task ? [task] : [], has_more: false };
}

/**
 * What a search may mean, the narrowest first.
 * @type {{ name: string, title: string, fits?: RegExp, find: (text: string, query: Record<string, string>) => Promise<Api.Page<Api.Task>> }[]}
 */
const MEANINGS = [
  { name: "id", title: t("a task's id"), fits: UUID, find: taskWithId },
  { name: "label", title: t("metadata"), fits: /^[\w.-]+\s*=\s*\S/, find: (text, query) => listTasks(query, labelFilter(text)) },
  { name: "thread", title: t("a thread's id"), find: (thread_id, query) => listTasks(query, { thread_id }) },
  { name: "user", title: t("a user's name"), find: (user, query) => listTasks(query, { user }) },
  { name: "words", title: t("words in the input or the answer"), find: (q, query) => listTasks(query, { q }) },
];

/** @typedef {{ name: string, title: string, isShown: boolean, hasTasks: boolean }} Searched */

/**
 * A search is tried in every meaning, and shows the one that the address names, or else the first that finds tasks.
 * @param {Record<string, string>} query
 * @returns {Promise<Api.Page<Api.Task> & { searched: Searched[] }>}
 */
export async function findTasks(query) {
  const { q: text, as } = query;
  if (!text) return { ...(await listTasks(query)), searched: [] };
  const meanings = MEANINGS.filter(({ fits }) => fits?.test(text) ?? true);
  const pages = meanings.map(({ find }) => find(text, query));
  // Text that cannot be a thread's id, say, is refused as one.
  const found = (await Promise.allSettled(pages)).map((page) => page.status === "fulfilled" && page.value.data.length > 0);
  const shown = [meanings.findIndex(({ name }) => name === as), found.indexOf(true)].find((place) => place >= 0) ?? meanings.length - 1;
  const searched = meanings.map(({ name, title }, place) => ({ name, title, isShown: place === shown, hasTasks: found[place] }));
  return { ...(await pages[shown]), searched };
}
