// All models, with those in trouble first.

import { ask } from "./api.js";
import { button, el, keyedList, meter, setText } from "./dom.js";
import * as format from "./format.js";
import { arrival, eventHeadline, findings, isTrouble, WORST_FIRST } from "./health.js";
import { upload } from "./operations.js";
import { poll, withConnectionShown } from "./poll.js";

/** @typedef {import("./health.js").Finding} Finding */
/**
 * A model that is damaged or still loading has no description.
 * @typedef {{key: string, name: string, found: Finding[], model?: Description}} Row
 */

const PAUSE_MS = 1500;
const PAUSE_MS_PER_MODEL = 10; // a listing costs the server time in proportion
const COLUMNS = [
  "Model",
  "State",
  "Samples",
  "Skill",
  "10 steps",
  "30 steps",
  "Body",
  "Latest event",
];
const BY_NAME = new Intl.Collator("en", { numeric: true });

/** @param {HTMLElement} view @param {AbortSignal} signal */
export function showOverview(view, signal) {
  /** @type {Row[]} */
  let rows = [];
  const summary = el("p", { class: "hint" });
  const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const body = el("tbody");
  const head = el("tr", {}, ...COLUMNS.map((title) => el("th", { scope: "col" }, title)));
  const noMatch = el("p", { class: "empty" }, "No model matches the filter.");
  const table = el("table", { class: "models" }, el("thead", {}, head), body);
  const list = el("div", { class: "panel scrolls", hidden: "" }, table, noMatch);
  const welcome = howToStart();
  const showRows = keyedList(body, (/** @type {Row} */ row) => row.key, createRow);

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const shown = rows.filter((row) => searchText(row).includes(wanted));
    showRows(shown);
    noMatch.hidden = shown.length > 0;
    list.hidden = filter.hidden = !rows.length;
    welcome.hidden = rows.length > 0;
    setText(summary, rows.length ? summarise(rows) : "");
  }

  const refresh = poll(
    signal,
    () => PAUSE_MS + PAUSE_MS_PER_MODEL * rows.length,
    async () => {
      rows = toRows(await withConnectionShown(ask("v1/models")));
      draw();
    },
  );
  filter.addEventListener("input", draw);
  const tools = el(
    "div",
    { class: "tools" },
    filter,
    button("Upload…", () => upload("", refresh)),
  );
  view.append(el("div", { class: "title" }, el("h1", {}, "Models"), summary, tools), list, welcome);
}

/** @param {Listing} listing */
function toRows({ models, damaged, loading = [] }) {
  /** @type {Row[]} */
  const rows = models.map((model) => {
    return { key: model.name, name: model.name, found: findings(model), model };
  });
  for (const { name, path, reason } of damaged) {
    const words = `${reason}. Its files are kept in ${path}`;
    rows.push({
      key: `/${path}`,
      name,
      found: [{ level: "bad", label: "Damaged", reason: words }],
    });
  }
  for (const name of loading) {
    const reason = "The server is reading it from storage.";
    rows.push({ key: `:${name}`, name, found: [{ level: "neutral", label: "Loading", reason }] });
  }
  const rank = (/** @type {Row} */ row) => Math.min(WORST_FIRST.indexOf(row.found[0].level), 2);
  return rows.sort((a, b) => rank(a) - rank(b) || BY_NAME.compare(a.name, b.name));
}

/** @param {Row} row */
function searchText({ name, found, model }) {
  return [name, model?.body_name, ...found.map(({ label }) => label)].join(" ").toLowerCase();
}

/** @param {Row[]} rows */
function summarise(rows) {
  const streaming = rows.filter(({ model }) => model?.samples_per_second).length;
  const troubled = rows.filter(({ found }) => isTrouble(found[0])).length;
  const trouble = `${format.count(troubled)} ${troubled === 1 ? "needs" : "need"} attention`;
  const parts = [format.counted(rows.length, "model"), `${format.count(streaming)} streaming`];
  return [...parts, troubled ? trouble : "none in trouble"].join(" · ");
}

/** @param {Row} row */
function createRow({ name, model }) {
  const title = model ? el("a", { href: `#/models/${name}` }, name) : name;
  const [label, reason] = [el("span"), el("span", { class: "detail" })];
  const [rate, total] = [el("span"), el("span", { class: "detail" })];
  const [event, when] = [el("span"), el("span", { class: "detail" })];
  const skills = [0, 1, 2].map(() => ({ figure: el("span"), bar: meter() }));
  const body = el("td");
  const element = el(
    "tr",
    {},
    el("th", { scope: "row" }, title),
    el("td", {}, label, reason),
    el("td", {}, rate, total),
    ...skills.map(({ figure, bar }) => el("td", {}, figure, bar.element)),
    body,
    el("td", {}, event, when),
  );
  return {
    element,
    update(/** @type {Row} */ { found, model }) {
      const troubles = found.filter(isTrouble);
      element.className = found[0].level;
      label.className = `mark ${found[0].level}`;
      setText(label, (troubles.length ? troubles : found).map((one) => one.label).join(", "));
      setText(reason, troubles.map((one) => one.reason).join("\n"));
      if (!model) return;
      setText(rate, arrival(model));
      setText(total, format.count(model.observed));
      const { 10: ten, 30: thirty } = model.horizon_skill;
      [model.moving ? model.skill : null, ten, thirty].forEach((value, index) => {
        setText(skills[index].figure, format.skill(value));
        skills[index].bar.set(value);
      });
      setText(body, format.bodyName(model.body, model.body_name));
      const last = model.last_event;
      setText(event, last ? eventHeadline(last) : format.NONE);
      setText(when, last?.time ? `${format.moment(last.time)}, ${format.ago(last.time)}` : "");
    },
  };
}

function howToStart() {
  const url = location.href.replace(/\/?(#.*)?$/, "");
  const loop = `import os
from oeelm_client import Client

with Client("${url}", os.environ.get("OEELM_TOKEN")) as client:
    arm = client.model("arm", state=["q", "dq"], action=["torque"], history="auto")
    for state, action, next_state in your_robot():
        arm.send(state, action, next_state)`;
  return el(
    "section",
    { class: "panel card wide", hidden: "" },
    el("h2", {}, "No models yet"),
    el("p", {}, "A model appears here as soon as a robot connects. To try a simulated arm:"),
    el("pre", { tabindex: "0" }, `oeelm demo --url ${url}`),
    el("p", {}, "From your own robot's loop:"),
    el("pre", { tabindex: "0" }, loop),
  );
}
