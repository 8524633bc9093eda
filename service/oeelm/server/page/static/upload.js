// Uploading a model's file. Before it asks to replace a model, it has the server check the file.

import { findModel, modelPath, request } from "./api.js";
import { field, openDialog, toast } from "./dialog.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { consequence, offerUndo } from "./operations.js";

// The server's rule. A name with a slash would not even reach the route that checks it.
const NAME_PATTERN = "\\s*[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}\\s*";
const NAME_RULE = "Up to 64 letters, digits, _, - and ., starting with a letter or digit";
const FOR_SISTER = "For a sister robot: the knowledge, without the counters and events";

/** @param {string} suggested a name, or "" for the file's @param {() => void} done */
export function upload(suggested, done) {
  const file = el("input", { type: "file", required: "" });
  const rule = { required: "", pattern: NAME_PATTERN, title: NAME_RULE };
  const name = el("input", { ...rule, value: suggested, autocomplete: "off" });
  const fresh = el("input", { type: "checkbox" });
  let proposed = "";
  file.addEventListener("change", () => {
    if (name.value && name.value !== proposed) return; // the user's own choice
    name.value = proposed = nameFor(file.files?.[0]?.name ?? "");
  });
  openDialog({
    title: "Upload a model",
    text: "The file is one that was downloaded here, or saved by ForwardModel.save.",
    verb: "Upload",
    fields: [
      field("File", file),
      field("Model's name", name, el("span", { class: "detail" }, NAME_RULE)),
      el("label", { class: "choice" }, fresh, FOR_SISTER),
    ],
    async submit(work) {
      const target = name.value.trim();
      const path = `${modelPath(target)}/snapshot?fresh=${fresh.checked}`;
      const body = file.files?.[0];
      const present = await work.harmless(async (signal) => {
        const found = await findModel(target);
        const onProgress = reporter(work, "Checking");
        if (found) await request("PUT", `${path}&check=true`, { body, signal, onProgress });
        return found;
      });

      /** @param {import("./dialog.js").Work} sending */
      async function send(sending) {
        await request("PUT", path, { body, onProgress: reporter(sending, "Sending") });
        done();
        if (present) await offerUndo(present, `${target} was replaced`);
        else toast(`${target} was uploaded`);
      }

      if (!present) return send(work);
      openDialog({
        title: `Replace ${target}?`,
        text: `The file is sound, and takes the model's place. ${consequence(present)}`,
        verb: "Replace",
        destructive: true,
        submit: send,
      });
    },
  });
}

/** @param {import("./dialog.js").Work} work @param {string} doing */
function reporter(work, doing) {
  work.report(`${doing} the file…`);
  return (/** @type {number} */ share) =>
    share < 1
      ? work.report(`${doing} the file: ${format.count(100 * share)}%`, share)
      : work.report("Waiting for the server…");
}

/**
 * The nearest name that the server takes: "Bürste (1).oeelm" gives "Burste-1". It may be empty.
 * @param {string} filename
 */
function nameFor(filename) {
  const plain = filename
    .replace(/\.[^.]*$/, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  return plain
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, 64);
}
