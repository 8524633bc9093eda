// What an operator does to a model. `done` is called after a change, to show its effect at once.

import { ask, modelPath, request } from "./api.js";
import { field, openDialog, stepButton, toast } from "./dialog.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { healthOf } from "./verdict.js";

const DOWNLOAD_MS = 60_000; // for the browser to take a file, before its memory is freed
const UNDONE = ["delete", "import", "restore"]; // the reasons for a copy from just before a step

/**
 * @param {string} name
 * @param {boolean} learning
 * @returns {Promise<Description>}
 */
export async function setLearning(name, learning) {
  const reply = await request("PATCH", modelPath(name), { body: { learning } });
  toast(learning ? `${name} learns again` : `${name} has stopped learning, and still predicts`);
  return JSON.parse(await reply.text());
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
      await request("PUT", `${modelPath(name)}/body`, { body: { name: input.value.trim() } });
      done();
    },
  });
}

/** @param {string} name @param {RobotBody} body @param {() => void} done */
export function renameBody(name, { number, name: old }, done) {
  const input = el("input", { required: "", value: old ?? "", autocomplete: "off" });
  openDialog({
    title: `Name body ${number}`,
    text: "The model keeps a named body, and says its name when it returns.",
    verb: "Save",
    fields: [field("Name", input)],
    async submit() {
      const body = { number, name: input.value.trim() };
      await request("PUT", `${modelPath(name)}/body`, { body });
      done();
    },
  });
}

/** @param {Description} model @param {() => void} done */
export function setBaseline(model, done) {
  const [{ name }, health] = [model, healthOf(model)];
  const changed = health.state === "changed";
  openDialog({
    title: "Take the robot as healthy?",
    text:
      "From now on it is compared with what it is now. Do this after a repair or a service." +
      (changed ? ` This would no longer count as a fault: ${health.summary}` : ""),
    verb: "Set baseline",
    destructive: changed,
    async submit() {
      await request("PUT", `${modelPath(name)}/baseline`);
      toast(`${name} has a new baseline`);
      done();
    },
  });
}

/**
 * A plain link could not carry the token.
 * @param {string} name
 */
export async function download(name) {
  const url = URL.createObjectURL(await request("GET", `${modelPath(name)}/snapshot`));
  el("a", { href: url, download: `${name}.oeelm` }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_MS);
}

/** @param {Description} model @param {() => void} done */
export function remove(model, done) {
  const { name } = model;
  openDialog({
    title: `Delete ${name}?`,
    text: consequence(model),
    verb: "Delete",
    destructive: true,
    async submit() {
      await request("DELETE", modelPath(name));
      done();
      await offerUndo(model, `${name} was deleted`);
    },
  });
}

/**
 * @param {string} name
 * @param {Version} version
 * @param {Description | null} present
 * @param {() => void} done
 */
export function restore(name, { id, samples }, present, done) {
  const then = `as it was after ${format.counted(samples, "sample")}`;
  openDialog({
    title: `Restore ${name}?`,
    text: `The model will be ${then}. ${present ? consequence(present) : ""}`,
    verb: "Restore",
    destructive: present !== null,
    async submit() {
      await request("POST", `${modelPath(name)}/restore`, { body: { id } });
      done();
      if (present) await offerUndo(present, `${name} was restored`);
      else toast(`${name} is back`);
    },
  });
}

/**
 * @param {string} name
 * @returns {Promise<Version[]>} the newest first
 */
export async function versionsOf(name) {
  /** @type {{versions: Version[]}} */
  const { versions } = await ask(`${modelPath(name)}/versions`);
  return versions.toSorted((a, b) => b.id - a.id);
}

/**
 * Says what was done, and offers the version that the server has just kept, if it has.
 * @param {Description} model as it was before
 * @param {string} words
 */
export async function offerUndo({ name, generation }, words) {
  const versions = await versionsOf(name).catch(() => []); // the step itself has succeeded
  const kept = versions.find((one) => one.generation === generation && UNDONE.includes(one.reason));
  if (!kept) return toast(words);
  const undo = stepButton("Undo", async () => {
    await request("POST", `${modelPath(name)}/restore`, { body: { id: kept.id } });
    toast(`${name} is back as it was`);
  });
  toast(words, "ok", undo);
}

/**
 * What it means for a model to go.
 * @param {Description} model
 */
export function consequence({ samples, streams }) {
  const kept = `What it has learned from ${format.counted(samples, "sample")} is kept as a version`;
  return `${kept}${streams ? `, and ${format.counted(streams, "open stream")} will be ended` : ""}.`;
}
