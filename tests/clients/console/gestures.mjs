// What a person does and sees on a page.

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const row = (page, text) => page.getByRole("listbox").getByRole("option").filter({ hasText: text });
export const rowNames = (page) => page.locator(".rows .name").allTextContents();
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const follow = (scope, name) => scope.getByRole("link", { name }).first().click();
export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const taskId = (page) => /#\/tasks\/([^/?]+)/.exec(page.url())[1];

export async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

export async function signIn(page, key) {
  await page.getByLabel("API key").fill(key);
  await press(page, "Sign in");
}
