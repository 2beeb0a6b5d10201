// Vercel's AI SDK with its default provider. `useChat` is a React hook around the class that is driven here.
import assert from "node:assert/strict";
import { createOpenAI } from "@ai-sdk/openai";
import {
  AbstractChat, convertToModelMessages, DefaultChatTransport, generateText, lastAssistantMessageIsCompleteWithToolCalls, stepCountIs, streamText, tool,
} from "ai";
import { z } from "zod";

const [url, apiKey] = process.argv.slice(2);
const model = createOpenAI({ baseURL: `${url}/v1`, apiKey })("test");
const locate = { description: "Where the user is.", inputSchema: z.object({}) };

/** What an application's chat route does. */
async function route(_url, { body }) {
  const messages = await convertToModelMessages(JSON.parse(body).messages);
  return streamText({ model, messages, tools: { locate: tool(locate) } }).toUIMessageStreamResponse();
}

class Chat extends AbstractChat {}
const state = {
  status: "ready",
  messages: [],
  pushMessage: (message) => state.messages.push(message),
  popMessage: () => state.messages.pop(),
  replaceMessage: (index, message) => (state.messages[index] = message),
  snapshot: (value) => structuredClone(value),
};
const chat = new Chat({
  state,
  transport: new DefaultChatTransport({ fetch: route }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
  onToolCall: ({ toolCall }) => void chat.addToolOutput({ tool: "locate", toolCallId: toolCall.toolCallId, output: "成都" }),
  onError: (error) => assert.fail(error),
});

async function turn(text) {
  await chat.sendMessage({ text });
  return chat.lastMessage.parts.findLast(({ type }) => type === "text")?.text;
}
assert.equal(await turn("calculate"), "答案 is 42 exactly");
assert.equal(await turn("locate"), "You are in 成都");
assert.equal(await turn("history"), "calculate locate history");

const tools = { locate: tool({ ...locate, execute: async () => "北京" }) };
assert.equal((await generateText({ model, tools, prompt: "locate", stopWhen: stepCountIs(3) })).text, "You are in 北京");
await assert.rejects(generateText({ model, prompt: "fail" }), /model_rejected/);
console.log("passed");
