// Paths are relative to the repository's root, where `npm run lint` starts eslint.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["src/console/assets/vendor/"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "always", { null: "ignore" }], "no-var": "error", "prefer-const": "error" } },
  { files: ["tests/clients/**"], languageOptions: { globals: globals.node } },
  // These pass functions to the browser.
  { files: ["tests/clients/console/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["examples/**", "src/console/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector:
            "Identifier[name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/], TemplateElement[value.raw=/innerHTML/i]",
          message: "Text stays text. Only components/markdown.js turns it into elements.",
        },
      ],
    },
  },
];
