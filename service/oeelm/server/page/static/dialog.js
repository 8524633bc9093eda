// Questions before an operator's step, the sign that it is under way, and the word that it was done.

import { Refusal } from "./api.js";
import { button, byId, el, setText } from "./dom.js";

const TOAST_MS = 5000;

/**
 * What a form's `submit` is given.
 * @typedef {object} Work
 * @property {(words: string, share?: number) => void} report shows how far it has come
 * @property {<T>(step: (signal: AbortSignal) => Promise<T>) => Promise<T>} harmless runs a step
 *   that changes nothing, and may therefore be cancelled
 */

/**
 * A modal form. It closes once `submit` succeeds, and stays open to show a refusal. A request that
 * has left cannot be called back, so while `submit` runs the form offers no Cancel.
 * @param {object} form
 * @param {string} form.title
 * @param {string} form.text
 * @param {string} form.verb the label of the button that goes ahead
 * @param {HTMLElement[]} [form.fields]
 * @param {boolean} [form.destructive]
 * @param {(work: Work) => Promise<void>} form.submit
 */
export function openDialog({ title, text, verb, fields = [], destructive = false, submit }) {
  const problem = el("p", { class: "problem", role: "alert" });
  const [doing, bar] = [el("span", { role: "status" }), el("progress")];
  const progress = el("label", { class: "field", hidden: "" }, doing, bar);
  const inputs = el("fieldset", {}, ...fields);
  const proceed = el("button", { class: destructive ? "destructive" : "primary" }, verb);
  const cancel = button("Cancel", () => dialog.close());
  const form = el("form", {}, el("h2", {}, title), el("p", {}, text), inputs, problem, progress);
  form.append(el("footer", {}, cancel, proceed));
  const dialog = el("dialog", { "aria-label": title }, form);
  const closed = new AbortController();

  /** @param {boolean} offered */
  function offerCancel(offered) {
    cancel.hidden = !offered;
    dialog.setAttribute("closedby", offered ? "closerequest" : "none");
  }

  /** @param {boolean} busy */
  function showBusy(busy) {
    inputs.disabled = proceed.disabled = busy;
    progress.hidden = !busy;
    offerCancel(!busy);
  }

  /** @type {Work} */
  const work = {
    report(words, share) {
      setText(doing, words);
      if (share === undefined) bar.removeAttribute("value");
      else bar.value = share;
    },
    async harmless(step) {
      offerCancel(true);
      const result = await step(closed.signal);
      if (!dialog.open) throw new Refusal(0, "Cancelled");
      offerCancel(false);
      return result;
    },
  };

  form.addEventListener("input", () => setText(problem, ""));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    setText(problem, "");
    work.report("Waiting for the server…");
    showBusy(true);
    try {
      await submit(work);
      dialog.close();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (dialog.open) setText(problem, error.message);
      else if (cancel.hidden) toast(error.message, "critical"); // the user has left the view meanwhile
    } finally {
      showBusy(false);
    }
  });
  dialog.addEventListener("cancel", (event) => cancel.hidden && event.preventDefault());
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {string} label @param {HTMLElement[]} controls */
export const field = (label, ...controls) => el("label", { class: "field" }, label, ...controls);

let toastTimer = 0;
const clearToast = () => byId("toast").replaceChildren();

/**
 * It stays until dismissed if it tells of a failure, or offers something.
 * @param {string} text
 * @param {"ok" | "critical"} level
 * @param {HTMLElement[]} offers
 */
export function toast(text, level = "ok", ...offers) {
  clearTimeout(toastTimer);
  const words = el("span", { class: `mark ${level}` }, text);
  byId("toast").replaceChildren(words, ...offers, button("Dismiss", clearToast, "quiet small"));
  if (level === "ok" && !offers.length) toastTimer = setTimeout(clearToast, TOAST_MS);
}

/** Once the server is back, the word that it did not answer is no longer true. */
export function forgetFailure() {
  if (byId("toast").querySelector(".critical")) clearToast();
}

/**
 * A button for a step that needs no question. It shows that it works, and takes no click meanwhile.
 * Nor does it take the second half of a double click, which would undo a quick first one.
 * @param {string} label
 * @param {() => Promise<void>} step
 * @param {string} style
 */
export function stepButton(label, step, style = "") {
  const element = button(
    label,
    async ({ detail: clicks }) => {
      if (element.ariaBusy || clicks > 1) return;
      element.ariaBusy = element.ariaDisabled = "true"; // `disabled` would lose the focus
      try {
        await step();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        toast(error.message, "critical");
      } finally {
        element.ariaBusy = element.ariaDisabled = null;
      }
    },
    style,
  );
  return element;
}
