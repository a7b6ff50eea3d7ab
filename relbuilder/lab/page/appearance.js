// Light or dark, and the size of the text. The browser remembers both.

import { byId } from "./elements.js";

const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const theme = () => localStorage.getItem("theme") ?? (systemIsDark.matches ? "dark" : "light");
const otherTheme = () => (theme() === "dark" ? "light" : "dark");
const scale = () => Number(localStorage.getItem("scale")) || 1;

function apply() {
  root.dataset.theme = theme();
  root.style.setProperty("--scale", scale());
  byId("theme").textContent = theme() === "dark" ? "Light" : "Dark";
  byId("theme").ariaLabel = `Switch to the ${otherTheme()} theme`;
}

function set(name, value) {
  localStorage.setItem(name, value);
  apply();
}

export function startAppearance() {
  byId("theme").onclick = () => set("theme", otherTheme());
  byId("smaller").onclick = () => set("scale", Math.max(0.75, scale() - 0.125));
  byId("larger").onclick = () => set("scale", Math.min(2, scale() + 0.125));
  systemIsDark.onchange = apply;
  apply();
}

/** Gives the whole window to the view, or takes it back. */
export function enlarge(isOn) {
  document.body.classList.toggle("enlarged", isOn);
  byId("enlarge").ariaPressed = isOn;
}
