// Light, dark, or as the system is. The choice outlives signing out.
import { Button } from "./components/buttons.js";
import { html, useState } from "./lib/ui.js";

const STORAGE_NAME = "dalsegno.theme";
const THEMES = ["system", "light", "dark"];

const storedTheme = () => THEMES.find((theme) => theme === localStorage.getItem(STORAGE_NAME)) ?? "system";

export function applyStoredTheme() {
  document.documentElement.dataset.theme = storedTheme();
}

export function ThemeButton() {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme ?? "system");
  const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
  function switchTheme() {
    localStorage.setItem(STORAGE_NAME, next);
    applyStoredTheme();
    setTheme(next);
  }
  return html`<${Button} class="quiet" data-harmless title="Switch to ${next}" onClick=${switchTheme}>Theme: ${theme}<//>`;
}
