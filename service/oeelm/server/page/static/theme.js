// Light or dark: the system's choice, until the user makes one. The colours are in base.css.

import { el } from "./dom.js";

export const THEME_CHANGED = "oeelm-theme"; // an event on `window`

const CHOICE = "oeelm.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @type {Map<string, string>} */
const resolved = new Map();

/**
 * The present value of a colour of base.css, for the charts.
 * @param {string} name
 */
export function colour(name) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(el("span"));
    probe.style.color = `var(--${name})`;
    resolved.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(name);
}

/** @param {HTMLElement} toggle */
export function offerThemes(toggle) {
  const system = () => (systemIsDark.matches ? "dark" : "light");
  const other = () => ((localStorage.getItem(CHOICE) ?? system()) === "dark" ? "light" : "dark");

  function apply() {
    document.documentElement.style.colorScheme = localStorage.getItem(CHOICE) ?? "";
    toggle.textContent = other() === "dark" ? "Dark theme" : "Light theme";
    resolved.clear();
    window.dispatchEvent(new Event(THEME_CHANGED));
  }

  toggle.addEventListener("click", () => {
    if (other() === system()) localStorage.removeItem(CHOICE);
    else localStorage.setItem(CHOICE, other());
    apply();
  });
  systemIsDark.addEventListener("change", apply);
  apply();
}
