// From files to an answer that cites them.
import assert from "node:assert/strict";
import { follow, press, say, sees, textFile } from "../gestures.mjs";

const QUOTE = "Opened electronics can be returned within 14 days.";
const sections = Array.from({ length: 40 }, (_, number) => `## Rule ${number}\n\n${`Rule ${number} is about shipping. `.repeat(40)}`);
const POLICY = [...sections.slice(0, 30), `## Returns\n\n${QUOTE}`, ...sections.slice(30)].join("\n\n");

const documentRow = (page, name) => page.getByRole("row", { name });

export const knowledge = {
  async "files are dropped into a new base, and each says how its reading went"({ page, visit, api }) {
    await visit("knowledge");
    await press(page, "New base");
    await page.getByLabel("Name, of").fill("policies");
    await press(page, "Create");
    const dataTransfer = await page.evaluateHandle((text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], "policy.md"));
      transfer.items.add(new File(["%PDF-1.7 and nothing more"], "damaged.pdf"));
      return transfer;
    }, POLICY);
    await page.locator(".drop-zone").dispatchEvent("drop", { dataTransfer });
    await sees(documentRow(page, "policy.md"), "ready");
    await documentRow(page, "damaged.pdf").locator(".error-text").waitFor();

    await page.getByText("Who may read the files").click();
    await page.getByLabel("Only these groups").fill("人事，finance");
    await page.locator("[type=file]").setInputFiles(textFile("工资.txt", "年终奖金在一月发放。"));
    await sees(documentRow(page, "工资.txt"), "ready");
    const { data } = await api("/knowledge/policies/documents");
    assert.deepEqual(data.find(({ name }) => name === "工资.txt").readers.toSorted(), ["group:finance", "group:人事"]);
  },

  async "a search finds what its user may read"({ page }) {
    await follow(page, "Try a search");
    await page.getByRole("searchbox").fill("年终奖金");
    await page.keyboard.press("Enter");
    await sees(page, "Nothing was found");
    await page.getByLabel("In these groups").fill("人事");
    await page.keyboard.press("Enter");
    await sees(page.getByRole("article"), "年终奖金在一月发放。");
  },

  async "a citation opens at its passage"({ page }) {
    await follow(page, "Make an agent for it");
    await page.getByLabel("Name, of").fill("librarian");
    await page.getByLabel("Model").first().selectOption("script");
    await press(page, "Create the agent");
    await follow(page, "Try it");
    await say(page, "Can I return opened electronics?");
    await follow(page, "[1] policy.md");
    const mark = page.locator(".quoted mark");
    assert.equal(await mark.innerText(), QUOTE);
    const { y } = await mark.boundingBox();
    assert.ok(y > 0 && y < page.viewportSize().height, `the quotation is out of view, at ${y}`);
  },
};
