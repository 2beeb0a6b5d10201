// Text from users, models and tools can neither act nor hide.
import assert from "node:assert/strict";
import { press, region, row, sees } from "../gestures.mjs";

export const untrusted = {
  async "markup in an input, arguments, a result and an answer stays inert, and no image loads"({ page, visit, api, mock }) {
    const tag = `<img src="${mock.url}/a.png" onerror="alert(1)">`;
    const input = `Echo ${tag} <script>alert(2)</script>\n\n<iframe src="${mock.url}"></iframe>\n\n` +
      `**bold** ![chart](${mock.url}/b.png) [bait](javascript:alert(3)) [route](#/inbox)`;
    async function isInert(scope) {
      await sees(scope, "<script>alert(2)</script>");
      assert.equal(await page.locator("main :is(img, script, iframe, [onerror], [href^=javascript])").count(), 0);
    }
    const { id } = await api("/tasks", { agent: "shop", input, thread_id: "markup", wait: true });
    await visit("inbox");
    await isInert(page.getByRole("article"));
    await press(page, "Approve");
    await visit(`tasks/${id}`);
    const output = region(page, "Output");
    await isInert(output);
    await isInert(region(page, "Input"));
    assert.equal(await output.locator("strong").innerText(), "bold");
    assert.deepEqual(await output.locator("a[href]", { hasText: /chart|bait|route/ }).allTextContents(), ["[image: chart]"]);
    await row(page, "get_order").click();
    await isInert(region(page, "Result"));
    for (const [route, part] of [["tasks", "table"], [`tasks/${id}/conversation`, ".pane"], ["playground?thread=markup", ".markdown"]]) {
      await visit(route);
      await isInert(page.locator(part));
    }
    const image = [{ type: "image", url: "https://images.invalid/c.png" }];
    await visit(`tasks/${(await api("/tasks", { agent: "shop", input: image, wait: true })).id}`);
    await sees(region(page, "Input"), image[0].url);
    assert.equal(await page.locator("main img").count(), 0);
  },

  async "an approver sees the characters that have no shape"({ page, visit, api }) {
    await visit(`tasks/${(await api("/tasks", { agent: "shop", input: "Echo a\u202eb\u00adc\u{e0041} 👩‍💻", wait: true })).id}`);
    await sees(page.getByRole("article"), String.raw`a\u202eb\u00adc\udb40\udc41` + " 👩‍💻");
  },
};
