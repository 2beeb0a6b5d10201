// The page of one task. Each check goes on where the one before it stopped.
import assert from "node:assert/strict";
import { downloaded, follow, press, region, row, rowNames, say, sees, signIn, taskId } from "../gestures.mjs";

export const task = {
  async "an answer streams, and survives a reload half-way"({ page, visit, mock }) {
    const release = mock.hold("/chat/completions");
    await visit("playground?agent=writer");
    await sees(page, "Talk to writer");
    await say(page, "六乘以七是多少？");
    await sees(page, "The first half,");
    await page.reload();
    await sees(page, "The first half,");
    await follow(page, "Open the trace");
    await sees(region(page, "Output"), "The first half,");
    release();
    await sees(page.locator(".task-heading"), "completed");
    assert.equal((await region(page, "Output").locator(".markdown").innerText()).trim(), "The first half, 然后是后一半。");
  },

  async "a trace shows tokens, thinking, the exact request and repairs"({ page }) {
    await region(page, "Tokens per step").locator("canvas").waitFor();
    await sees(region(page, "Diagnosis"), "repaired");
    const details = region(page, "Details");
    await row(page, "Step 1").click();
    await details.getByText("Thinking").click();
    await sees(details, "I had better work it out.");
    await details.getByText("Exact request").click();
    await sees(details, '"六乘以七是多少？"');
    await page.getByRole("listbox").press("ArrowDown");
    await page.reload();
    await sees(region(page, "Arguments as the model wrote them"), "{'expression': '6 * 7'}");
    await sees(region(page, "Arguments after repair"), '"expression": "6 * 7"');
    await sees(region(page, "Result"), "42");
  },

  async "a task reloaded in the middle of a call goes on, with each row once"({ page, visit, mock }) {
    const release = mock.hold("/orders");
    await visit("playground?agent=shop");
    await say(page, "Refund 1042");
    await follow(page, "Open the trace");
    await row(page, "get_order").waitFor();
    await page.reload();
    await row(page, "get_order").waitFor();
    assert.deepEqual(await rowNames(page), ["shop", "Step 1", "get_order"]);
    release();
    await row(page, "refund_order").getByText("waiting").waitFor();
    assert.deepEqual(await rowNames(page), ["shop", "Step 1", "get_order", "Step 2", "refund_order"]);
  },

  async "a weak key is offered only what it may do, and is signed out when revoked"({ page, api, newPage }) {
    const [reader, complaints] = [await api("/keys", { scopes: ["read"] }), []];
    const weak = await newPage(complaints);
    await weak.goto(page.url());
    await signIn(weak, reader.key);
    await sees(weak, "This key lacks the approve scope.");
    const rights = { Approve: false, Deny: false, Steer: false, Cancel: false, Fork: false, Replay: true, Export: true };
    for (const [name, isAllowed] of Object.entries(rights)) {
      assert.equal(await weak.getByRole("button", { name, exact: true }).isEnabled(), isAllowed, name);
    }
    assert.deepEqual(complaints, []);
    await api(`/keys/${reader.id}`, undefined, "DELETE");
    await sees(weak, "It may have been revoked.");
    await signIn(weak, (await api("/keys", { scopes: ["run"] })).key);
    await sees(weak, "This key cannot read");
    await weak.close();
  },

  async "an approval runs the call once"({ page, mock }) {
    assert.deepEqual(mock.refunds, []);
    await press(page, "Approve");
    await sees(region(page, "Output"), "Refunded 30.");
    assert.deepEqual(mock.refunds, [{ amount: 30 }]);
  },

  async "a stream that breaks off goes on after its last whole event"({ page }) {
    async function breakOff(route) {
      const events = await (await route.fetch()).text();
      await route.fulfill({ contentType: "text/event-stream", body: events.slice(0, events.indexOf('"envelope"')) });
    }
    await page.route(/\/events\?/, breakOff, { times: 1 });
    await Promise.all([page.waitForRequest(/\/events\?.*after=/), page.reload()]);
    await row(page, "Step 3").waitFor();
    assert.deepEqual(await rowNames(page), ["shop", "Step 1", "get_order", "Step 2", "refund_order", "Step 3"]);
  },

  async "a task replays and exports"({ page }) {
    await press(page, "Replay");
    await press(page, "Run the replay");
    await sees(page, "Identical");
    await page.getByLabel("Run it under").selectOption("counter");
    await press(page, "Run the replay");
    await sees(page, "It diverges in step 1");
    await press(page, "Close");
    await press(page, "Export");
    await page.getByLabel("regular expression").fill("Refund 1042");
    const exported = await downloaded(page, "Download");
    assert.ok(exported.includes("refund_order") && !exported.includes("Refund 1042"));
  },

  async "a fork with edited arguments stands beside its origin"({ page, api, mock }) {
    const origin = taskId(page);
    await row(page, "Step 1").click();
    await press(page, "Fork after");
    await press(page, "Start the fork");
    await press(page, "Edit and approve");
    await page.getByLabel("The arguments").fill("{amount");
    await press(page, "Approve as edited");
    await sees(page, "not valid JSON");
    await page.getByLabel("The arguments").fill('{"amount": 12}');
    await press(page, "Approve as edited");
    await sees(region(page, "Fork"), "Refunded 12.");
    await sees(region(page, "Origin"), "Refunded 30.");
    const fork = (await api(`/tasks/${taskId(page)}`)).forked_from;
    assert.deepEqual([fork.task_id, fork.after_step, mock.refunds.at(-1)], [origin, 1, { amount: 12 }]);
  },

  async "a task is steered and cancelled"({ page, visit, api }) {
    await visit(`tasks/${(await api("/tasks", { agent: "shop", input: "Refund 9", wait: true })).id}`);
    await press(page, "Steer");
    await page.getByLabel("A message").fill("Answer in Chinese.");
    await press(page, "Send");
    await row(page, "You said: Answer in Chinese.").waitFor();
    await press(page, "Cancel");
    await press(page, "Cancel the task");
    await sees(region(page, "Output"), "It was cancelled");
  },
};
