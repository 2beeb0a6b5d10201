// Drives the console in Chromium: node tests/clients/console.mjs PATH_TO_DALSEGNO
import assert from "node:assert/strict";
import { join } from "node:path";
import { checks } from "./console/checks.mjs";
import { openPage, startBrowser, startServer, temporaryFolder } from "./console/harness.mjs";
import { startMock } from "./console/mock.mjs";

const [binary] = process.argv.slice(2);
assert.ok(binary, "usage: node console.mjs PATH_TO_DALSEGNO");

const mock = await startMock();
const config = join(import.meta.dirname, "console/dalsegno.toml");
const database = join(temporaryFolder(), "test.db");
const { url, key: operatorKey, api } = await startServer(binary, { config, database, mockUrl: mock.url });
const browser = await startBrowser();
const newPage = (complaints, options) => openPage(browser, url, complaints, options);
const complaints = [];
const page = await newPage(complaints);

/** Loads the page afresh, so that a check never acts on what the one before left on screen. */
async function visit(route) {
  await page.goto("about:blank");
  await page.goto(`${url}/#/${route}`);
}

try {
  for (const [name, check] of Object.entries(checks)) {
    await check({ page, url, visit, newPage, api, operatorKey, mock, complaints });
    assert.deepEqual(complaints, [], name);
    console.log(`ok: ${name}`);
  }
  console.log("ok: no console error, no alert and no request to another origin");
} catch (error) {
  console.error(error, complaints, `\nThe page ${page.url()} showed:\n${await page.locator("body").innerText()}`);
  process.exitCode = 1;
}
await browser.close();
process.exit();
