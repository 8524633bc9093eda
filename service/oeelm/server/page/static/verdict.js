// What the list and a model's view both say of a model. The server decides; the page only words it.

import * as format from "./format.js";

/** @type {Finding["severity"][]} */
export const WORST_FIRST = ["critical", "warning", "info", "ok"];

/** @param {Pick<Finding, "severity">} finding */
export const isTrouble = ({ severity }) => severity === "critical" || severity === "warning";

/** @param {Description} model @returns {Finding[]} the worst first */
export const findingsOf = ({ condition }) => condition?.findings ?? [];

/**
 * A fleet's list has none for a model that an earlier release was the last to hold.
 * @param {Description} model
 * @returns {Health}
 */
export function healthOf({ health }) {
  const summary = "Cannot tell yet.";
  return health ?? { state: "unknown", score: 0, summary, since: 0, suspects: [], motors: {} };
}

/**
 * Over 1, 10 and 30 steps, or null where it was not measured.
 * @param {Description} model
 */
export function measuredSkills({ moving, skill, horizon_skill }) {
  return [moving ? skill : null, horizon_skill[10], horizon_skill[30]];
}

/**
 * Whether samples are arriving, and how fast.
 * @param {Description} model
 */
export function arrival({ samples_per_second, observed, idle_seconds }) {
  if (samples_per_second) return format.rate(samples_per_second);
  if (!observed) return "None yet";
  return idle_seconds === null ? "Idle" : `Idle ${format.duration(idle_seconds)}`;
}
