// From a sheet to its results.
import assert from "node:assert/strict";
import { button, dialog, downloaded, follow, press, sees, textFile } from "../gestures.mjs";

const REVIEWS = ["五月的评价;", "编号;Review text", ...Array.from({ length: 12 }, (_, row) => `00${row};${row % 2 ? "太慢了" : "很好"}`)].join("\n");

export const batches = {
  async "a batch's delivery leads to the batch"({ page, visit, api }) {
    const { id } = await api("/batches", { agent: "shop", items: [{ input: "Hello" }], webhook: "ops" });
    await visit("schedules");
    await follow(page, id.slice(-8));
    await sees(page, "1 / 1");
  },

  async "a sheet's inputs are previewed, and a wrong column is named before anything runs"({ page, visit, complaints }) {
    await visit("batches");
    await follow(page, "New batch");
    await page.locator("[type=file]").setInputFiles(textFile("评价.csv", REVIEWS));
    await sees(page, "The first rows of 12");
    await page.getByLabel("Agent").selectOption("writer");
    const template = page.getByLabel("What to ask");
    await template.fill("Rate: {{ reveiw }}");
    await sees(page.getByRole("alert"), "reveiw");
    assert.match(complaints.pop(), /400/);
    await template.fill("Rate: ");
    await button(page, "Review text").click();
    await sees(page.getByRole("table"), "Rate: 太慢了");
  },

  async "a sample runs, then the rest up to the budget and beyond, and the results download"({ page }) {
    await page.getByLabel("Columns for the answer").fill("mood：good、bad");
    await page.getByLabel("Pause after a sample").fill("2");
    await page.getByLabel("this many tokens").fill("1000");
    await press(page, "Start");
    await sees(page, "2 / 12");
    await sees(page, "Cost left, estimated");
    await press(page, "Run the rest");
    await sees(page.getByRole("status"), "budget");
    await press(page, "Change the budget");
    await dialog(page).getByLabel("this many tokens").fill("");
    await press(page, "Save");
    await sees(page, "12 / 12");
    const lines = (await downloaded(page, "CSV")).trim().split(/\r?\n/);
    assert.deepEqual(lines.slice(1, 3).map((line) => line.split(",", 4).join()), ["000,很好,good,completed", "001,太慢了,bad,completed"]);
    await follow(page, "Batches");
    await sees(page.getByRole("row", { name: "评价.csv" }), "completed");
  },
};
