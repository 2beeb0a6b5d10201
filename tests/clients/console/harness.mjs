// Starts the server and the browser. Both end with this process.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** Keep Chromium off the network. */
const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** The console asks for these to learn whether they exist, and Chromium logs each 404. */
const MAY_BE_MISSING = /\/v1\/(agents\/[^/]+\/rollout|knowledge\/[^/]+|tasks\/[^/]+)$/;

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "dalsegno-console-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export async function startServer(binary, { config, database, mockUrl }) {
  const key = randomUUID();
  const options = ["--json", "--listen", "127.0.0.1:0", "--config", config, "--database", `sqlite://${database}`];
  const env = { PATH: process.env.PATH, DALSEGNO_ADMIN_KEY: key, MOCK_URL: mockUrl };
  const child = spawn(binary, ["serve", ...options], { env, stdio: ["ignore", "pipe", "pipe"] });
  process.prependListener("exit", () => child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const { value: firstLine } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  assert.ok(firstLine, `the server did not start: ${log}`);
  const { url } = JSON.parse(firstLine);

  /** As the operator. It is a POST if it has a body. */
  async function api(path, body, method = body ? "POST" : "GET") {
    const init = { method, body: JSON.stringify(body), headers: { Authorization: `Bearer ${key}` } };
    const response = await fetch(`${url}/v1${path}`, init);
    assert.ok(response.ok, `${method} ${path}: ${await response.clone().text()}`);
    return response.status === 204 ? null : response.json();
  }

  async function stop() {
    child.kill("SIGKILL");
    await once(child, "exit");
  }
  return { url, key, api, stop };
}

export function startBrowser() {
  const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH");
  return chromium.launch({ executablePath, args: FLAGS });
}

/** A page with storage of its own. `complaints` gets its errors, its alerts and its requests to other origins. */
export async function openPage(browser, url, complaints, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 850 }, locale: "en-US", ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(15_000);
  page.on("console", (message) => {
    const isExpected = MAY_BE_MISSING.test(message.location().url) && message.text().includes("404");
    if (message.type() === "error" && !isExpected) complaints.push(message.text());
  });
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("dialog", (dialog) => {
    complaints.push(`an alert: ${dialog.message()}`);
    dialog.dismiss();
  });
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== url) complaints.push(`a request to ${request.url()}`);
  });
  await page.goto(url);
  return page;
}
