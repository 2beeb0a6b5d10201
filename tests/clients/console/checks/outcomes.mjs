// What a card says once its action has closed.
import assert from "node:assert/strict";
import { button, cards, press, sees } from "../gestures.mjs";

const DECISION = /\/actions\/.+/;

/** Opens the inbox on one new refund, and gives the path at which it is decided. */
async function showRefund({ page, visit, api }, agent = "till") {
  await visit(`inbox?agent=${agent}`);
  const task = await api("/tasks", { agent, input: "Refund 3", wait: true });
  await cards(page).waitFor();
  return `/tasks/${task.id}/actions/${task.required_actions[0].id}`;
}

export const outcomes = {
  async "a Deny that lost to another approver says so"({ page, visit, api, complaints }) {
    const decision = await showRefund({ page, visit, api });
    async function overtake(route) {
      await api(decision, { decision: "approve", arguments: { amount: 17 } });
      await route.continue();
    }
    await page.route(DECISION, overtake, { times: 1 });
    await press(page, "Deny");
    await press(page, "Deny");
    await sees(cards(page).getByRole("alert"), "Your decision did not count. Approved as edited by someone else.");
    await sees(cards(page), '"amount": 17');
    assert.match(complaints.pop(), /409/);
  },

  async "a decision that the server refuses says why, and leaves the action open"({ page, visit, api, complaints }) {
    await showRefund({ page, visit, api });
    await press(page, "Edit and approve");
    await page.getByLabel("The arguments").fill('{"amount": "all of it"}');
    await press(page, "Approve as edited");
    await sees(cards(page).getByRole("alert"), /Your decision was not taken: .*amount/);
    assert.match(complaints.pop(), /status of 4\d\d/);
    await page.getByLabel("The arguments").fill('{"amount": 5}');
    await press(page, "Approve as edited");
    await sees(cards(page), "Approved as edited by you.");
  },

  async "a child's action that is decided elsewhere says so on its parent's page"({ page, visit, api }) {
    const { id } = await api("/tasks", { workflow: "refunds", input: {} });
    await visit(`tasks/${id}`);
    await cards(page).waitFor();
    const [action] = (await api(`/tasks/${id}`)).required_actions;
    await api(`/tasks/${action.child_id}/actions/${action.id}`, { decision: "deny", reason: "Too late" });
    await sees(cards(page), "Denied by someone else. Their reason: Too late");
  },

  async "a decision that failed to send can be made again"({ page, visit, api, complaints }) {
    await showRefund({ page, visit, api });
    await page.route(DECISION, (route) => route.abort(), { times: 1 });
    await press(page, "Approve");
    await sees(cards(page).getByRole("alert"), "Failed to send");
    assert.match(complaints.pop(), /ERR_FAILED/);
    await press(page, "Deny");
    await press(page, "Deny");
    await sees(cards(page), "Denied by you.");
    assert.equal(await page.getByRole("alert").count(), 0);
  },

  async "a decision whose answer was lost is not put down to someone else"({ page, visit, api, complaints }) {
    await showRefund({ page, visit, api });
    await page.route(DECISION, (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await press(page, "Approve");
    await sees(cards(page), "Approved, probably by you");
    assert.match(complaints.pop(), /ERR_FAILED/);
  },

  async "an action that expires stays until it is cleared"({ page, visit, api }) {
    await showRefund({ page, visit, api }, "hasty");
    await sees(cards(page), "Expired: nobody decided in time.");
    assert.equal(await button(page, "Approve").count(), 0);
    await press(page, "Clear closed cards");
    await page.getByRole("heading", { name: "Nothing here matches" }).waitFor();
  },

  async "an action that is pushed off the page is not shown as closed"({ page, visit, api, mock }) {
    const release = mock.hold("/orders");
    await api("/tasks", { agent: "till", input: "Refund 4" });
    for (let number = 0; number < 50; number++) await api("/tasks", { agent: "till", input: "Two refunds", wait: true });
    await visit("inbox?agent=till");
    await sees(page, "100 waiting");
    release();
    await sees(page, "101+ waiting");
    await api("/tasks/cancel", { agent: "till" });
    await sees(cards(page), "Cancelled: the task stopped first.");
    await sees(page, "Nothing here matches");
  },
};
