// An agent's life, from its first draft to a rollback.
import assert from "node:assert/strict";
import { confirm, dialog, follow, press, region, say, sees, signIn } from "../gestures.mjs";

const instructions = (page) => page.getByRole("textbox", { name: "Instructions" });

export const agents = {
  async "an admin creates an agent"({ page, visit, api }) {
    await press(page, "Sign out");
    await signIn(page, (await api("/keys", { scopes: ["admin"] })).key);
    await sees(page, "Sign out");
    await visit("agents/shop/edit");
    await sees(page, "This agent is defined in the config");
    await follow(page, "New agent");
    await page.getByLabel("Name, of").fill("host");
    await page.getByLabel("Model", { exact: false }).first().selectOption("mock");
    await instructions(page).fill("You are Old Li.");
    await page.getByRole("checkbox", { name: "calculator" }).check();
    await page.getByText("Other settings").first().click();
    await page.getByRole("textbox", { name: "Other settings" }).fill('{"loop_threshold": 7}');
    await press(page, "Create the agent");
    await sees(region(page, "Tools"), "calculator");
    const { model, tools, loop_threshold } = await api("/agents/host");
    assert.deepEqual([model, tools, loop_threshold], ["mock", ["calculator"], 7]);
  },

  async "a draft is tried beside the live version, which stays live"({ page, api }) {
    await follow(page, "Edit");
    await instructions(page).fill("You are Young Li.");
    await press(page, "Save as a draft, and try it");
    await say(page, "Who are you?");
    await sees(region(page, "Live"), "You are Old Li.");
    await sees(region(page, "Candidate"), "You are Young Li.");
    await page.getByText("What differs").click();
    await sees(page.locator(".diff .good"), "+ You are Young Li.");
    assert.equal(await page.locator(".diff").count(), 1);
    assert.equal((await api("/agents/host")).instructions, "You are Old Li.");
  },

  async "a rollout is started, watched and promoted, and the old version is brought back"({ page, api }) {
    const old = (await api("/agents/host")).version;
    await follow(page, "Roll it out");
    await page.getByLabel("in percent").fill("100");
    await press(page, "Start the rollout");
    await sees(region(page, "The latest rollout"), "running");
    assert.equal((await api("/tasks", { agent: "host", input: "Who are you?", wait: true })).output, "You are Young Li.");
    await page.getByRole("row", { name: "Tasks 0 1" }).waitFor();
    await confirm(page, "Promote");
    await sees(region(page, "The latest rollout"), "promoted");
    assert.equal((await api("/agents/host")).instructions, "You are Young Li.");

    await follow(page, "Versions");
    await page.getByText(old.slice(0, 8)).click();
    await press(page, "Make it live");
    await sees(dialog(page), "+ You are Old Li.");
    await press(dialog(page), "Make it live");
    await sees(page.locator("summary", { hasText: old.slice(0, 8) }), "live");
    assert.equal((await api("/agents/host")).instructions, "You are Old Li.");
  },

  async "an edit keeps the other settings, and does not overwrite a change made meanwhile"({ page, visit, api }) {
    await visit("agents/host/edit");
    await instructions(page).fill("You are Little Li.");
    await api("/agents/host", { ...(await api("/agents/host")), max_steps: 4 }, "PUT");
    await press(page, "Save and make it live");
    await sees(page.getByRole("alert"), "changed while you were editing");
    await page.reload();
    await instructions(page).fill("You are Little Li.");
    await press(page, "Save and make it live");
    await sees(region(page, "Instructions"), "You are Little Li.");
    const { max_steps, loop_threshold } = await api("/agents/host");
    assert.deepEqual([max_steps, loop_threshold], [4, 7]);
  },
};
