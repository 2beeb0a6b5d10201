import { Dialog } from "./components/dialog.js";
import { html } from "./lib/ui.js";

/** @param {{ jumps: { keys: string, title: string }[], version: string, onClose: () => void }} props */
export function Help({ jumps, version, onClose }) {
  const shortcuts = [
    ...jumps.map(({ keys, title }) => [keys, title]),
    ["j k", "The next and the previous row"],
    ["/", "The page's search or message box"],
    ["?", "This list"],
  ];
  return html`
    <${Dialog} title="Keyboard shortcuts" onClose=${onClose}>
      <dl class="shortcuts">
        ${shortcuts.map(([keys, effect]) => html`<dt>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)}</dt><dd>${effect}</dd>`)}
      </dl>
      <p class="muted">dalsegno ${version} · <a href="/console/vendor/licences.txt" target="_blank">Licences</a></p>
    <//>`;
}
