// What an operator does to a model. `done` is called after a change, to show its effect at once.

import { ask, change, fetchFile, modelPath, Refusal } from "./api.js";
import { attempt, field, openDialog, toast } from "./dialog.js";
import { el } from "./dom.js";
import * as format from "./format.js";

const DOWNLOAD_MS = 60_000; // for the browser to take a file, before its memory is freed

/** @param {string} name @param {boolean} learning @param {() => void} done */
export function setLearning(name, learning, done) {
  attempt(async () => {
    await change("PATCH", modelPath(name), { learning });
    toast(learning ? `${name} learns again` : `${name} has stopped learning, and still predicts`);
    done();
  });
}

/** @param {string} name @param {RobotBody[]} bodies @param {() => void} done */
export function setBody(name, bodies, done) {
  const input = el("input", { required: "", list: "body-names", autocomplete: "off" });
  const known = bodies.flatMap((body) => (body.name ? [el("option", { value: body.name })] : []));
  openDialog({
    title: "Set the body",
    text:
      "Say what the robot is from now on, such as the tool that it has picked up. The model " +
      "recalls a name that it knows, and begins a body for a new one.",
    verb: "Set body",
    fields: [field("Body", input), el("datalist", { id: "body-names" }, ...known)],
    async submit() {
      await change("PUT", `${modelPath(name)}/body`, { name: input.value.trim() });
      done();
    },
  });
}

/** @param {string} name @param {RobotBody} body @param {() => void} done */
export function renameBody(name, body, done) {
  const input = el("input", { required: "", value: body.name ?? "", autocomplete: "off" });
  openDialog({
    title: `Name body ${body.number}`,
    text: "The model keeps a named body, and says its name when it returns.",
    verb: "Save",
    fields: [field("Name", input)],
    async submit() {
      const named = { number: body.number, name: input.value.trim() };
      await change("PUT", `${modelPath(name)}/body`, named);
      done();
    },
  });
}

/**
 * A plain link could not carry the token.
 * @param {string} name
 */
export function download(name) {
  attempt(async () => {
    const url = URL.createObjectURL(await fetchFile(`${modelPath(name)}/snapshot`));
    el("a", { href: url, download: `${name}.oeelm` }).click();
    setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_MS);
  });
}

/** @param {string} suggested a name, or "" for the file's @param {() => void} done */
export function upload(suggested, done) {
  const file = el("input", { type: "file", required: "" });
  const name = el("input", { required: "", value: suggested, autocomplete: "off" });
  const fresh = el("input", { type: "checkbox" });
  file.addEventListener("change", () => {
    name.value ||= file.files?.[0]?.name.replace(/\.[^.]*$/, "") ?? "";
  });
  const forSister = "For a sister robot: the knowledge, without the counters and events";
  openDialog({
    title: "Upload a model",
    text: "The file is one that was downloaded here, or saved by ForwardModel.save.",
    verb: "Upload",
    fields: [
      field("File", file),
      field("Model's name", name),
      el("label", { class: "choice" }, fresh, forSister),
    ],
    async submit() {
      const target = name.value.trim();
      const path = `${modelPath(target)}/snapshot${fresh.checked ? "?fresh=true" : ""}`;
      async function send() {
        await change("PUT", path, file.files?.[0]);
        toast(`${target} was uploaded`);
        done();
      }
      const existing = await find(target);
      if (!existing) return send();
      openDialog({
        title: `Replace ${target}?`,
        text: `${loss(existing)} The file takes its place.`,
        verb: "Replace",
        destructive: true,
        submit: send,
      });
    },
  });
}

/** @param {Description} model @param {() => void} done */
export function remove(model, done) {
  openDialog({
    title: `Delete ${model.name}?`,
    text: `${loss(model)} Download it first if you may want it back.`,
    verb: "Delete",
    destructive: true,
    async submit() {
      await change("DELETE", modelPath(model.name));
      toast(`${model.name} was deleted`);
      done();
    },
  });
}

/** @param {Description} model */
function loss(model) {
  const learned = `What it has learned from ${format.counted(model.samples, "sample")} is lost`;
  const streams = `, and ${format.counted(model.streams, "open stream")} will be ended`;
  return `${learned}${model.streams ? streams : ""}.`;
}

/** @param {string} name @returns {Promise<Description | null>} */
async function find(name) {
  try {
    return await ask(modelPath(name));
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  }
}
