// Keeps a task and its timeline up to date.
import { path } from "../lib/api.js";
import { followEvents } from "../lib/events.js";
import { messageOf } from "../lib/format.js";
import { useGet, useIsVisible, useReloadOn, useThrottled } from "../lib/hooks.js";
import { hasEnded } from "../lib/task.js";
import { useEffect, useMemo, useState } from "../lib/ui.js";
import { Timeline } from "./timeline.js";

/** However fast events come, the page is drawn no more often than this. */
const REDRAW_MS = 50;
/** The server reads the whole journal to make a trace. */
const TRACE_MS = 1500;

/** @param {string} taskId @param {number} [retries] When this changes, a stream that has ended is taken up again. */
export function useTimeline(taskId, retries = 0) {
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
  }, [timeline, isVisible, retries]);
  return { timeline, error };
}

/** Polling brings what no event of the task announces: what others send it, and that it has been retried. @param {Api.Task} [task] */
const pollMs = (task) => (task && !hasEnded(task) ? 2000 : task?.status === "failed" ? 5000 : 0);

/** @param {string} id */
export function useLiveTask(id) {
  const [retries, setRetries] = useState(0);
  const { timeline, error } = useTimeline(id, retries);
  /** @type {import("../lib/hooks.js").Loaded<Api.Task>} */
  const task = useGet(path`/v1/tasks/${id}`, {}, pollMs);
  const failedAt = task.value?.status === "failed" && task.value.updated_at;
  useEffect(() => (failedAt ? () => setRetries((count) => count + 1) : undefined), [failedAt]);
  const progress = `${timeline.milestones} ${useThrottled(timeline.seq, 500)}`;
  useEffect(() => {
    if (timeline.seq && !(task.value && hasEnded(task.value))) task.reload();
  }, [progress]);
  return { ...task, error: task.error ?? error, timeline };
}

/** It follows the task for as long as it is shown. @param {Api.Task} task @returns {import("../lib/hooks.js").Loaded<Api.Trace>} */
export function useTrace(task) {
  const trace = useGet(path`/v1/tasks/${task.id}/trace`);
  useReloadOn(trace, `${task.status} ${useThrottled(task.updated_at, TRACE_MS)}`);
  return trace;
}
