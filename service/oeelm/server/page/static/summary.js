// The top of a model's view: its verdict, what is wrong in words, and its main figures.

import { el, keyedList, meter, setText } from "./dom.js";
import { eventTime } from "./events.js";
import * as format from "./format.js";
import { arrival, eventHeadline, findings, isTrouble } from "./health.js";

/** @typedef {import("./health.js").Finding} Finding */

const SKILL = '1 is perfect, and 0 is no better than "nothing changes"';

export function summary() {
  const [verdict, reason] = [el("span"), el("p", { class: "hint" })];
  const alerts = el("div", { class: "alerts" });
  const showAlerts = keyedList(alerts, (/** @type {Finding} */ one) => one.label, createAlert);
  const [rate, body, history] = ["Samples", "Body", "History"].map((label) => tile(label));
  const skills = ["next step", "10 steps", "30 steps"].map((span) => tile(`Skill, ${span}`, SKILL));
  const tiles = [rate, ...skills, body, history].map(({ element }) => element);
  return {
    verdict: [verdict, reason],
    elements: [alerts, el("dl", { class: "panel tiles" }, ...tiles)],
    update(/** @type {Description} */ model) {
      const found = findings(model);
      verdict.className = `mark pill ${found[0].level}`;
      setText(verdict, found[0].label);
      const calm = found.filter((one) => !isTrouble(one));
      setText(reason, calm.map((one) => one.reason).join(" "));
      showAlerts(found.filter(isTrouble));

      rate.set(arrival(model), `${format.count(model.observed)} in all`);
      const { 10: ten, 30: thirty } = model.horizon_skill;
      [model.moving ? model.skill : null, ten, thirty].forEach((value, index) => {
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

function createAlert() {
  const [title, reason, when] = [el("strong"), el("span"), el("span", { class: "when" })];
  const element = el("p", {}, title, reason, when);
  return {
    element,
    update(/** @type {Finding} */ { level, label, reason: words, event }) {
      element.className = `alert ${level}`;
      title.className = `mark ${level}`;
      title.role = "alert"; // only the title: the rest changes every second
      setText(title, event ? eventHeadline(event) : label);
      setText(reason, words);
      setText(when, event ? eventTime(event) : "");
    },
  };
}
