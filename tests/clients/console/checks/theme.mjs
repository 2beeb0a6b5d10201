// Light and dark.
import assert from "node:assert/strict";
import { press, signIn } from "../gestures.mjs";

/** The brightness of an element's background and of its text, from 0 to 1. */
const shades = (locator) =>
  locator.evaluate((element) => {
    const { backgroundColor, color } = getComputedStyle(element);
    return [backgroundColor, color].map((rgb) => rgb.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0));
  });

async function assertTheme(locator, theme) {
  const [background, text] = await shades(locator);
  const [dark, light] = theme === "dark" ? [background, text] : [text, background];
  assert.ok(dark < 0.25 && light > 0.75, `${locator} is not ${theme}: text of ${text} on ${background}`);
}

export const theme = {
  async "the theme button overrides the system's theme, and the choice holds at sign-in"({ operatorKey, newPage }) {
    const complaints = [];
    const page = await newPage(complaints);
    const body = page.locator("body");
    await page.emulateMedia({ colorScheme: "dark" });
    await assertTheme(page.locator("form"), "dark");
    await signIn(page, operatorKey);
    await press(page, "Theme: system");
    await assertTheme(body, "light");
    await page.emulateMedia({ colorScheme: "light" });
    await press(page, "Theme: light");
    await assertTheme(body, "dark");
    await press(page, "Sign out");
    await assertTheme(page.getByLabel("API key"), "dark");
    await signIn(page, operatorKey);
    await press(page, "Theme: dark");
    await assertTheme(body, "light");
    assert.deepEqual(complaints, []);
    await page.close();
  },

  async "every dialog is dark in the dark theme, and keeps its buttons in a low window"({ page, visit, api }) {
    const viewport = page.viewportSize();
    const dialog = page.getByRole("dialog");
    async function inspect(name) {
      await press(page, name);
      await assertTheme(dialog, "dark");
      for (const field of await dialog.locator("input:not([type=checkbox]), select, textarea").all()) {
        await assertTheme(field, "dark");
      }
      const { y, height } = await dialog.getByRole("button", { name: "Close" }).boundingBox();
      assert.ok(y + height < page.viewportSize().height, name);
      await press(dialog, "Close");
    }
    await page.setViewportSize({ ...viewport, height: 320 });
    await press(page, "Theme: system");
    await press(page, "Theme: light");
    await visit(`tasks/${(await api("/tasks", { agent: "shop", input: "Refund 10", wait: true })).id}`);
    for (const name of ["Steer", "Cancel", "Replay", "Fork", "Export", "Keyboard shortcuts"]) await inspect(name);
    await visit("users/twice/memories");
    await inspect("Add a memory");
    await press(page, "Theme: dark");
    await page.setViewportSize(viewport);
  },
};
