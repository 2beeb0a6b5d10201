// AG-UI, through the official client, which also verifies the order of events.

import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";

const [url, key] = process.argv.slice(2);

function asking(content, apiKey = key) {
  return new HttpAgent({
    url: `${url}/v1/agents/test/ag-ui`,
    headers: { Authorization: `Bearer ${apiKey}` },
    initialMessages: [{ id: "1", role: "user", content }],
  });
}

async function run(agent, parameters = {}) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events;
}

const calculating = asking("calculate");
const events = await run(calculating);
assert.ok(events.filter(({ type }) => type === "TEXT_MESSAGE_CONTENT").length >= 1);
const [, call, result, answer] = calculating.messages;
assert.deepEqual(
  [call.toolCalls[0].function.name, result.content, answer.content],
  ["calculator", "42", "答案 is 42 exactly"],
);
calculating.addMessage({ id: "2", role: "user", content: "history" });
await run(calculating);
assert.equal(calculating.messages.at(-1).content, "calculate history");

const planning = asking("plan");
planning.setState({ page: "home" });
await run(planning);
assert.deepEqual([planning.state.page, planning.state.plan.todo], ["home", ["查订单"]]);

const locating = asking("locate");
const tools = [{ name: "locate", description: "Where the user is.", parameters: { type: "object" } }];
const [toolCallId] = (await run(locating, { tools })).at(-1).outcome.pendingToolCallIds;
locating.addMessage({ id: "2", role: "tool", toolCallId, content: "成都" });
await run(locating, { tools });
assert.deepEqual(
  locating.messages.map(({ role }) => role),
  ["user", "assistant", "tool", "assistant"],
);
assert.equal(locating.messages.at(-1).content, "You are in 成都");

const refunding = asking("refund");
const [interrupt] = (await run(refunding)).at(-1).outcome.interrupts;
await run(refunding, { resume: [{ interruptId: interrupt.id, status: "resolved", payload: { approved: true, editedArgs: { amount: 3 } } }] });
assert.deepEqual([interrupt.reason, Object.keys(interrupt.responseSchema.properties)], ["tool_call", ["approved", "editedArgs"]]);
assert.match(refunding.messages.at(-2).content, /"amount":3/);
assert.equal(refunding.messages.at(-1).content, "Refunded");

assert.equal((await run(asking("fail"))).at(-1).code, "model_rejected");
await assert.rejects(run(asking("calculate", "wrong")), /401/);

const slow = asking("slow");
let taskId;
await slow.runAgent(
  {},
  {
    onRunStartedEvent: ({ event }) => void (taskId = event.metadata.task_id),
    onTextMessageContentEvent: () => slow.abortRun(),
  },
);
const journal = await fetch(`${url}/v1/tasks/${taskId}/events`, { headers: { Authorization: `Bearer ${key}` } });
assert.match(await journal.text(), /task\.cancelled/);
console.log("passed");
