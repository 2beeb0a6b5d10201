// The theme and the language. Both choices outlive signing out.
import { Button } from "./components/buttons.js";
import { language, LANGUAGES, switchLanguage } from "./lib/language.js";
import { html, t, term, useState } from "./lib/ui.js";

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
  return html`
    <${Button} class="quiet" data-harmless title=${t("Switch to {theme}", { theme: term(next) })} onClick=${switchTheme}>
      ${t("Theme: {theme}", { theme: term(theme) })}
    <//>`;
}

export function LanguageButton() {
  const other = language === "zh" ? "en" : "zh";
  return html`<${Button} class="quiet" lang=${other} onClick=${() => switchLanguage(other)}>${LANGUAGES[other]}<//>`;
}
