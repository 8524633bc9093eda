// The top of a model's view: its condition, what is wrong in words, and its main figures.

import { el, keyedList, meter, setText } from "../dom.js";
import * as format from "../format.js";
import { arrival, findingsOf, isTrouble, measuredSkills } from "../verdict.js";

const SKILL = '1 is perfect, and 0 is no better than "nothing changes"';

export function summary() {
  const [pills, reason] = [el("span", { class: "pills" }), el("p", { class: "hint" })];
  const alerts = el("div", { class: "alerts" });
  const showPills = keyedList(pills, (/** @type {Finding} */ { title }) => title, createPill);
  const showAlerts = keyedList(alerts, (/** @type {Finding} */ { title }) => title, createAlert);
  const [rate, body, history] = ["Samples", "Body", "History"].map((label) => tile(label));
  const skills = ["next step", "10 steps", "30 steps"].map((span) => tile(`Skill, ${span}`, SKILL));
  const trust = el("dd");
  const tiles = [rate, ...skills, body, history].map(({ element }) => element);
  tiles.push(el("div", { class: "trust" }, el("dt", {}, "Planning"), trust));
  return {
    verdict: [pills, reason],
    elements: [alerts, el("dl", { class: "panel tiles" }, ...tiles)],
    showHorizon: (/** @type {Horizon} */ { summary }) => setText(trust, summary),
    update(/** @type {Description} */ model) {
      const findings = findingsOf(model);
      const calm = findings.filter((one) => !isTrouble(one));
      showPills(findings);
      setText(reason, calm.map(({ detail }) => format.sentence(detail)).join(" "));
      showAlerts(findings.filter(isTrouble));

      const seen = model.observed > model.samples ? ` of ${format.count(model.observed)} seen` : "";
      rate.set(arrival(model), `${format.count(model.samples)} learned${seen}`);
      measuredSkills(model).forEach((value, index) => {
        skills[index].set(format.skill(value), "", value);
      });
      body.set(format.bodyName(model.body, model.body_name), "");
      const auto = model.spec.history === "auto";
      history.set(format.counted(model.history_used, "step"), auto ? "automatic" : "");
    },
  };
}

/** @param {string} label @param {string} [meaning] makes it a figure with a bar */
function tile(label, meaning) {
  const [figure, note, bar] = [el("b"), el("span", { class: "detail" }), meter()];
  const value = el("dd", {}, figure, meaning ? bar.element : note);
  return {
    element: el("div", meaning ? { title: meaning } : {}, el("dt", {}, label), value),
    /** @param {string} text @param {string} detail @param {number | null} [share] */
    set(text, detail, share) {
      setText(figure, text);
      setText(note, detail);
      bar.set(share);
    },
  };
}

/** @param {Finding} finding */
function createPill({ title }) {
  const element = el("span", {}, title);
  return {
    element,
    update(/** @type {Finding} */ { severity }) {
      element.className = `mark pill ${severity}`;
    },
  };
}

/** @param {Finding} finding */
function createAlert({ title }) {
  const heading = el("strong", { role: "alert" }, title); // only that: the rest changes every second
  const [reason, when] = [el("span"), el("span", { class: "when" })];
  const element = el("p", {}, heading, reason, when);
  return {
    element,
    update(/** @type {Finding} */ { severity, detail, since }) {
      element.className = `alert ${severity}`;
      heading.className = `mark ${severity}`;
      setText(reason, detail);
      setText(when, since ? `Since ${format.when(since)}` : "");
    },
  };
}
