// Double clicks, held keys, and buttons that come under the pointer.
import assert from "node:assert/strict";
import { aim, button, cards, clickAt, doubleClick, press, refusal, say, sees, settled } from "../gestures.mjs";

const refund = (api, input = "Refund 1", more = {}) => api("/tasks", { agent: "till", input, wait: true, ...more });
const openActions = async (api) => (await api("/actions?agent=till")).data;
const boxes = (locator) => locator.evaluateAll((all) => all.map((element) => element.getBoundingClientRect().toJSON()));

/** Runs `gestures`, and gives the last part of the path of each request that begins a change. */
async function changesOf(page, gestures, beginsChange = (request) => request.method() !== "GET") {
  const changes = [];
  const note = (request) => beginsChange(request) && changes.push(request.url().split("/").at(-1));
  page.on("request", note);
  await gestures();
  // A request that a gesture began is reported before this later one ends.
  await page.evaluate(() => fetch("/healthz").then((response) => response.text()));
  page.off("request", note);
  return changes;
}

/** Holds Enter down until the first stroke has had its `effect`, and a little beyond. */
async function holdEnter(page, effect) {
  await page.keyboard.down("Enter");
  await effect();
  for (let repeats = 0; repeats < 3; repeats++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
}

/** The second click comes after the server has answered, and before the page that follows replaces the button. */
async function doubleClickBeforeLeaving(target) {
  const page = target.page();
  // That moment is too short to aim at, so the page is held back from leaving.
  const held = await page.evaluateHandle(() => {
    const { promise, resolve } = Promise.withResolvers();
    function hold(event) {
      event.preventDefault();
      resolve(event.destination.url);
    }
    navigation.addEventListener("navigate", hold, { once: true });
    return { address: promise };
  });
  const address = () => held.evaluate(({ address }) => address);
  await doubleClick(target, () => address().then(() => target.and(page.locator(":enabled")).waitFor()));
  await page.goto(await address());
}

export const presses = {
  async "a double click approves one of two refunds in the inbox, on a task's page and in the playground"({ page, visit, api }) {
    for (const place of ["inbox?agent=till", "tasks/ID", "playground?thread=two"]) {
      const { id } = await refund(api, "Two refunds", { thread_id: place.includes("thread") ? "two" : undefined });
      const [first, second] = await openActions(api);
      await visit(place.replace("ID", id));
      await settled(button(cards(page).nth(0), "Approve"));
      const before = await boxes(cards(page));
      const oneIsLeft = () => button(page, "Approve").nth(1).waitFor({ state: "detached" });
      const changes = await changesOf(page, () => doubleClick(button(page, "Approve").first(), oneIsLeft));
      assert.deepEqual(changes, [first.id], place);
      assert.deepEqual((await openActions(api)).map(({ id }) => id), [second.id], place);
      await sees(cards(page).first(), "Approved by you.");
      assert.deepEqual(await boxes(cards(page)), before, place);
      await press(page, "Approve");
      await sees(cards(page).last(), "Approved by you.");
      if (!place.startsWith("inbox")) await sees(page, "Both refunded.");
      assert.equal(await cards(page).count(), 2, place);
    }
  },

  async "a refresh moves no card, whether one leaves or an older task asks"({ page, visit, api, mock }) {
    const release = mock.hold("/orders");
    const older = await api("/tasks", { agent: "till", input: "Refund 2" });
    await refund(api, "Two refunds");
    const [first] = await openActions(api);
    await visit("inbox?agent=till");
    await settled(button(cards(page).nth(1), "Approve"));
    const before = await boxes(cards(page));
    release();
    await sees(cards(page).nth(2), older.id.slice(-8));
    await api(`/tasks/${first.task_id}/actions/${first.id}`, { decision: "approve" });
    await sees(cards(page).first(), "Approved by someone else.");
    assert.deepEqual((await boxes(cards(page))).slice(0, 2), before);
    await api("/tasks/cancel", { agent: "till" });
  },

  async "a button that has just appeared or moved under the pointer takes no click"({ page, visit, api }) {
    const first = await refund(api);
    await visit("inbox?agent=till");
    const point = await aim(button(page, "Approve"));
    async function isRefused(target, at) {
      const { x, y } = await target.boundingBox();
      assert.deepEqual(await changesOf(page, () => clickAt(page, { x: x + 9, y: y + 9 }, { at })), []);
      await refusal(page).waitFor();
    }
    const arrival = Date.now();
    await refund(api);
    await isRefused(button(cards(page).nth(1), "Approve"), arrival);

    await api(`/tasks/${first.id}/cancel`, {});
    await sees(cards(page).first(), "Cancelled");
    await settled(button(page, "Approve"));
    const [clear, move] = [await aim(button(page, "Clear closed cards")), Date.now()];
    await clickAt(page, clear);
    await cards(page).nth(1).waitFor({ state: "detached" });
    await isRefused(button(page, "Approve"), move);
    assert.deepEqual(await aim(button(page, "Approve")), point);
    await press(page, "Approve");
    await sees(page, "Approved by you.");
  },

  async "a double click opens Steer ready for typing, and steers once"({ page, visit, api }) {
    await visit(`tasks/${(await refund(api)).id}`);
    const dialog = page.getByRole("dialog");
    await doubleClick(button(page, "Steer"), () => dialog.waitFor());
    await page.keyboard.type("Be brief.");
    assert.equal(await page.getByLabel("A message").inputValue(), "Be brief.");
    const closes = () => dialog.waitFor({ state: "detached" });
    assert.deepEqual(await changesOf(page, () => doubleClick(button(page, "Send"), closes)), ["messages"]);
    await api("/tasks/cancel", { agent: "till" });
  },

  async "a double click forks once"({ page, visit, api }) {
    await visit(`tasks/${(await refund(api)).id}`);
    await press(page, "Fork");
    const start = button(page, "Start the fork");
    assert.deepEqual(await changesOf(page, () => doubleClickBeforeLeaving(start)), ["fork"]);
    await sees(page, "Beside its origin");
    await api("/tasks/cancel", { agent: "till" });
  },

  async "a double click runs a workflow once"({ page, visit }) {
    await visit("playground?agent=greet");
    assert.deepEqual(await changesOf(page, () => doubleClickBeforeLeaving(button(page, "Run"))), ["tasks"]);
    await page.locator(".task-heading").waitFor();
  },

  async "a double click sends one message"({ page, visit }) {
    await visit("playground?agent=till");
    await page.getByLabel("Message").fill("Hello");
    async function typesOn() {
      await sees(page, "You said: Hello");
      await page.getByLabel("Message").fill("Half a sent");
    }
    assert.deepEqual(await changesOf(page, () => doubleClick(button(page, "Send"), typesOn)), ["tasks"]);
  },

  async "a double click or two quick taps pause a schedule, and do not resume it"({ page, visit, api }) {
    await api("/schedules", { id: "a-twice", cron: "0 0 1 1 *", agent: "till", input: "Hello" });
    await visit("schedules");
    const line = page.getByRole("row").filter({ hasText: "a-twice" });
    const says = (name) => button(line, name).and(page.locator(":enabled")).waitFor();
    // The button reads the schedule first, so its PUT may come too late to be counted.
    const reads = (request) => request.method() === "GET" && request.url().endsWith("/a-twice");
    assert.deepEqual(await changesOf(page, () => doubleClick(button(line, "Pause"), () => says("Resume")), reads), ["a-twice"]);
    const [point, at] = [await aim(button(line, "Resume")), Date.now()];
    await clickAt(page, point, { at });
    await says("Pause");
    assert.deepEqual(await changesOf(page, () => clickAt(page, point, { at: at + 1 }), reads), []);
    assert.ok(!(await api("/schedules/a-twice")).paused);
  },

  async "a second click does not reach the memory that takes an erased one's place"({ page, visit, api }) {
    for (const text of ["Likes tea", "Lives in Porto"]) await api("/memories", { user: "twice", text });
    await visit("users/twice/memories");
    const dialog = page.getByRole("dialog");
    await press(page.getByRole("row").nth(1), "Erase");
    const changes = await changesOf(page, async () => {
      await press(dialog, "Erase");
      await page.getByRole("row").nth(2).waitFor({ state: "detached" });
      await clickAt(page, await aim(button(page.getByRole("table"), "Erase")), { clickCount: 2 });
    });
    assert.deepEqual([changes.length, await dialog.count()], [1, 0]);
  },

  async "a held Enter opens a form but does not submit it, and sends one message"({ page, visit, api }) {
    await visit(`tasks/${(await refund(api)).id}`);
    await settled(button(page, "Fork"));
    await button(page, "Fork").focus();
    assert.deepEqual(await changesOf(page, () => holdEnter(page, () => settled(button(page, "Start the fork")))), []);
    await press(page, "Close");
    await settled(button(page, "Deny"));
    await button(page, "Deny").focus();
    await holdEnter(page, () => page.locator("textarea:focus").waitFor());
    assert.equal(await page.getByLabel("A reason").inputValue(), "");

    await visit("playground?agent=till");
    await page.getByLabel("Message").fill("Hello");
    async function typesOn() {
      await sees(page, "You said: Hello");
      await page.getByLabel("Message").fill("Half a sent");
    }
    assert.deepEqual(await changesOf(page, () => holdEnter(page, typesOn)), ["tasks"]);
    await api("/tasks/cancel", { agent: "till" });
  },

  async "a reply that streams is cancelled from beside the message box"({ page, visit, mock }) {
    const release = mock.hold("/chat/completions");
    await visit("playground?agent=writer");
    await say(page, "Go on");
    await sees(page, "The first half,");
    await press(page.locator(".composer"), "Cancel");
    await sees(page, "It was cancelled");
    release();
  },
};
