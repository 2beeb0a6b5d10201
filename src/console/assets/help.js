import { Dialog } from "./components/dialog.js";
import { html, t } from "./lib/ui.js";

/** @param {{ jumps: { keys: string, title: string }[], version: string, onClose: () => void }} props */
export function Help({ jumps, version, onClose }) {
  const shortcuts = [
    ...jumps.map(({ keys, title }) => [keys, title]),
    ["j k", t("The next and the previous row")],
    ["/", t("The page's search or message box")],
    ["?", t("This list")],
  ];
  return html`
    <${Dialog} title=${t("Keyboard shortcuts")} onClose=${onClose}>
      <dl class="shortcuts">
        ${shortcuts.map(([keys, effect]) => html`<dt>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)}</dt><dd>${effect}</dd>`)}
      </dl>
      <p class="muted">dalsegno ${version} · <a href="/console/vendor/licences.txt" target="_blank">${t("Licences")}</a></p>
    <//>`;
}
