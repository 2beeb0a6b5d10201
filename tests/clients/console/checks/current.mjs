// What is shown of a task is true, and keeps up with it.
import assert from "node:assert/strict";
import { cards, confirm, dialog, follow, press, region, say, sees, signIn, taskId } from "../gestures.mjs";

export const current = {
  async "a message shows as pending while the model is slow, and the conversation keeps up"({ page, visit, api, mock }) {
    const release = mock.hold("/chat/completions");
    await visit(`tasks/${(await api("/tasks", { agent: "writer", input: "Slowly" })).id}/conversation`);
    await sees(page, "The first half,");
    await press(page, "Steer");
    await page.getByLabel("A message").fill("请简短一些");
    await press(dialog(page), "Send");
    await sees(page.locator(".pending"), "请简短一些");
    release();
    await sees(page.locator(".task-heading"), "completed");
    await sees(page.locator(".pane"), "然后是后一半");
    assert.equal(await page.locator(".pending").count(), 0);
  },

  async "a cancel shows while a write holds it up, and the turn then shows the edited refund that was paid"({ page, visit, mock }) {
    await visit("playground?agent=shop");
    await say(page, "Refund 31");
    await press(page, "Edit and approve");
    await page.getByLabel("The arguments").fill('{"amount": 17}');
    const release = mock.hold("/refunds");
    await press(page, "Approve as edited");
    await sees(page.locator(".call-line", { hasText: "refund_order" }), "running");
    await press(page, "Cancel");
    await sees(page, "It has been asked to stop.");
    release();
    await sees(page, "It was cancelled");
    await page.reload();
    await sees(page.locator(".call-line", { hasText: "refund_order" }), "17");
    await follow(page, "Open the trace");
    await follow(page, "Conversation");
    await sees(page.locator(".pane"), '"amount": 17');
    await sees(page.locator(".pane"), 'The model had asked for: {"amount":30}');
  },

  async "a child's failure shows on its parent"({ page, visit, api }) {
    await visit(`tasks/${(await api("/tasks", { workflow: "doomed", input: {}, wait: true })).id}`);
    await sees(page, "1 child task failed");
  },

  async "a fork runs under other instructions"({ page, visit, api }) {
    await api("/agents", { name: "named", model: "mock", instructions: "You are Old Li." });
    const origin = await api("/tasks", { agent: "named", input: "Who are you?", wait: true });
    await visit(`tasks/${origin.id}`);
    await press(page, "Fork");
    await page.getByLabel("Steps to keep").fill("0");
    await page.getByLabel("Give it other instructions").check();
    await dialog(page).getByRole("textbox", { name: "Instructions" }).fill("You are Young Li.");
    await press(page, "Start the fork");
    await sees(region(page, "Fork"), "You are Young Li.");
    await sees(region(page, "Origin"), "You are Old Li.");
    assert.notEqual(taskId(page), origin.id);
  },

  async "a failed task is retried"({ page, visit, api, mock }) {
    mock.refusesModel = true;
    const { id } = await api("/tasks", { agent: "named", input: "Who are you?", wait: true });
    mock.refusesModel = false;
    await visit(`tasks/${id}`);
    await confirm(page, "Retry", "Retry the task");
    await sees(region(page, "Output"), "You are Old Li.");
  },

  async "an approval that follows a retry is shown as approved"({ page, visit, api }) {
    const { id } = await api("/tasks", { agent: "brief", input: "Refund 8", wait: true });
    await api(`/tasks/${id}/retry`, {});
    await visit(`tasks/${id}`);
    await sees(cards(page), "Needs approval");
    const [action] = (await api(`/tasks/${id}`)).required_actions;
    await api(`/tasks/${id}/actions/${action.id}`, { decision: "approve", by: "Ms Wang" });
    await sees(cards(page), "Approved by Ms Wang.");
  },

  async "on a phone, the inbox says who asked what, and takes an answer and a credential"({ url, api, newPage, operatorKey, complaints }) {
    const { id } = await api("/tasks", { agent: "clerk", user: "李雷", input: "My points, please", wait: true });
    const phone = await newPage(complaints, { viewport: { width: 375, height: 700 } });
    await signIn(phone, operatorKey);
    await sees(phone, "Sign out");
    await phone.goto(`${url}/#/inbox?agent=clerk&type=approval`);
    await sees(phone, "Nothing here matches");
    await phone.goto(`${url}/#/inbox?agent=clerk`);
    for (const text of ["李雷", "My points, please", "For which year?"]) await sees(cards(phone), text);
    await press(phone, "2026");
    await press(phone, "Enter it");
    await phone.getByLabel("The secret").fill("token-of-li-lei");
    await press(phone, "Enter it");
    await sees(phone, "Sent again by you.");
    await phone.goto(`${url}/#/tasks/${id}`);
    await sees(region(phone, "Output"), "Found the points of 2026.");
    await phone.close();
  },
};
