// All models, with those in trouble first. The filter and the order are kept in the address.

import { ask, token } from "./api.js";
import { breakable, button, el, keyedList, meter, setText } from "./dom.js";
import * as format from "./format.js";
import { poll, withConnectionShown } from "./poll.js";
import { upload } from "./upload.js";
import {
  arrival,
  findingsOf,
  healthOf,
  isTrouble,
  measuredSkills,
  WORST_FIRST,
} from "./verdict.js";

/**
 * A model that is damaged, deleted or still loading has no description.
 * @typedef {object} Row
 * @property {string} key
 * @property {string} name
 * @property {Pick<Finding, "severity" | "title" | "detail">[]} findings the worst first
 * @property {Description} [model]
 * @property {boolean} [deleted]
 */

const PAUSE_MS = 1500;
const PAUSE_MS_PER_MODEL = 10; // a listing costs the server time in proportion
const BY_NAME = new Intl.Collator("en", { numeric: true });
const HEALTH_ORDER = ["changed", "healthy", "learning"];

/**
 * Each column's heading. One that the list can be sorted by has a row's keys, the least first.
 * @type {Record<string, {title: string, keys?: (row: Row) => (number | null | undefined)[]}>}
 */
const COLUMNS = {
  name: { title: "Model", keys: () => [] },
  condition: {
    title: "Condition",
    keys: ({ findings: [worst] }) => [
      isTrouble(worst) ? WORST_FIRST.indexOf(worst.severity) : null,
    ],
  },
  health: {
    title: "Health",
    keys({ model }) {
      const health = model && healthOf(model);
      const place = HEALTH_ORDER.indexOf(health?.state ?? "");
      return health && place >= 0 ? [place, -health.score] : [null, null];
    },
  },
  samples: { title: "Samples" },
  skill: { title: "Skill", keys: ({ model }) => [model && measuredSkills(model)[0]] },
  far: { title: "30 steps", keys: ({ model }) => [model && measuredSkills(model)[2]] },
  body: { title: "Body" },
  event: { title: "Latest event" },
};

let scrolled = 0; // how far down the list was when it was left

/** @param {HTMLElement} view @param {URLSearchParams} query @param {AbortSignal} signal */
export function showOverview(view, query, signal) {
  /** @type {Row[] | undefined} */
  let rows;
  const summary = el("p", { class: "hint" });
  const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const headings = Object.entries(COLUMNS).map(([id, { title, keys }]) => {
    const label = keys ? button(title, () => choose("sort", id), "quiet") : title;
    return el("th", { scope: "col", class: `column-${id}` }, label);
  });
  const body = el("tbody");
  const table = el("table", { class: "models" }, el("thead", {}, el("tr", {}, ...headings)), body);
  const noMatch = el("p", { class: "empty" }, "No model matches the filter.");
  const list = el("div", { class: "panel", hidden: "" }, table, noMatch);
  const welcome = howToStart();
  const showRows = keyedList(body, (/** @type {Row} */ row) => row.key, createRow);

  /** @param {string} setting @param {string} value */
  function choose(setting, value) {
    if (value) query.set(setting, value);
    else query.delete(setting);
    history.replaceState(null, "", query.size ? `#/?${query}` : "#/");
    draw();
  }

  function draw() {
    if (!rows) return;
    const wanted = filter.value.trim().toLowerCase();
    const order = Object.keys(COLUMNS).find((id) => id === query.get("sort")) ?? "condition";
    const shown = rows.filter((row) => searchText(row).includes(wanted));
    showRows(sorted(shown, COLUMNS[order].keys));
    for (const one of headings) one.ariaSort = one.matches(`.column-${order}`) ? "other" : null;
    noMatch.hidden = shown.length > 0;
    list.hidden = filter.hidden = !rows.length;
    const present = rows.filter(({ deleted }) => !deleted);
    welcome.hidden = present.length > 0;
    setText(summary, present.length ? summarise(present) : "");
  }

  const refresh = poll(
    signal,
    () => PAUSE_MS + PAUSE_MS_PER_MODEL * (rows?.length ?? 0),
    async () => {
      const first = !rows;
      rows = toRows(await withConnectionShown(ask("v1/models")));
      if (signal.aborted) return;
      draw();
      if (first) window.scrollTo(0, scrolled);
    },
  );
  signal.addEventListener("abort", () => {
    if (rows) scrolled = window.scrollY;
  });
  filter.value = query.get("filter") ?? "";
  filter.addEventListener("input", () => choose("filter", filter.value));
  const add = button("Upload…", () => upload("", refresh));
  const tools = el("div", { class: "tools" }, filter, add);
  view.append(el("div", { class: "title" }, el("h1", {}, "Models"), summary, tools), list, welcome);
}

/** @param {Listing} listing @returns {Row[]} */
function toRows({ models, damaged, loading, deleted }) {
  /** @param {Finding["severity"]} severity @param {string} title @param {string} detail */
  const only = (severity, title, detail) => [{ severity, title, detail }];
  return [
    ...models.map((model) => {
      return { key: model.name, name: model.name, findings: findingsOf(model), model };
    }),
    ...damaged.map(({ name, path, reason }) => {
      const findings = only("critical", "Damaged", `${reason}. Its files are kept in ${path}`);
      return { key: `/${path}`, name, findings };
    }),
    ...loading.map((name) => {
      const findings = only("info", "Loading", "The server is reading it from storage.");
      return { key: `:${name}`, name, findings };
    }),
    ...deleted.map(({ name, time }) => {
      const findings = only("info", "Deleted", `${format.when(time)}. It can be restored.`);
      return { key: `-${name}`, name, findings, deleted: true };
    }),
  ];
}

/**
 * By their keys, of which an unknown one is last, and then by name. Deleted models come after all.
 * @param {Row[]} rows
 * @param {(typeof COLUMNS)[string]["keys"]} keysOf
 */
function sorted(rows, keysOf = () => []) {
  const keys = (/** @type {Row} */ row) =>
    [Number(row.deleted ?? false), ...keysOf(row)].map((key) => key ?? Number.MAX_VALUE);
  return rows.toSorted((a, b) => {
    const others = keys(b);
    return (
      keys(a)
        .map((key, i) => key - others[i])
        .find(Boolean) ?? BY_NAME.compare(a.name, b.name)
    );
  });
}

/** @param {Row} row */
function searchText({ name, findings, model }) {
  const titles = findings.map(({ title }) => title);
  return [name, model?.body_name, model?.health?.state, ...titles].join(" ").toLowerCase();
}

/** @param {Row[]} rows */
function summarise(rows) {
  const streaming = rows.filter(({ model }) => model?.samples_per_second).length;
  const troubled = rows.filter(({ findings }) => isTrouble(findings[0])).length;
  const trouble = `${format.count(troubled)} ${troubled === 1 ? "needs" : "need"} attention`;
  const parts = [format.counted(rows.length, "model"), `${format.count(streaming)} streaming`];
  return [...parts, troubled ? trouble : "none in trouble"].join(" · ");
}

/** @param {string} id of its column */
function createCell(id) {
  const [main, detail] = [el("span"), el("span", { class: "detail" })];
  return {
    main,
    element: el("td", { class: `column-${id}` }, main, detail),
    set(/** @type {string} */ text, more = "") {
      setText(main, text);
      setText(detail, more);
    },
  };
}

/** @param {Row} row */
function createRow({ name, model, deleted }) {
  const title = el(model || deleted ? "a" : "span", {}, ...breakable(name));
  if (title instanceof HTMLAnchorElement) title.href = `#/models/${name}`;
  const cells = Object.keys(COLUMNS).slice(1).map(createCell);
  const [condition, health, samples, skill, far, body, event] = cells;
  const bars = [skill, far].map(({ element }) => {
    const bar = meter();
    if (model) element.append(bar.element);
    return bar;
  });
  const element = el(
    "tr",
    {},
    el("th", { scope: "row" }, title),
    ...cells.map((one) => one.element),
  );
  return {
    element,
    update(/** @type {Row} */ { findings, model }) {
      const explained = model ? findings.filter(isTrouble) : findings;
      element.className = findings[0].severity;
      condition.main.className = `mark ${findings[0].severity}`;
      condition.set(
        findings.map(({ title }) => title).join(" · "),
        explained.map(({ detail }) => detail).join("\n"),
      );
      if (!model) return;
      const { state, score } = healthOf(model);
      const judged = state === "changed" || state === "healthy";
      health.set(judged ? format.score(score) : format.NONE, state);
      samples.set(arrival(model), `${format.count(model.samples)} learned`);
      const [next, , thirty] = measuredSkills(model);
      [next, thirty].forEach((value, index) => {
        [skill, far][index].set(format.skill(value));
        bars[index].set(value);
      });
      body.set(format.bodyName(model.body, model.body_name));
      const last = model.last_event;
      event.set(last?.title ?? format.NONE, last?.time ? format.when(last.time) : "");
    },
  };
}

function howToStart() {
  const url = location.href.replace(/\/?(#.*)?$/, "");
  const secret = token.get() ? "OEELM_TOKEN=YOUR_TOKEN " : "";
  const loop = `import os
from oeelm_client import Client

with Client("${url}", os.environ.get("OEELM_TOKEN")) as client:
    arm = client.model("arm", state=["q", "dq"], action=["torque"])
    for state, action, next_state in your_robot():
        arm.send(state, action, next_state)`;
  return el(
    "section",
    { class: "panel card wide", hidden: "" },
    el("h2", {}, "No models yet"),
    el("p", {}, "A model appears here as soon as a robot connects. To try a simulated arm:"),
    el("pre", { tabindex: "0" }, `${secret}oeelm demo --url ${url}`),
    el("p", {}, "From your own robot's loop:"),
    el("pre", { tabindex: "0" }, loop),
  );
}
