// Runs before a script in code mode. Gives it `tools`, and a clock and random numbers that are the same in every run.
// Returns the function that settles a call.
(send, random, startedAt, input) => {
  const { parse, stringify } = JSON;
  const RealDate = Date;
  const waiting = new Map();
  let now = startedAt;

  Math.random = random;
  RealDate.now = () => now;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => new RealDate(now).toString(),
    construct: (target, values, kind) => Reflect.construct(target, values.length ? values : [now], kind),
  });
  globalThis.performance = { now: () => now - startedAt, timeOrigin: startedAt };
  if (input !== undefined) globalThis.input = parse(input);

  class ToolError extends Error {}
  ToolError.prototype.name = "ToolError";

  // JSON would silently send another value in place of these.
  function exact(key, value) {
    if (typeof value === "bigint") return String(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Promise) throw new TypeError(`the argument "${key}" is a promise; await it first`);
    if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
      throw new TypeError(`the argument "${key}" is ${value}, which is no exact number`);
    }
    return value;
  }

  const caller = (name) => (values = {}) => {
    const index = send(name, stringify(values, exact) ?? "null");
    if (index === undefined) throw new RangeError("too many calls");
    // It is made now, so that it has the line of the call.
    const error = new ToolError();
    return new Promise((resolve, reject) => waiting.set(index, { name, error, resolve, reject }));
  };
  // Any name is a call, since the gate alone decides what exists.
  const isName = (name) => typeof name === "string" && name !== "then" && name !== "toJSON";
  globalThis.tools = new Proxy({}, { get: (_, name) => (isName(name) ? caller(name) : undefined) });

  return (index, at, result, code, message) => {
    const { name, error, resolve, reject } = waiting.get(index);
    waiting.delete(index);
    now = Math.max(now, at);
    if (code === undefined) resolve(parse(result));
    else reject(Object.assign(error, { message: `${name} failed with ${code}: ${message}`, code, result: parse(result) }));
  };
}
