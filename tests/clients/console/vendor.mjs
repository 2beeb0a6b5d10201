// Copies the console's libraries from the pinned packages, with their licences: `npm run vendor`.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

const PACKAGES = {
  preact: { "preact.js": "dist/preact.mjs", "hooks.js": "hooks/dist/hooks.mjs" },
  diff: { "diff.js": "dist/diff.min.js" },
  htm: { "htm.js": "dist/htm.mjs" },
  marked: { "marked.js": "lib/marked.esm.js" },
  dompurify: { "purify.js": "dist/purify.es.mjs" },
  uplot: { "uplot.js": "dist/uPlot.iife.min.js", "uplot.css": "dist/uPlot.min.css" },
};

/** A browser resolves no package names, and the only minified builds of diff and uPlot are not modules. */
const EDITS = {
  "diff.js": (text) => `${text}\nexport const { diffLines } = globalThis.Diff;\n`,
  "hooks.js": (text) => text.replace('from"preact"', 'from"./preact.js"'),
  "uplot.js": (text) => `${text}export default uPlot;\n`,
};

const vendor = new URL("../../../src/console/assets/vendor/", import.meta.url);
const read = (name, path) => readFileSync(new URL(`../node_modules/${name}/${path}`, import.meta.url), "utf8");
const notices = [
  "The libraries in this folder, as published on npm but for three changes: links to source maps are removed,\n" +
    "hooks.js imports preact.js by its path, and diff.js and uplot.js end in an export.",
];

rmSync(vendor, { recursive: true, force: true });
mkdirSync(vendor, { recursive: true });
for (const [name, files] of Object.entries(PACKAGES)) {
  for (const [file, source] of Object.entries(files)) {
    const text = read(name, source).replace(/^\/\/# sourceMappingURL=.*\n?/m, "");
    writeFileSync(new URL(file, vendor), EDITS[file]?.(text) ?? text);
  }
  const { version, license } = JSON.parse(read(name, "package.json"));
  notices.push(`==== ${name} ${version}, ${license}: ${Object.keys(files).join(", ")}`, read(name, "LICENSE").trim());
}
writeFileSync(new URL("licences.txt", vendor), `${notices.join("\n\n")}\n`);
