// Shows the view that the address names: `#/` for all models, and `#/models/NAME` for one.

import { token } from "./api.js";
import { byId, setText } from "./dom.js";
import { showModel } from "./model.js";
import { showOverview } from "./overview.js";
import { UNAUTHORIZED } from "./poll.js";
import { signInForm } from "./signin.js";
import { offerThemes } from "./theme.js";

let opened = new AbortController();

/**
 * Ends the present view, and returns the signal that will end the next.
 * @param {string} place
 */
function open(place) {
  opened.abort();
  opened = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = place ? `${place} · oeelm` : "oeelm";
  setText(byId("place"), place);
  byId("forget").hidden = !token.get();
  byId("view").replaceChildren();
  return opened.signal;
}

function route() {
  const [, name, search] = location.hash.match(/^#\/(?:models\/(\w[\w.-]*))?(?:\?(.*))?$/) ?? [];
  const query = new URLSearchParams(search);
  if (name) showModel(byId("view"), name, query, open(name));
  else showOverview(byId("view"), query, open(""));
}

history.scrollRestoration = "manual"; // the list does it, once it has its rows
window.addEventListener("hashchange", ({ oldURL }) => {
  const { hash: left } = new URL(oldURL);
  if (!left.startsWith("#/models/")) byId("list").setAttribute("href", left || "#/");
  route();
  byId("view").focus({ preventScroll: true });
  window.scrollTo(0, 0);
});
window.addEventListener(UNAUTHORIZED, () => {
  const refused = token.get() !== null;
  token.forget();
  open("");
  byId("view").append(signInForm(refused, route));
  document.querySelector("input")?.focus();
});
byId("forget").addEventListener("click", () => {
  token.forget();
  route();
});
offerThemes(byId("theme"));
route();
