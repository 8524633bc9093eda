// Asks for the server's token.

import { token } from "./api.js";
import { field } from "./dialog.js";
import { el } from "./dom.js";

/** @param {boolean} refused whether a token has just been turned down @param {() => void} done */
export function signInForm(refused, done) {
  const input = el("input", {
    type: "password",
    required: "",
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A token is printable ASCII without spaces.",
  });
  const form = el(
    "form",
    { class: "panel card" },
    el("h1", {}, "This server needs its token"),
    el("p", {}, "It is the value of OEELM_TOKEN. This tab keeps it until you close the tab."),
    field("Token", input),
    el("p", { class: "problem", role: "alert" }, refused ? "The token is wrong." : ""),
    el("footer", {}, el("button", { class: "primary" }, "Connect")),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    done();
  });
  return form;
}
