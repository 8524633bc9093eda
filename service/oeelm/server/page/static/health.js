// How far to trust a model, in words. The thresholds are those of docker/prometheus/rules.yml.

import * as format from "./format.js";

/** @typedef {"bad" | "warning" | "neutral" | "good"} Level */
/** @typedef {{level: Level, label: string, reason: string, event?: ModelEvent}} Finding */

/** @type {Level[]} */
export const WORST_FIRST = ["bad", "warning", "neutral", "good"];

const SILENT_SECONDS = 30;
const REFUSAL_SECONDS = 300;
const LOW_SKILL = 0.5;
const FIRST_SAMPLES = 200; // skill is measured over this many

/** @param {Finding} finding */
export const isTrouble = ({ level }) => level === "bad" || level === "warning";

/**
 * What is to be said of a model, the worst first. Never empty.
 * @param {Description} model
 */
export function findings(model) {
  /** @type {Finding[]} */
  const found = [];
  /** @param {Level} level @param {string} label @param {string} reason */
  const add = (level, label, reason) => found.push({ level, label, reason });

  if (model.storage_error) add("bad", "Storage failing", model.storage_error);
  if ((model.last_refusal_seconds ?? Infinity) < REFUSAL_SECONDS) {
    const latest = `The latest, ${format.duration(model.last_refusal_seconds ?? 0)} ago`;
    const total = `${format.counted(model.refused, "sample")} refused`;
    add("bad", "Samples refused", `${total}. ${latest}: ${model.last_refusal}`);
  }
  const event = model.last_event;
  if (event && isOpenAlarm(event, model)) {
    found.push({ level: "warning", label: eventTitle(event), reason: event.summary, event });
  }
  const missing = Object.entries(model.missing);
  if (missing.length) {
    const each = missing.map(([name, run]) => `${name} for ${format.counted(run, "sample")}`);
    add("warning", "Values missing", `No value has come for ${each.join(", ")}.`);
  }
  if (!model.learning) add("neutral", "Paused", "Learning is paused. Errors are still measured.");

  const idle = `No sample has come for ${format.duration(model.idle_seconds)}.`;
  if (!model.observed) add("neutral", "Waiting", "No sample has come yet.");
  else if (model.idle_seconds > SILENT_SECONDS) {
    add(model.learning ? "warning" : "neutral", "Silent", idle);
  } else if (model.observed < FIRST_SAMPLES) {
    add("neutral", "Starting", "It has too few samples to be judged.");
  } else if (!model.moving) {
    add("neutral", "Standing still", "The robot does not move, so skill cannot be measured.");
  } else if (model.skill <= 0) {
    add("bad", "No skill", 'It predicts no better than "nothing changes". Do not plan with it.');
  } else if (model.skill < LOW_SKILL) {
    add("warning", "Low skill", "It predicts less than half of what the robot does in a step.");
  }

  if (!found.length) add("good", "Healthy", "It predicts the robot well.");
  return found.sort((a, b) => WORST_FIRST.indexOf(a.level) - WORST_FIRST.indexOf(b.level));
}

/**
 * An alarm stands until a later event, or until someone names the body that it led to.
 * @param {ModelEvent} event
 * @param {Description} model
 */
function isOpenAlarm(event, model) {
  return eventLevel(event) === "warning" && (event.kind === "sensor_stuck" || !model.body_name);
}

/** @param {ModelEvent} event @returns {Level} */
export function eventLevel({ kind, gain, body, body_name }) {
  if (kind === "changed" || kind === "sensor_stuck") return "warning";
  if (kind === "returned") {
    // A fault that comes back is a return too: to a later body, which is weaker or unexplained.
    return body > 0 && (gain === null ? body_name === null : gain < 1) ? "warning" : "good";
  }
  return kind === "sensor_recovered" ? "good" : "neutral";
}

const TITLES = new Map([
  ["changed", "Body changed"],
  ["returned", "Known body is back"],
  ["told", "Body set"],
  ["withdrawn", "Alarm withdrawn"],
  ["sensor_stuck", "Sensor stuck"],
  ["sensor_recovered", "Sensor recovered"],
]);

/**
 * A kind from a later release is shown as it is.
 * @param {ModelEvent} event
 */
export function eventTitle(event) {
  const { kind, gain } = event;
  if (gain === null || eventLevel(event) !== "warning") return TITLES.get(kind) ?? kind;
  if (Math.abs(gain) < 0.2) return "Motor failed";
  if (gain < 0) return "Motor reversed";
  return gain < 1 ? "Motor weaker" : "Motor stronger";
}

/** @param {ModelEvent} event */
export function eventHeadline(event) {
  return event.channel === null ? eventTitle(event) : `${eventTitle(event)}: ${event.channel}`;
}

/**
 * Whether samples are arriving, and how fast.
 * @param {Description} model
 */
export function arrival(model) {
  if (model.samples_per_second) return format.rate(model.samples_per_second);
  return model.observed ? `Idle ${format.duration(model.idle_seconds)}` : "None yet";
}
