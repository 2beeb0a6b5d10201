// Times the console on a 1,000-step trace in a store of a million tasks: node scale.mjs PATH_TO_DALSEGNO
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { signIn } from "./gestures.mjs";
import { openPage, startBrowser, startServer, temporaryFolder } from "./harness.mjs";
import { startMock } from "./mock.mjs";

const RUNS = 5;
const [binary] = process.argv.slice(2);
const folder = temporaryFolder();
const options = { config: join(folder, "dalsegno.toml"), database: join(folder, "scale.db"), mockUrl: (await startMock()).url };

function writeConfig() {
  copyFileSync(join(import.meta.dirname, "dalsegno.toml"), options.config);
  const call = (_, index) => `{ calls = [{ tool = "calculator", arguments = { expression = "${index + 1} * 7" } }] }`;
  const steps = [...Array.from({ length: 999 }, call), '{ answer = "Counted." }'];
  writeFileSync(join(folder, "script.toml"), `[[scenes]]\nsteps = [\n${steps.join(",\n")}\n]\n`);
}

async function fillStore() {
  const server = await startServer(binary, options);
  await server.api("/tasks", { agent: "writer", input: "The original", wait: true });
  await server.stop();
  const program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.read())";
  execFileSync("python3", ["-c", program, options.database], { input: readFileSync(join(import.meta.dirname, "clone.sql")) });
}

writeConfig();
await fillStore();
const { url, key, api } = await startServer(binary, options);
const browser = await startBrowser();
const complaints = [];
const page = await openPage(browser, url, complaints);
await signIn(page, key);
await page.getByRole("table").waitFor();

/** Resolves once a frame in which `selector` holds `text` has been drawn. */
async function shown(selector, text) {
  const isShown = ([selector, text]) => document.querySelector(selector)?.textContent.includes(text);
  await page.waitForFunction(isShown, [selector, text], { timeout: 300_000 });
  await page.evaluate(() => new Promise(requestAnimationFrame));
}

async function measure(name, prepare, act) {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    await prepare();
    const start = performance.now();
    await act();
    times.push(Math.round(performance.now() - start));
  }
  times.sort((a, b) => a - b);
  console.log(`${name}: median ${times[RUNS >> 1]} ms, from ${times[0]} to ${times.at(-1)}`);
}

const measureLoad = (name, route, selector, text) =>
  measure(name, () => page.goto("about:blank"), async () => {
    await page.goto(`${url}/#/${route}`);
    await shown(selector, text);
  });

const pastDay = new Date(Date.now() - 25 * 86_400_000).toISOString().slice(0, 10);
await measureLoad("The first page of tasks", "tasks", "tbody", "Copy 49.");
await measureLoad("One agent's tasks, 25 days back", `tasks?agent=agent-3&to=${pastDay}`, "tbody", "Copy");
await measureLoad("The overview of a day", "overview", "tbody", "agent-4");
await measureLoad("The overview of 30 days", "overview?range=month", ".total", "1M");

const { id } = await api("/tasks", { agent: "counter", input: "Count" });
await page.goto(`${url}/#/tasks/${id}`);
await page.evaluate(() => {
  window.blocks = [];
  new PerformanceObserver((list) => window.blocks.push(...list.getEntries().map((entry) => entry.duration))).observe({ type: "longtask" });
});
await shown(".detail", "Counted.");
console.log(`The longest block while watching it run: ${Math.max(0, ...(await page.evaluate(() => window.blocks)))} ms (0 is under 50)`);
assert.equal((await api(`/tasks/${id}`)).usage.steps, 1000);

await measureLoad("The trace, to its last step", `tasks/${id}?row=step-1000`, ".detail h2", "Step 1000");
async function jump(key, text) {
  await page.keyboard.press(key);
  await shown(".detail", text);
}
await page.getByRole("listbox").focus();
await measure("From its first row to its last", () => jump("Home", "Input"), () => jump("End", "Step 1000"));
async function search(text, expected) {
  await page.getByRole("searchbox").fill(text);
  await shown(".waterfall", expected);
}
await measure("A search through it", () => search("nothing", "No row matches"), () => search("777 * 7", "777 * 7"));

assert.deepEqual(complaints, []);
await browser.close();
process.exit();
