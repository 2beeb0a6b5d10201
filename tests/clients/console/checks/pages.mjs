// The playground, the list of tasks and the other pages.
import assert from "node:assert/strict";
import { downloaded, follow, press, region, row, say, sees, signIn, taskId, textFile } from "../gestures.mjs";

export const pages = {
  async "a thread takes a file and a second turn"({ page, visit }) {
    await visit("playground?agent=shop");
    await page.locator("[type=file]").setInputFiles(textFile("笔记.txt", "青瓷茶壶"));
    await say(page, "Read 笔记.txt");
    await sees(page.locator(".markdown"), "青瓷茶壶");
    await say(page, "Thanks");
    await sees(page, "You said: Thanks");
    assert.equal(await downloaded(page, "笔记.txt"), "青瓷茶壶");
  },

  async "a thread is found by its user, and goes on under that user and its agent"({ page, visit, api }) {
    await api("/tasks", { agent: "guide", user: "王芳", thread_id: "fang-1", input: "第一个问题", wait: true });
    await visit("playground?agent=shop&user=bob");
    await sees(page, "Talk to shop");
    await page.keyboard.type("gh");
    await page.getByLabel("A user's whole name").fill("王芳");
    await page.keyboard.press("Enter");
    await follow(page.getByRole("table"), "第一个问题");
    await sees(page, "You said: 第一个问题");
    assert.deepEqual([await page.getByLabel("User").inputValue(), await page.getByLabel("Agent").inputValue()], ["王芳", "guide"]);
    await say(page, "第二个问题");
    await sees(page, "You said: 第二个问题");
    const [{ user, agent }] = (await api("/tasks?thread_id=fang-1")).data;
    assert.deepEqual([user, agent], ["王芳", "guide"]);
  },

  async "a workflow's blank fields are not sent over their defaults"({ page, visit, api }) {
    await visit("playground?agent=order");
    await page.getByLabel("item").fill("茶壶");
    await press(page, "Run");
    await sees(region(page, "Output"), "Order 茶壶");
    assert.deepEqual((await api(`/tasks/${taskId(page)}`)).input, { item: "茶壶" });
  },

  async "a workflow shows its stages and links to its children"({ page, visit }) {
    await visit("playground?agent=greet");
    await page.getByLabel("names").fill('["Ann", "小明"]');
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
    await sees(page, "metadata (shown)");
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

  async "a search finds ids, users, words and children, and says which it shows"({ page, visit, api }) {
    const task = await api("/tasks", { agent: "shop", input: "In a thread", user: "ann", thread_id: crypto.randomUUID(), wait: true });
    await visit("tasks");
    async function finds(text, meaning, input) {
      await page.getByRole("searchbox").fill(text);
      await page.keyboard.press("Enter");
      await sees(page, `“${text}” was searched as`);
      await sees(page, `${meaning} (shown)`);
      await sees(page.getByRole("table"), input);
    }
    await finds(task.thread_id, "a thread's id", "In a thread");
    await finds(task.id, "a task's id", "In a thread");
    await finds("第二个", "words in the input or the answer", "第二个问题");
    await finds("ann", "a user's name", "In a thread");
    await follow(page, "words in the input or the answer (other tasks)");
    await sees(page.getByRole("table"), "Hello, Ann");
  },

  async "the overview goes by the viewer's days, keeps its period in links, and knows no cost that is unknown"({ url, api, newPage, operatorKey, complaints }) {
    await api("/agents", { name: "unpriced", model: "unpriced", instructions: "You are Old Li." });
    await api("/tasks", { agent: "unpriced", input: "Who are you?", wait: true });
    const page = await newPage(complaints, { timezoneId: "Asia/Kathmandu" });
    await signIn(page, operatorKey);
    await sees(page, "Sign out");
    await page.goto(`${url}/#/overview?agent=writer`);
    await sees(region(page, "Cost"), "0.0016");
    await page.goto(`${url}/#/overview?agent=unpriced&range=month`);
    await sees(region(page, "Cost"), "not known");
    await follow(page.getByRole("table"), "unpriced");
    await sees(page, /Since .*12:00:00\sAM/);
    assert.match(decodeURIComponent(page.url()), /since=.*T18:15:00/);
    await page.close();
  },

  async "a schedule is paused though its agent is gone, and deliveries are filtered"({ page, visit, api }) {
    await api("/agents", { name: "seasonal", model: "script" });
    await api("/schedules", { id: "new-year", cron: "0 0 1 1 *", agent: "seasonal", input: "Hello" });
    await api("/agents/seasonal", undefined, "DELETE");
    const [first, second] = await Promise.all([1, 2].map(() => api("/tasks", { agent: "shop", input: "Hello", webhook: "ops", wait: true })));
    await visit("schedules");
    await press(page, "Pause");
    await page.getByRole("button", { name: "Resume" }).waitFor();
    assert.equal((await api("/schedules/new-year")).paused, true);

    await sees(page, second.id.slice(-8));
    await page.getByLabel("A task's whole id").fill(first.id);
    await page.keyboard.press("Enter");
    await page.getByText(second.id.slice(-8)).waitFor({ state: "detached" });
    await sees(page, first.id.slice(-8));
    await page.getByLabel("Status").selectOption("failed");
    await sees(page, "No delivery matches.");
  },
};
