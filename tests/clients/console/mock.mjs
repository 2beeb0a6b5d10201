// The shop that the tools call, and a model that streams. A test holds a reply back to see a task half-way.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export async function startMock() {
  const holds = new Map();
  const mock = {
    /** The bodies of the refunds that were sent. */
    refunds: [],
    failsNextRefund: false,
    refusesModel: false,
    /** Holds back the replies on a path until the function that it returns is called. */
    hold(path) {
      let release;
      holds.set(path, new Promise((resolve) => (release = resolve)));
      return release;
    },
  };

  /** Unless it is asked its name or a mood: first a call with arguments that need repair, then an answer in two halves. */
  async function reply(messages, response) {
    const send = (delta, finish_reason, usage) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
    const usage = { prompt_tokens: 100 * messages.length, completion_tokens: 20 };
    response.setHeader("Content-Type", "text/event-stream");
    const { role, content } = messages.at(-1);
    if (role === "user" && content.includes("Who are you?")) {
      send({ content: /You are \w+ Li\./.exec(messages[0].content)[0] }, "stop", usage);
    } else if (role === "user" && content.includes("Rate: ")) {
      send({ content: JSON.stringify({ mood: content.includes("好") ? "good" : "bad" }) }, "stop", usage);
    } else if (role === "user") {
      const call = { index: 0, id: "sum", function: { name: "calculator", arguments: "{'expression': '6 * 7'}" } };
      send({ reasoning_content: "I had better work it out." });
      send({ tool_calls: [call] }, "tool_calls", usage);
    } else {
      send({ content: "The first half, " });
      await holds.get("/chat/completions");
      send({ content: "然后是后一半。" }, "stop", usage);
    }
    response.end("data: [DONE]\n\n");
  }

  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (request.url === "/chat/completions" && mock.refusesModel) return response.writeHead(400).end("{}");
    if (request.url === "/chat/completions") return reply(body.messages, response);
    await holds.get(request.url);
    if (request.url === "/refunds") {
      mock.refunds.push(body);
      response.statusCode = mock.failsNextRefund ? 500 : 200;
      mock.failsNextRefund = false;
    }
    response.end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(mock, { url: `http://127.0.0.1:${server.address().port}` });
}
