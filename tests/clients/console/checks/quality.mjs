// From a bad answer to a test case.
import assert from "node:assert/strict";
import { downloaded, follow, press, region, say, sees } from "../gestures.mjs";

export const quality = {
  async "a thumb down, with a correction, leads to a test case that expects it"({ page, visit }) {
    await visit("playground?agent=shop");
    await say(page, "你们几点开门？");
    await press(page, "Bad answer");
    await page.getByLabel("The right answer").fill("早上九点");
    await press(page, "Save");
    await page.getByRole("button", { name: "Bad answer", pressed: true }).waitFor();
    await follow(page, "Quality");
    await sees(region(page, "Answers that were rated bad"), "It should be: 早上九点");
    await press(page, "Make a test case");
    await press(page, "Write the case");
    assert.match(await downloaded(page, "Download"), /你们几点开门？[^]*早上九点/);
  },

  async "diagnoses are grouped, and lead to their tasks"({ page, visit }) {
    await visit("quality?agent=writer");
    await follow(region(page, "Problems that traces show"), "repaired arguments");
    await sees(page, "Diagnosis: repaired arguments");
    await sees(page.getByRole("table"), "六乘以七是多少？");
  },
};
