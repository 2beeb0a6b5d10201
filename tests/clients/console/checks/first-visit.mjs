// From the sign-in form to a first answer.
import assert from "node:assert/strict";
import { say, sees, signIn } from "../gestures.mjs";

export const firstVisit = {
  async "a wrong key is refused, and a right one signs in"({ page, api, complaints }) {
    await signIn(page, "not-a-key");
    await page.getByRole("alert").waitFor();
    assert.match(complaints.pop(), /401/);
    await signIn(page, (await api("/keys", { scopes: ["read", "run", "approve"] })).key);
    await sees(page, "default · read, run, approve");
    await sees(page, "No tasks yet");
  },

  async "an empty list leads to a first task"({ page }) {
    await page.getByLabel("Agent").last().selectOption("demo");
    await sees(page, "This agent is a script");
    await say(page, "Convert 26 °C to Fahrenheit");
    await sees(page.locator(".turn .markdown"), "78.80");
  },
};
