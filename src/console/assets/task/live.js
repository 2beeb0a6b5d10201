// Keeps a task and its timeline up to date.
import { get, path } from "../lib/api.js";
import { followEvents } from "../lib/events.js";
import { messageOf } from "../lib/format.js";
import { useIsVisible, useLoad } from "../lib/hooks.js";
import { hasEnded } from "../lib/task.js";
import { useEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { Timeline } from "./timeline.js";

/** However fast events come, the page is drawn no more often than this. */
const REDRAW_MS = 50;

/** @param {string} taskId */
export function useTimeline(taskId) {
  const timeline = useMemo(() => new Timeline(), [taskId]);
  const [, setRevision] = useState(0);
  const [error, setError] = useState("");
  // A browser has six connections to a server for all its tabs, so a hidden one gives up its stream.
  const isVisible = useIsVisible();
  useEffect(() => {
    if (!isVisible) return;
    const stop = new AbortController();
    let redraw = 0;
    followEvents(taskId, timeline.seq, stop.signal, (events) => {
      events.forEach((event) => timeline.apply(event));
      redraw ||= setTimeout(() => {
        redraw = 0;
        setRevision(timeline.revision);
      }, REDRAW_MS);
    }).catch((error) => setError(messageOf(error)));
    return () => stop.abort();
  }, [timeline, isVisible]);
  return { timeline, error };
}

/** @param {string} id */
export function useLiveTask(id) {
  const { timeline, error } = useTimeline(id);
  /** @type {() => Promise<Api.Task>} */
  const load = () => get(path`/v1/tasks/${id}`);
  // Polling brings what no event of this task announces, such as the tokens that its children spend.
  const task = useLoad(load, [id], (task) => (task && !hasEnded(task) ? 2000 : 0));
  useEffect(() => {
    if (timeline.milestones && !(task.value && hasEnded(task.value))) task.reload();
  }, [timeline.milestones]);
  return { ...task, error: task.error ?? error, timeline };
}

/**
 * The server reads the whole journal to make a trace, so it is asked again only for a new status or view.
 * @param {string} id
 * @param {string | undefined} status `undefined` until the task is known.
 * @param {string} view
 */
export function useTrace(id, status, view) {
  const isKnown = useRef(false);
  isKnown.current = status !== undefined;
  /** @type {() => Promise<Api.Trace | undefined>} */
  const load = async () => (isKnown.current ? get(path`/v1/tasks/${id}/trace`) : undefined);
  const trace = useLoad(load, [id]);
  useEffect(trace.reload, [status, view]);
  return trace;
}
