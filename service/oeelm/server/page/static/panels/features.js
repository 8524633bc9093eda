// The hidden units: which inputs they use, and how their population turns over.

import { ask, modelPath, Refusal } from "../api.js";
import { breakable, el, meter, panel, setText } from "../dom.js";
import * as format from "../format.js";

const MOST_INPUTS = 9;
const AGES = [100, 1000, 10_000, 100_000]; // where one age group ends and the next begins
const TURNOVER_READINGS = 10;

/** @param {string} name */
export function featuresPanels(name) {
  const inputs = el("ol", { class: "bars" });
  const ages = el("ol", { class: "bars" });
  const problem = el("p", { class: "empty", hidden: "" });
  const facts = ["Replaced per 1,000 samples", "Replaced in all", "Bred from a parent", "Archived"];
  const [turnover, replaced, bred, archived] = facts.map(() => el("dd", {}, format.NONE));
  const figures = [turnover, replaced, bred, archived].map((figure, index) =>
    el("div", {}, el("dt", {}, facts[index]), figure),
  );
  return {
    inputs: panel("Inputs in use", "share of the features' weight, by utility", inputs, problem),
    population: panel(
      "Features",
      "by age in samples",
      ages,
      el("dl", { class: "facts" }, ...figures),
    ),

    async refresh() {
      try {
        /** @type {{features: Feature[]}} */
        const { features } = await ask(`${modelPath(name)}/features`);
        showBars(inputs, inputShares(features), format.percent);
        showBars(ages, ageGroups(features), format.count);
        setText(bred, format.count(features.filter(({ parent }) => parent !== null).length));
        problem.hidden = true;
      } catch (error) {
        if (!(error instanceof Refusal && error.status === 413)) throw error;
        setText(problem, error.message); // too many to send, which no retry will change
        problem.hidden = false;
      }
    },

    /** @param {Description} model @param {import("../charts/recording.js").Columns} readings */
    update(model, { learned, features_replaced }) {
      const since = Math.max(learned.length - TURNOVER_READINGS, 0);
      const share =
        (model.features_replaced - features_replaced[since]) / (model.samples - learned[since]);
      setText(turnover, format.number(1000 * share, 2));
      setText(replaced, format.count(model.features_replaced));
      setText(archived, format.count(model.features_archived));
    },
  };
}

/**
 * Each feature divides its utility among its inputs, by their squared weights. The past steps of
 * one channel count together.
 * @param {Feature[]} features
 * @returns {[string, number][]}
 */
function inputShares(features) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const { utility, weights } of features) {
    const squares = Object.values(weights).reduce((sum, weight) => sum + weight ** 2, 0) || 1;
    for (const [name, weight] of Object.entries(weights)) {
      const input = name.replace(/\[-\d+\]$/, "[past]");
      sums.set(input, (sums.get(input) ?? 0) + (Math.max(utility, 0) * weight ** 2) / squares);
    }
  }
  const total = (/** @type {[string, number][]} */ some) => some.reduce((sum, [, x]) => sum + x, 0);
  const ranked = [...sums].sort((a, b) => b[1] - a[1]);
  const whole = total(ranked) || 1;
  if (ranked.length > MOST_INPUTS) {
    const others = ranked.splice(MOST_INPUTS - 1);
    ranked.push([`${others.length} other inputs`, total(others)]);
  }
  return ranked.map(([input, sum]) => [input, sum / whole]);
}

/** @param {Feature[]} features @returns {[string, number][]} */
function ageGroups(features) {
  return [...AGES, Infinity].map((end, index) => {
    const start = AGES[index - 1] ?? 0;
    const label = format.count(start) + (end < Infinity ? ` to ${format.count(end)}` : " and more");
    return [label, features.filter(({ age }) => age >= start && age < end).length];
  });
}

/**
 * @param {HTMLElement} list
 * @param {[string, number][]} rows
 * @param {(value: number) => string} write
 */
function showBars(list, rows, write) {
  const most = Math.max(...rows.map(([, value]) => value)) || 1;
  const items = rows.map(([label, value]) => {
    const bar = meter();
    bar.set(value / most);
    return el(
      "li",
      {},
      el("span", {}, ...breakable(label)),
      bar.element,
      el("b", {}, write(value)),
    );
  });
  list.replaceChildren(...items);
}
