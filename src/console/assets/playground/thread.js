// Reading a thread's turns, and adding one.
import { get, send } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { hasEnded } from "../lib/task.js";
import { uploadAll } from "./attachments.js";

const TURNS_SHOWN = 50;

export function newThreadId() {
  const random = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) => byte.toString(16).padStart(2, "0"));
  return `chat-${random.join("")}`;
}

/** Newest first. Others may add to a thread, so even one that is at rest is polled. @param {string | undefined} thread */
export function useTurns(thread) {
  /** @type {() => Promise<Api.Page<Api.Task>>} */
  const load = async () => (thread ? get("/v1/tasks", { thread_id: thread, limit: TURNS_SHOWN }) : { data: [], has_more: false });
  return useLoad(load, [thread], (page) => (page?.data.every(hasEnded) ? 10_000 : 2000));
}

/** @param {{ agent: string, thread: string, user?: string }} to @param {string} input @param {File[]} [files] */
export const addTurn = async ({ agent, thread, user }, input, files = []) =>
  send("POST", "/v1/tasks", { agent, input, user, thread_id: thread, files: await uploadAll(files) });
