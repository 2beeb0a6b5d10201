// The support example in Chromium: a customer in its chat page, and a manager in the console.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { press, signIn } from "./console/gestures.mjs";
import { openPage, startBrowser, startServer, temporaryFolder } from "./console/harness.mjs";

const folder = temporaryFolder();
const config = join(folder, "dalsegno.toml");
cpSync("../../examples/support", folder, { recursive: true });
const scripted = readFileSync(config, "utf8").replace(/(?<=\[models.main\]\n)(.+\n)+/, 'api = "scripted"\nscript = "script.toml"\n');

// Each needs the other's address, so the server learns the shop's through a reload.
writeFileSync(config, "");
const server = await startServer(process.argv[2], { config, database: join(folder, "dalsegno.db") });
const env = { PATH: process.env.PATH, DALSEGNO_URL: server.url, DALSEGNO_KEY: server.key, SHOP_TOKEN_SECONDS: "2" };
const shop = spawn("python3", [join(folder, "shop.py"), "0"], { env, stdio: ["ignore", "pipe", "ignore"] });
process.prependListener("exit", () => shop.kill("SIGKILL"));
const [shopUrl] = await once(createInterface(shop.stdout), "line");
writeFileSync(config, scripted.replace(/\$\{SHOP_URL\}|http:\/\/127.0.0.1:8091/g, shopUrl));
await server.api("/reload", {});

const browser = await startBrowser();
const complaints = [];
const chat = await browser.newPage();
chat.on("pageerror", (error) => complaints.push(error.stack));
let shopToken;
chat.on("response", async (response) => response.url().endsWith("/sessions") && (shopToken = (await response.json()).shop));
await chat.goto(`${shopUrl}/?customer=张伟`, { waitUntil: "networkidle" });
await chat.getByLabel("Message").fill("<b>东西坏了</b>，请退款");
await chat.getByRole("button", { name: "Send" }).click();
await chat.getByText("Which order is it?").waitFor();
await chat.getByRole("button", { name: "2001" }).click();
await chat.getByText("Waiting for a manager").waitFor();

await chat.reload();
await chat.getByText("Waiting for a manager").waitFor();
await chat.getByText("<b>东西坏了</b>，请退款").waitFor();
const order = () => fetch(`${shopUrl}/orders/2001`, { headers: { authorization: `Bearer ${shopToken}` } });
while ((await order()).ok) await pause(100);

const manager = await openPage(browser, server.url, complaints);
await signIn(manager, server.key);
await manager.getByRole("link", { name: /Inbox/ }).click();
await manager.getByText("张伟").waitFor();
await press(manager, "Approve");
await chat.getByText("I have refunded 399 for order 2001.").waitFor();

const [task] = (await server.api("/tasks")).data;
const stream = await fetch(`${server.url}/v1/tasks/${task.id}/events`, { headers: { authorization: `Bearer ${server.key}` } });
const events = (await stream.text()).match(/(?<=^data: ).*/gm).map((data) => JSON.parse(data));
const asked = events.filter((event) => event.type === "action.required").map((event) => event.action.type);
assert.deepEqual(complaints, []);
console.log(asked.slice(asked.indexOf("approval")).join(" "));
await browser.close();
process.exit();
