// Light or dark. The system's choice holds unless the user has chosen the other.

import { redraw } from "./dom.js";

const storageKey = "flotilla.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
systemIsDark.addEventListener("change", redraw);

export function isDark() {
  const chosen = localStorage.getItem(storageKey);
  return chosen === null ? systemIsDark.matches : chosen === "dark";
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(storageKey) ?? "system";
}

export function toggleTheme() {
  const dark = !isDark();
  if (dark === systemIsDark.matches) localStorage.removeItem(storageKey);
  else localStorage.setItem(storageKey, dark ? "dark" : "light");
  applyTheme();
}
