// The console for those who work in Chinese.
import assert from "node:assert/strict";
import { press, sees } from "../gestures.mjs";

export const chinese = {
  async "a Chinese browser gets Chinese labels, dates and errors, until the switch is pressed"({ url, newPage, operatorKey }) {
    const complaints = [];
    const page = await newPage(complaints, { locale: "zh-TW" });
    await page.getByLabel("API 密钥").fill("not-a-key");
    await press(page, "登录");
    await sees(page.getByRole("alert"), "密钥无效或缺失");
    assert.match(complaints.pop(), /401/);
    await page.getByLabel("API 密钥").fill(operatorKey);
    await press(page, "登录");
    await sees(page.getByRole("table"), "已完成");
    assert.match(await page.locator("time").first().getAttribute("title"), /^\d{4}年\d+月\d+日/);
    assert.equal(await page.locator("html").getAttribute("lang"), "zh-CN");
    await press(page, "English");
    await sees(page.getByRole("table"), "completed");
    await page.goto(`${url}/#/inbox`);
    await page.reload();
    await page.getByRole("heading", { name: "Inbox" }).waitFor();
    assert.deepEqual(complaints, []);
    await page.close();
  },

  async "Enter sends nothing while an input method is composing"({ page, visit, api }) {
    await visit("playground?agent=shop&thread=composing");
    await page.getByLabel("Message").focus();
    const session = await page.context().newCDPSession(page);
    await session.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
    await session.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
    await session.send("Input.insertText", { text: "你好" });
    await page.keyboard.press("Enter");
    await sees(page, "You said: 你好");
    assert.deepEqual((await api("/tasks?thread_id=composing")).data.map(({ input }) => input), ["你好"]);
  },
};
