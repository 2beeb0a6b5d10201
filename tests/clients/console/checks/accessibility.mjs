// Every page passes axe and fits its window. With SCREENSHOTS set to a folder, each is also kept there as a picture.
import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";

const WIDE = { width: 1360, height: 850 };
const PHONE = { width: 375, height: 700 };
const LOOKS = {
  "en-light-wide": { locale: "en-US", colorScheme: "light", viewport: WIDE },
  "zh-dark-phone": { locale: "zh-CN", colorScheme: "dark", viewport: PHONE },
  ...(process.env.SCREENSHOTS && {
    "zh-dark-wide": { locale: "zh-CN", colorScheme: "dark", viewport: WIDE },
    "en-light-phone": { locale: "en-US", colorScheme: "light", viewport: PHONE },
  }),
};

async function addresses(api) {
  const first = async (list) => (await api(list)).data[0].id;
  const waiting = await api("/tasks", { agent: "shop", user: "王芳", thread_id: "fang-2", input: "Refund 2077", wait: true });
  await api("/tasks", { workflow: "settle", input: { amount: 5 }, wait: true });
  await api("/memories", { user: "王芳", text: "住在杭州", tags: ["地址"] });
  const [ended, parent] = [await first("/tasks?agent=writer&q=六乘以七"), await first("/tasks?agent=doomed")];
  const fork = (await api("/tasks?agent=named")).data.find((task) => task.forked_from).id;
  const policy = (await api("/knowledge/policies/documents")).data.find(({ name }) => name === "policy.md").id;
  return [
    ...["tasks", "tasks?q=refund&user=王芳", "threads", "inbox", "overview", "quality", "schedules", "users", "batches", "new-batch", "new-agent"],
    ...[waiting.id, ended, `${ended}?row=step-1-1`, `${ended}/conversation`, parent, `${fork}/compare`].map((task) => `tasks/${task}`),
    ...["playground?thread=fang-2", "playground?thread=fang-1", "playground?agent=order"],
    ...["", "/edit", "/versions", "/trial", "/rollout"].map((view) => `agents/host${view}`),
    ...["knowledge/policies", "knowledge/policies/search?q=electronics", `documents/${policy}?quote=Opened electronics`],
    ...["", "/memories", "/spend", "/secrets"].map((view) => `users/王芳${view}`),
    `batches/${await first("/batches")}`,
  ];
}

async function faultsOf(page) {
  await page.locator("h1").first().waitFor({ state: "attached" });
  await page.locator(".loading").first().waitFor({ state: "detached" });
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  return page.evaluate(async () => {
    const { violations } = await window.axe.run({ resultTypes: ["violations"], preload: false });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const tooWide = [...document.querySelectorAll("html, main, .with-side > div")].filter((box) => box.scrollWidth > box.clientWidth);
    return [
      ...serious.map(({ id, nodes: [{ html, failureSummary }] }) => `${id}: ${html} ${failureSummary}`),
      ...tooWide.map((box) => `${box.localName} is wider than the window`),
    ];
  });
}

export const accessibility = {
  async "no page has a serious finding of axe, or scrolls sideways"({ url, api, newPage, operatorKey, complaints }) {
    const [routes, faults] = [await addresses(api), []];
    for (const [look, options] of Object.entries(LOOKS)) {
      const page = await newPage(complaints, { ...options, reducedMotion: "reduce" });
      async function inspect(name) {
        faults.push(...(await faultsOf(page)).map((fault) => `${look} ${name}: ${fault}`));
        if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${look}-${name.replace(/\W/g, "_")}.png`) });
      }
      await inspect("00 sign-in");
      await page.evaluate((key) => sessionStorage.setItem("dalsegno.credentials", JSON.stringify({ key, tenant: "" })), operatorKey);
      for (const [place, route] of routes.entries()) {
        await page.goto("about:blank");
        await page.goto(`${url}/#/${route}`);
        await inspect(`${String(place + 1).padStart(2, "0")} ${route}`);
      }
      await page.close();
    }
    assert.deepEqual(faults, []);
  },
};
