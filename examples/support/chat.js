// Talks to dalsegno directly, with a token that reaches only this customer's own chats.

/** @typedef {{ id: string, type: string, question?: string, options?: string[] }} Action */

const element = (/** @type {string} */ selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));
const [log, status, input] = ["#log", "#status", "input"].map(element);
const customer = new URLSearchParams(location.search).get("customer") ?? "alice";
const thread = (sessionStorage[customer] ??= crypto.randomUUID());

/** @returns {Promise<{ url: string, chat: string, shop: string }>} */
const signIn = async () => (await fetch("/sessions", { method: "POST", body: JSON.stringify({ customer }) })).json();
let session = await signIn();
/** Set while a question waits for its answer. @type {((text: string) => Promise<unknown>) | null} */
let answer = null;

/** @param {string} path @param {object} [body] @returns {Promise<Response>} */
async function request(path, body, mayRenew = true) {
  const headers = { authorization: `Bearer ${session.chat}` };
  const response = await fetch(`${session.url}/v1${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (response.status === 401 && mayRenew) {
    session = await signIn();
    return request(path, body, false);
  }
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

/** @param {string} speaker @param {string} text */
const say = (speaker, text) => log.appendChild(Object.assign(document.createElement("p"), { className: speaker, textContent: text }));

/** Sees to what the task waits for now. @param {string} id */
async function attend(id) {
  /** @type {Action[]} */
  const actions = (await (await request(`/tasks/${id}`)).json()).required_actions;
  const decide = (/** @type {Action} */ action, /** @type {object} */ body) => request(`/tasks/${id}/actions/${action.id}`, body);
  const [credential, question] = ["credential", "question"].map((type) => actions.find((action) => action.type === type));
  const button = (/** @type {string} */ text) =>
    Object.assign(document.createElement("button"), { textContent: text, onclick: () => send(text) });
  answer = question ? (result) => decide(question, { decision: "result", result }) : null;
  status.replaceChildren(...(question?.options ?? []).map(button));
  if (credential) {
    session = await signIn();
    await decide(credential, { decision: "retry", value: session.shop });
  } else if (actions.length && !question) {
    status.textContent = "Waiting for a manager…";
  }
}

/** The task's events until it ends, through any break in the connection. @param {string} id */
async function* events(id) {
  for (let after = 0; ; await new Promise((resolve) => setTimeout(resolve, 1000))) {
    const response = await request(`/tasks/${id}/events?after=${after}`).catch(() => null);
    if (response?.status === 204) return;
    const reader = response?.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; (chunk = (await reader?.read().catch(() => null))?.value); ) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() ?? "";
      for (const event of lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)))) {
        after = event.seq ?? after;
        yield event;
      }
    }
  }
}

/** @param {{ id: string, input: string }} task */
async function show({ id, input }) {
  say("customer", input);
  let reply = say("agent", "");
  for await (const event of events(id)) {
    if (event.type === "model.started") reply = say("agent", "");
    if (event.type === "model.delta") reply.textContent = (event.replace ? "" : reply.textContent) + event.text;
    if (event.action?.question) say("agent", event.action.question);
    if (event.type.startsWith("action.")) await attend(id).catch(complain);
    if (event.stop_reason) return void (reply.textContent = event.output ?? "Sorry, that did not work.");
  }
}

/** @param {string} text */
async function send(text) {
  if (answer) {
    say("customer", text);
    return answer(text).catch(complain);
  }
  const task = { agent: "support", input: text, thread_id: thread, secrets: { shop: session.shop } };
  return request("/tasks", task).then((response) => response.json()).then(show).catch(complain);
}

/** @param {Error} error */
function complain(error) {
  status.textContent = error.message;
}

element("form").onsubmit = (event) => {
  event.preventDefault();
  send(input.value);
  input.value = "";
};
for (const task of (await (await request(`/tasks?thread_id=${thread}`)).json()).data.reverse()) await show(task);
