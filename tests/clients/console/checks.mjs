// What a person does in the console, in order. Each check may use the tasks of those before it.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { press, signIn } from "./harness.mjs";

const region = (page, name) => page.getByRole("region", { name, exact: true });
const row = (page, text) => page.getByRole("listbox").getByRole("option").filter({ hasText: text });
const rowNames = (page) => page.locator(".rows .name").allTextContents();
const sees = (scope, text) => scope.getByText(text).first().waitFor();
const follow = (scope, name) => scope.getByRole("link", { name }).first().click();
const taskId = (page) => /#\/tasks\/([^/?]+)/.exec(page.url())[1];

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

export const checks = {
  async "a wrong key is refused, and a right one signs in"({ page, api, complaints }) {
    await signIn(page, "not-a-key");
    await page.getByRole("alert").waitFor();
    assert.match(complaints.pop(), /401/);
    await signIn(page, (await api("/keys", { scopes: ["read", "run", "approve"] })).key);
    await sees(page, "default · read, run, approve");
  },

  async "an empty list leads to a first task"({ page }) {
    await follow(page, "Open the playground");
    await say(page, "Convert 26 °C to Fahrenheit");
    await sees(page.locator(".turn .markdown"), "78.80");
  },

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
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
    const exported = await readFile(await download.path(), "utf8");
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

  async "the inbox denies a call and resolves a doubtful write"({ page, visit, api, mock }) {
    const denied = await api("/tasks", { agent: "shop", input: "Refund 7", wait: true });
    await visit("inbox");
    await press(page, "Deny");
    await page.getByLabel("A reason").fill("太晚了");
    await press(page, "Deny");
    await sees(page, "Nothing waits for you");
    mock.failsNextRefund = true;
    const doubted = await api("/tasks", { agent: "shop", input: "Refund 8" });
    await press(page, "Approve");
    await press(page, "It happened");
    await page.getByLabel("Its result").fill('{"amount": 29}');
    await press(page, "It happened");
    await sees(page, "Nothing waits for you");
    await visit(`tasks/${doubted.id}`);
    await sees(region(page, "Output"), "Refunded 29.");
    await visit(`tasks/${denied.id}`);
    await sees(region(page, "Output"), "太晚了");
  },

  async "a task is steered and cancelled"({ page, visit, api }) {
    await visit(`tasks/${(await api("/tasks", { agent: "shop", input: "Refund 9", wait: true })).id}`);
    await press(page, "Steer");
    await page.getByLabel("A message").fill("Answer in Chinese.");
    await press(page, "Send");
    await row(page, "Answer in Chinese.").waitFor();
    await press(page, "Cancel");
    await press(page, "Cancel the task");
    await sees(region(page, "Output"), "It was cancelled");
  },

  async "markup in an input, arguments, a result and an answer stays inert, and no image loads"({ page, visit, api, mock }) {
    const tag = `<img src="${mock.url}/a.png" onerror="alert(1)">`;
    const input = `Echo ${tag} <script>alert(2)</script>\n\n<iframe src="${mock.url}"></iframe>\n\n` +
      `**bold** ![chart](${mock.url}/b.png) [bait](javascript:alert(3)) [route](#/inbox)`;
    async function isInert(scope) {
      await sees(scope, "<script>alert(2)</script>");
      assert.equal(await page.locator("main :is(img, script, iframe, [onerror], [href^=javascript])").count(), 0);
    }
    const { id } = await api("/tasks", { agent: "shop", input, thread_id: "markup", wait: true });
    await visit("inbox");
    await isInert(page.getByRole("article"));
    await press(page, "Approve");
    await visit(`tasks/${id}`);
    const output = region(page, "Output");
    await isInert(output);
    await isInert(region(page, "Input"));
    assert.equal(await output.locator("strong").innerText(), "bold");
    assert.deepEqual(await output.locator("a[href]", { hasText: /chart|bait|route/ }).allTextContents(), ["[image: chart]"]);
    await row(page, "get_order").click();
    await isInert(region(page, "Result"));
    for (const [route, part] of [["tasks", "table"], [`tasks/${id}/conversation`, ".pane"], ["playground?thread=markup", ".markdown"]]) {
      await visit(route);
      await isInert(page.locator(part));
    }
    const image = [{ type: "image", url: "https://images.invalid/c.png" }];
    await visit(`tasks/${(await api("/tasks", { agent: "shop", input: image, wait: true })).id}`);
    await sees(region(page, "Input"), image[0].url);
    assert.equal(await page.locator("main img").count(), 0);
  },

  async "a thread takes a file and a second turn"({ page, visit }) {
    await visit("playground?agent=shop");
    await page.locator("[type=file]").setInputFiles({ name: "笔记.txt", mimeType: "text/plain", buffer: Buffer.from("青瓷茶壶") });
    await say(page, "Read 笔记.txt");
    await sees(page.locator(".markdown"), "青瓷茶壶");
    await say(page, "Thanks");
    await sees(page, "You said: Thanks");
    await follow(page, "Open the trace");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "笔记.txt")]);
    assert.equal(await readFile(await download.path(), "utf8"), "青瓷茶壶");
  },

  async "a workflow shows its stages and links to its children"({ page, visit }) {
    await visit("playground?agent=greet");
    await page.getByLabel("Input, as JSON").fill('{"names": ["Ann", "小明"]}');
    await press(page, "Run");
    await row(page, "2 items").waitFor();
    const parent = taskId(page);
    await follow(page, "Children (2)");
    await follow(page, "Hello, 小明");
    await sees(region(page, "Output"), "You said: Hello, 小明");
    await follow(page, parent.slice(-8));
    await row(page, "2 items").waitFor();
  },

  async "the list is live, filters, pages and opens by keyboard"({ page, api }) {
    await page.keyboard.type("gt");
    await sees(page.getByRole("table"), "Refund 1042");
    for (let number = 1; number <= 51; number++) {
      await api("/tasks", { agent: "shop", input: `Number ${number}.`, metadata: { batch: "五月" } });
    }
    await sees(page, "Number 51.");
    await page.keyboard.type("/batch=五月\n");
    await page.getByRole("link", { name: "Clear" }).waitFor();
    await follow(page, "Next page");
    await sees(page, "Number 1.");
    assert.equal(await page.locator("tbody tr").count(), 1);
    await follow(page, "Clear");
    await page.getByLabel("Status").selectOption("cancelled");
    await sees(page, "Refund 9");
    await page.getByRole("heading", { name: "Tasks" }).click();
    await page.keyboard.type("j\n");
    await page.getByRole("heading", { name: "Refund 9" }).waitFor();
  },

  async "the overview, agents, memories and schedules show what is stored"({ page, visit, api }) {
    await visit("overview?agent=writer");
    await sees(region(page, "Cost"), "0.0016");
    await visit("agents/shop");
    await sees(region(page, "Tools"), "refund_order");
    await sees(region(page, "Versions that tasks have used"), "current");

    await visit("memories");
    await press(page, "Add a memory");
    await page.getByRole("dialog").getByLabel("User").fill("mei");
    await page.getByLabel("One short statement").fill("对花生过敏");
    await press(page, "Save");
    await press(page, "Edit");
    await page.getByLabel("One short statement").fill("对虾过敏");
    await press(page, "Save");
    await sees(page.getByRole("table"), "对虾过敏");
    await press(page, "Erase");
    await press(page.getByRole("dialog"), "Erase");
    await sees(page, "No memories here");

    await api("/schedules", { id: "new-year", cron: "0 0 1 1 *", agent: "shop", input: "Hello" });
    await visit("schedules");
    await press(page, "Pause");
    await page.getByRole("button", { name: "Resume" }).waitFor();
    assert.equal((await api("/schedules/new-year")).paused, true);
  },

  async "signing out forgets the key"({ page }) {
    await press(page, "Sign out");
    await page.getByLabel("API key").waitFor();
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])), /credentials/);
  },
};
