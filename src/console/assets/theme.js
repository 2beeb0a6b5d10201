// Light, dark, or as the system is.
import { Button } from "./components/buttons.js";
import { html, useLayoutEffect, useState } from "./lib/ui.js";

const THEMES = ["system", "light", "dark"];

export function ThemeButton() {
  const [theme, setTheme] = useState(localStorage.getItem("dalsegno.theme") ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("dalsegno.theme", theme);
  }, [theme]);
  const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
  return html`<${Button} class="quiet" title="Switch to ${next}" onClick=${() => setTheme(next)}>Theme: ${theme}<//>`;
}
