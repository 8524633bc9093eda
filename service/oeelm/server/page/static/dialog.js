// Questions before an operator's step, and the word that it was done.

import { Refusal } from "./api.js";
import { button, byId, el } from "./dom.js";

const TOAST_MS = 5000;

/**
 * A modal form. It closes once `submit` succeeds, and stays open to show a refusal.
 * @param {object} form
 * @param {string} form.title
 * @param {string} form.text
 * @param {string} form.verb the label of the button that goes ahead
 * @param {HTMLElement[]} [form.fields]
 * @param {boolean} [form.destructive]
 * @param {() => Promise<void>} form.submit
 */
export function openDialog({ title, text, verb, fields = [], destructive = false, submit }) {
  const problem = el("p", { class: "problem", role: "alert" });
  const proceed = el("button", { class: destructive ? "destructive" : "primary" }, verb);
  const cancel = button("Cancel", () => dialog.close());
  const form = el("form", {}, el("h2", {}, title), el("p", {}, text), ...fields, problem);
  form.append(el("footer", {}, cancel, proceed));
  const dialog = el("dialog", { "aria-label": title }, form);
  dialog.addEventListener("close", () => dialog.remove());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    proceed.disabled = true;
    try {
      await submit();
      dialog.close();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problem.textContent = error.message;
    } finally {
      proceed.disabled = false;
    }
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {string} label @param {HTMLElement[]} controls */
export const field = (label, ...controls) => el("label", { class: "field" }, label, ...controls);

let toastTimer = 0;

/** @param {string} text @param {"good" | "bad"} level */
export function toast(text, level = "good") {
  clearTimeout(toastTimer);
  const clear = () => byId("toast").replaceChildren();
  const words = el("span", { class: `mark ${level}` }, text);
  byId("toast").replaceChildren(words, button("Dismiss", clear, "quiet small"));
  if (level === "good") toastTimer = setTimeout(clear, TOAST_MS);
}

/**
 * A step that needs no question. Its refusal stays until dismissed.
 * @param {() => Promise<void>} step
 */
export async function attempt(step) {
  try {
    await step();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    toast(error.message, "bad");
  }
}
