// A task's event stream, read with fetch because EventSource cannot send a key.
import { ApiError, path, request, withQuery } from "./api.js";
import { parseJson } from "./json.js";
import { endsTask } from "./task.js";

const RECONNECT_MS = 1000;

/** The events of each chunk that arrives. @param {Response} response @returns {AsyncGenerator<Api.Event[]>} */
async function* batches(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (unfinishedLine + value).split("\n");
    unfinishedLine = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data:")).map((line) => parseJson(line.slice("data:".length)));
  }
}

/**
 * Delivers each event once and in order, across lost connections, until the task ends or `signal` aborts.
 * @param {string} taskId
 * @param {number} after The last event that the caller already has.
 * @param {AbortSignal} signal
 * @param {(events: Api.Event[]) => void} onEvents
 */
export async function followEvents(taskId, after, signal, onEvents) {
  while (!signal.aborted) {
    try {
      const url = withQuery(path`/v1/tasks/${taskId}/events`, { include: "thinking", after });
      const response = await request(url, { signal });
      if (response.status === 204) return;
      let hasEnded = false;
      for await (const events of batches(response)) {
        if (signal.aborted) return;
        after = events.findLast((event) => event.seq)?.seq ?? after;
        onEvents(events);
        hasEnded = events.length ? events.slice(-1).some(endsTask) : hasEnded;
      }
      // A failure is followed by more if the task was retried, so only the end of the stream tells.
      if (hasEnded) return;
    } catch (error) {
      if (error instanceof ApiError && !error.isTransient) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
