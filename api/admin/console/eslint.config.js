import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

// Everything that parses a string as markup.
const markupSinks = [
  "innerHTML",
  "outerHTML",
  "insertAdjacentHTML",
  "setHTML",
  "setHTMLUnsafe",
  "parseHTMLUnsafe",
  "createContextualFragment",
  "parseFromString",
  "srcdoc",
  "write",
  "writeln",
];

export default defineConfig({ ignores: ["openapi.d.ts"] }, js.configs.recommended, {
  files: ["static/**/*.js", "types.d.ts"],
  extends: [ts.configs.strictTypeChecked, ts.configs.stylisticTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    eqeqeq: "error",
    "max-lines": ["error", 400],
    "no-eval": "error",
    "no-script-url": "error",
    "no-restricted-properties": [
      "error",
      ...markupSinks.map((property) => ({ property, message: "Users' text must stay text: build elements with h." })),
    ],
    // The compiler knows the browser's globals.
    "no-undef": "off",
    "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
  },
});
