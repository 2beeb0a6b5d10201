// The playground, the list of tasks and the other pages.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { follow, press, region, row, say, sees, taskId } from "../gestures.mjs";

export const pages = {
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

  async "a search tells a task's UUID from a thread's"({ page, visit, api }) {
    const task = await api("/tasks", { agent: "shop", input: "In a thread", thread_id: crypto.randomUUID(), wait: true });
    await visit("tasks");
    await page.getByRole("searchbox").fill(task.thread_id);
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "Clear" }).waitFor();
    await sees(page.getByRole("table"), "In a thread");
    await page.getByRole("searchbox").fill(task.id);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "In a thread" }).waitFor();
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
};
