// Runs before a script. Gives it a console, and returns the function that writes its value as JSON.
(print, maxDepth) => {
  const { stringify } = JSON;

  // Spells out what JSON would drop, turn into null or refuse.
  function plain(value, parents) {
    switch (typeof value) {
      case "undefined": return null;
      case "boolean": return value;
      case "number": return Number.isFinite(value) ? value : String(value);
      case "function": return "[Function]";
      case "object": break;
      default: return String(value).toWellFormed();
    }
    if (value === null) return null;
    if (parents.includes(value)) return "[Circular]";
    if (parents.length >= maxDepth) return "[Too deep]";
    const path = [...parents, value];
    const inner = (item) => plain(item, path);
    if (typeof value.toJSON === "function") return inner(value.toJSON());
    if (value instanceof Error || value instanceof RegExp) return inner(String(value));
    if (value instanceof Promise) return "[Promise]";
    if (Symbol.iterator in value && !(value instanceof Map)) return Array.from(value, inner);
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    return Object.fromEntries(entries.map(([key, item]) => [text(key, path), inner(item)]));
  }

  function text(value, parents) {
    const shown = value === undefined ? "undefined" : plain(value, parents);
    return typeof shown === "string" ? shown : stringify(shown);
  }

  const log = (...values) => print(values.map((value) => text(value, [])).join(" "));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };
  return (value) => stringify(plain(value, []));
}
