// How an action ended. Only its task's events say so: a list just drops it, and a late decision just gets 409.
import { ApiError } from "../lib/api.js";
import { followEvents } from "../lib/events.js";
import { useLoad } from "../lib/hooks.js";
import { useRef } from "../lib/ui.js";

/** A task records a decision when a worker takes it up, which can be long after, so a search gives way to the next. */
const SEARCH_MS = 3000;
const PAUSE_MS = 2000;

/** A browser has six connections to a server, so the searches run one at a time. @type {Promise<unknown>} */
let searches = Promise.resolve();

/**
 * @param {string} taskId
 * @param {string} actionId
 * @param {{ current: number }} cursor The last event that has been searched.
 * @returns {Promise<Api.Resolution | undefined>}
 */
function search(taskId, actionId, cursor) {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), SEARCH_MS);
  /** @type {Promise<Api.Resolution | undefined>} */
  const found = new Promise((resolve, reject) => {
    stop.signal.addEventListener("abort", () => resolve(undefined));
    const followed = followEvents(taskId, cursor.current, stop.signal, (events) => {
      for (const event of events) {
        cursor.current = event.seq ?? cursor.current;
        if (event.type === "action.resolved" && event.action_id === actionId) resolve(event);
      }
    });
    // A task that was retried has a failure before its action, so only the end of the stream says that nobody decided.
    followed.then(() => resolve({ action_id: actionId, decision: "cancelled" }), (error) => {
      if (error instanceof ApiError && error.status === 404) resolve({ action_id: actionId, decision: "erased" });
      else reject(error);
    });
  });
  return found.finally(() => {
    clearTimeout(timer);
    stop.abort();
  });
}

/** Searches from when the action is closed until its resolution is known. @param {string} taskId @param {string} actionId @param {boolean} isClosed */
export function useResolution(taskId, actionId, isClosed) {
  const cursor = useRef(0);
  async function load() {
    if (!isClosed) return undefined;
    const found = searches.then(() => search(taskId, actionId, cursor));
    searches = found.catch(() => {});
    return found;
  }
  return useLoad(load, [isClosed], (resolution) => (isClosed && !resolution ? PAUSE_MS : 0)).value;
}
