// Deciding what tasks wait for.
import { follow, press, region, say, sees } from "../gestures.mjs";

export const actions = {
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

  async "a script's calls show where their arguments stand, and are approved together"({ page, visit, api }) {
    const { id } = await api("/tasks", { workflow: "settle", input: { amount: 12 }, wait: true });
    await visit(`tasks/${id}`);
    await sees(page, "amount: in the user's words");
    await sees(page, "amount: made by the model");
    await press(page, "Decide all 2 together");
    await press(page, "Approve all 2");
    await sees(region(page, "Output"), "Settled.");
    await page.getByText("↳ refund_order").nth(1).waitFor();
  },

  async "a client tool is given text or JSON, but not broken JSON, or reports a failure"({ page, visit, api }) {
    async function answer(choice, text) {
      await press(page, choice);
      await page.getByRole("article").getByRole("textbox").fill(text);
      await press(page, choice);
    }
    const ask = () => api("/tasks", { agent: "guide", input: "Where am I?", wait: true });
    const { id } = await ask();
    await visit("inbox");
    await follow(page, "Client tools");
    await page.locator("[aria-current=true]", { hasText: "Client tools" }).waitFor();
    await answer("Give a result", '{"city": "杭州"');
    await sees(page.getByRole("alert"), "not valid JSON");
    await press(page, "Back");
    await page.getByRole("alert").waitFor({ state: "detached" });
    await answer("Give a result", '{"city":"杭州","cell":12345678901234567890}');
    await sees(page, "Nothing here matches");
    await visit(`tasks/${id}?row=step-1-1`);
    await sees(region(page, "Result"), '"cell": 12345678901234567890');

    await visit("playground?agent=guide");
    await say(page, "Where am I?");
    await answer("Give a result", "Lisbon");
    await sees(page, "You are in Lisbon.");

    await visit(`tasks/${(await ask()).id}`);
    await answer("Report a failure", "No signal");
    await sees(region(page, "Output"), /Not found: .*No signal/);
  },
};
