// What a person does and sees on a page.
import { readFile } from "node:fs/promises";

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const row = (page, text) => page.getByRole("listbox").getByRole("option").filter({ hasText: text });
export const rowNames = (page) => page.locator(".rows .name").allTextContents();
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const follow = (scope, name) => scope.getByRole("link", { name }).first().click();
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const cards = (page) => page.locator("article.action");
export const refusal = (page) => page.getByText("Nothing was done");
export const taskId = (page) => /#\/tasks\/([^/?]+)/.exec(page.url())[1];

/** Waits until a button has stood still for long enough to be pressed. */
export async function settled(target) {
  await target.hover();
  await target.and(target.page().locator("[data-settled]")).waitFor();
}

/** As a person does, it presses again if the page moved at that moment and says so. */
export async function press(scope, name) {
  const target = button(scope, name);
  for (let tries = 0; tries < 10; tries++) {
    await settled(target);
    await target.click();
    if (!(await refusal(target.page()).isVisible())) return;
  }
  throw new Error(`${name} was refused every time`);
}

/** The middle of a button, once it can be pressed. */
export async function aim(target) {
  await settled(target);
  const { x, y, width, height } = await target.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** A click on whatever is at a point. It bears the time `at`, so a slow machine cannot make a hasty click a patient one. */
export async function clickAt(page, point, { clickCount = 1, at = Date.now() } = {}) {
  const session = await page.context().newCDPSession(page);
  for (const type of ["mousePressed", "mouseReleased"]) {
    await session.send("Input.dispatchMouseEvent", { type, ...point, button: "left", clickCount, timestamp: at / 1000 });
  }
  await session.detach();
}

/** The second click comes once the first has had its `effect`, which is when it can do harm. */
export async function doubleClick(target, effect) {
  const point = await aim(target);
  await clickAt(target.page(), point);
  await effect();
  await clickAt(target.page(), point, { clickCount: 2 });
}

export async function say(page, text) {
  await page.getByLabel("Message", { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

export async function signIn(page, key) {
  await page.getByLabel("API key").fill(key);
  await press(page, "Sign in");
}

export const dialog = (page) => page.getByRole("dialog");
export const textFile = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });

/** Presses a button that asks first, and then the one of that name in its dialog. */
export async function confirm(page, name, verb = name) {
  await press(page, name);
  await press(dialog(page), verb);
  await dialog(page).waitFor({ state: "detached" });
}

/** The text of the file that a button downloads. */
export async function downloaded(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
  return readFile(await download.path(), "utf8");
}
