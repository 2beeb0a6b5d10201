// What is kept of a user.
import assert from "node:assert/strict";
import { confirm, dialog, follow, press, sees } from "../gestures.mjs";

const statement = (page) => page.getByLabel("One short statement");

export const users = {
  async "a user's page has their threads and spend"({ page, visit, api }) {
    await api("/tasks", { agent: "named", user: "梅/mei", thread_id: "mei-1", input: "Who are you?", wait: true });
    await visit("users");
    await follow(page, "梅/mei");
    await sees(page.getByRole("table"), "Who are you?");
    await follow(page, "Spend");
    await sees(page.getByRole("row", { name: "named · mock" }), "0.0006");
  },

  async "editing a memory keeps its mark, and asks before it covers a change made meanwhile"({ page, api, complaints }) {
    await follow(page, "Memories");
    await press(page, "Add a memory");
    await statement(page).fill("对花生过敏");
    await press(page, "Save");
    await press(page, "Edit");
    const [{ id }] = (await api(`/memories?user=${encodeURIComponent("梅/mei")}`)).data;
    await api(`/memories/${id}`, { text: "对杏仁过敏", untrusted: true }, "PATCH");
    await statement(page).fill("对虾过敏");
    await press(page, "Save");
    await sees(page.getByRole("alert"), "对杏仁过敏");
    assert.match(complaints.pop(), /409/);
    await press(page, "Save");
    await sees(page.getByRole("table"), "对虾过敏");
    assert.equal((await api(`/memories/${id}`)).untrusted, true);
    await confirm(page, "Erase");
    await sees(page, "No memories here");
  },

  async "a user is erased once their name is typed"({ page, api }) {
    await follow(page.locator(".tabs"), "Threads");
    await press(page, "Erase this user");
    await page.getByLabel("Type the user's name").fill("梅");
    await press(dialog(page), "Erase");
    await sees(page.getByRole("alert"), "not this user's name");
    await page.getByLabel("Type the user's name").fill("梅/mei");
    await press(dialog(page), "Erase");
    await sees(page, "梅/mei has no threads");
    assert.deepEqual((await api("/tasks?thread_id=mei-1")).data, []);
  },
};
