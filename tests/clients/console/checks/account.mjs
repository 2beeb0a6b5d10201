// Tenants, and signing out.
import assert from "node:assert/strict";
import { press, say, sees, signIn } from "../gestures.mjs";

export const account = {
  async "the operator's key acts in the tenant that is named, and no other key does"({ api, operatorKey, newPage }) {
    const complaints = [];
    const page = await newPage(complaints);
    const fold = page.getByText("With the operator's key");
    await fold.click();
    await page.getByLabel("Tenant").fill("acme");
    await signIn(page, (await api("/keys", { scopes: ["read"] })).key);
    await sees(page.getByRole("alert"), "another tenant");
    assert.match(complaints.pop(), /403/);
    await fold.click();
    await signIn(page, operatorKey);
    await sees(page, "acme · operator");
    await sees(page, '-H "Dalsegno-Tenant: acme"');
    await page.reload();
    await sees(page, "No tasks yet");
    await page.getByLabel("Agent").last().selectOption("demo");
    await say(page, "Convert 100 °C to Fahrenheit");
    await sees(page.locator(".turn .markdown"), "212");
    assert.deepEqual((await api("/tasks?agent=demo")).data.map(({ input }) => input), ["Convert 26 °C to Fahrenheit"]);
    assert.deepEqual(complaints, []);
    await page.close();
  },

  async "signing out forgets the key, in every tab"({ page, url, operatorKey }) {
    const other = await page.context().newPage();
    await other.goto(url);
    await signIn(other, operatorKey);
    await sees(other, "Sign out");
    await page.bringToFront();
    await press(page, "Sign out");
    await sees(other, "You signed out in another tab.");
    for (const tab of [page, other]) {
      await tab.getByLabel("API key").waitFor();
      assert.doesNotMatch(await tab.evaluate(() => JSON.stringify([sessionStorage, localStorage])), /credentials/);
    }
  },
};
