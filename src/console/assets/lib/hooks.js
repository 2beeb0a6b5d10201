// Hooks for what changes outside a component: the server, the clock and the tab.
import { get } from "./api.js";
import { messageOf } from "./format.js";
import { useEffect, useRef, useState } from "./ui.js";

/** @template T @typedef {{ value?: T, error?: string, reload: () => void }} Loaded */

export function useIsVisible() {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", update);
    return () => document.removeEventListener("visibilitychange", update);
  }, []);
  return isVisible;
}

/**
 * Loads a value, and again on `reload`. One request is open at a time, and a hidden tab does not poll.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} subject When this changes, the value is dropped and loaded afresh.
 * @param {(value: T | undefined) => number} [pollMs] The pause before the next load, or 0 for none.
 * @returns {Loaded<T>}
 */
export function useLoad(load, subject, pollMs = () => 0) {
  const key = JSON.stringify(subject);
  const [state, setState] = useState(/** @type {{ key?: string, value?: T, error?: string }} */ ({}));
  const reload = useRef(() => {});
  useEffect(() => {
    let [isCurrent, isLoading, isStale, timer] = [true, false, false, 0];
    /** @type {T | undefined} */
    let value;
    async function run() {
      isStale = isLoading;
      if (isLoading) return;
      clearTimeout(timer);
      isLoading = true;
      const error = await load().then((loaded) => void (value = loaded), messageOf);
      isLoading = false;
      if (!isCurrent) return;
      setState({ key, value, error });
      if (isStale) run();
      else if (pollMs(value)) timer = setTimeout(poll, pollMs(value));
    }
    function poll() {
      if (!document.hidden && pollMs(value)) run();
    }
    reload.current = run;
    run();
    document.addEventListener("visibilitychange", poll);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", poll);
    };
  }, [key]);
  return { ...(state.key === key && state), reload: () => reload.current() };
}

/**
 * What a route of the API gives.
 * @template T
 * @param {string} url
 * @param {import("./api.js").Query} [query]
 * @param {(value: T | undefined) => number} [pollMs]
 * @returns {Loaded<T>}
 */
export const useGet = (url, query = {}, pollMs) => useLoad(() => get(url, query), [url, query], pollMs);

/** Follows a value, but changes at most once in `ms`. @template T @param {T} value @param {number} ms @returns {T} */
export function useThrottled(value, ms) {
  const [shown, setShown] = useState(value);
  const changedAt = useRef(0);
  useEffect(() => {
    if (value === shown) return;
    const timer = setTimeout(() => {
      changedAt.current = Date.now();
      setShown(value);
    }, Math.max(0, changedAt.current + ms - Date.now()));
    return () => clearTimeout(timer);
  }, [value, shown]);
  return shown;
}

/** Loads again whenever `signal` changes, and shows the old value meanwhile. @param {{ reload: () => void }} loaded @param {unknown} signal */
export function useReloadOn(loaded, signal) {
  const seen = useRef(signal);
  useEffect(() => {
    if (seen.current !== signal) loaded.reload();
    seen.current = signal;
  }, [signal]);
}

/** The time, which moves on only while `isTicking`. @param {boolean} isTicking */
export function useNow(isTicking) {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTick(Date.now()), 250) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}

/** @param {string} title */
export function useTitle(title) {
  useEffect(() => void (document.title = `${title} · dalsegno`), [title]);
}
