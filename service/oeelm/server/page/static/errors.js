// The error over time, with the bodies above it.

import { el, keyedList, panel, setText } from "./dom.js";
import * as format from "./format.js";
import { axis, decimate } from "./plot.js";
import { firstFrom, nearest } from "./recording.js";
import { colour } from "./theme.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./timeline.js").Scene} Scene */
/** @typedef {{body: number, start: number}} Stint */

const BODY_COLOURS = 6; // in views.css
const LEAST_ERROR = 1e-6; // for the logarithmic axis
const HEAD_SHARE = 0.27; // of the height, for the bodies and the events' labels

/**
 * The root of `normalised_error`, which is a ratio of squares.
 * @param {number} normalised
 */
const relative = (normalised) => Math.max(Math.sqrt(normalised), LEAST_ERROR);

/** @param {AbortSignal} signal @param {() => Scene} scene @param {() => void} pause */
export function errorsPanel(signal, scene, pause) {
  const [error, skill] = [el("b"), el("b")];
  const bodies = el("div", { class: "stints" });
  const showStints = keyedList(
    bodies,
    (/** @type {Stint & {key: number, end: number, name: string}} */ stint) => stint.key,
    () => {
      const element = el("span");
      return {
        element,
        update({ body, start, end, name }) {
          element.className = `body-${body % BODY_COLOURS}`;
          element.style.left = `${100 * start}%`;
          element.style.width = `${100 * (end - start)}%`;
          setText(element, name);
        },
      };
    },
  );

  function drawBodies() {
    const names = new Map(scene().bodies.map(({ number, name }) => [number, name]));
    const across = (/** @type {number} */ at) => Math.min(Math.max(timeline.across(at), 0), 1);
    const placed = stints(scene()).map(({ body, start }, key, all) => {
      const [name, end] = [format.bodyName(body, names.get(body)), all[key + 1]?.start ?? Infinity];
      return { key, body, name, start: across(start), end: across(end) };
    });
    showStints(placed.filter(({ start, end }) => end > start));
  }

  const timeline = new Timeline("Error over time", signal, {
    scene,
    pause,
    liveRange: () => [scene().recording.readings.sample[0] ?? 0, scene().recording.observed],
    figure([from, to], width) {
      drawBodies();
      const { sample, normalised_error } = scene().recording.readings;
      const rows = [Math.max(firstFrom(sample, from) - 1, 0), firstFrom(sample, to) + 1];
      const y = normalised_error.slice(...rows).map(relative);
      const line = { color: colour("predicted"), width: 1.6 };
      const points = decimate(sample.slice(...rows), y, Math.ceil(width / 2));
      const data = [{ type: "scatter", mode: y.length > 1 ? "lines" : "markers", line, ...points }];
      return { data, layout: { yaxis: errorAxis(y) } };
    },
    read(sample) {
      const { readings } = scene().recording;
      const row = nearest(readings.sample, sample);
      setText(error, format.percent(relative(readings.normalised_error[row])));
      setText(skill, format.skill(readings.skill[row]));
    },
  });
  timeline.element.classList.add("errors");
  timeline.overlay.prepend(bodies);

  const empty = el("p", { class: "empty" }, "No sample has come since the server started.");
  const hint = "as a share of the robot's usual change in one step";
  const element = panel("Error over time", hint, timeline.element, empty);
  const figures = [el("span", {}, "error ", error), el("span", {}, "skill ", skill)];
  element.firstElementChild?.append(el("span", { class: "readout" }, ...figures));
  return {
    element,
    timeline,
    draw() {
      empty.hidden = scene().recording.readings.sample.length > 0;
      timeline.element.hidden = !empty.hidden;
      timeline.draw();
    },
  };
}

/**
 * Logarithmic, and at least a factor of four high, so that noise does not look like news.
 * @param {number[]} errors
 */
function errorAxis(errors) {
  const [least, most] = [Math.log10(Math.min(...errors, 1)), Math.log10(Math.max(...errors, 1e-6))];
  const spare = Math.max(0.6 - (most - least), 0) / 2 + 0.08;
  const factors = most - least > 2.5 ? [1] : most - least > 1.2 ? [1, 3] : [1, 2, 3, 5];
  const tickvals = [];
  for (let power = Math.floor(least - spare); power <= most + spare; power++) {
    tickvals.push(...factors.map((factor) => factor * 10 ** power));
  }
  return axis({
    type: "log",
    range: [least - spare, most + spare],
    domain: [0, 1 - HEAD_SHARE],
    tickvals,
    ticktext: tickvals.map((value) => `${Number((100 * value).toPrecision(1))}%`),
  });
}

/**
 * Which body was current from when, by the events.
 * @param {Scene} scene
 */
function stints({ events, recording, model }) {
  const first = events.length ? recording.readings.body[0] : model.body;
  /** @type {Stint[]} */
  const all = [{ body: first ?? model.body, start: -Infinity }];
  for (const { kind, body, onset } of events) {
    const start = recording.placeOf(onset, model);
    if (kind === "withdrawn" && all.length > 1) all.pop();
    const last = all[all.length - 1];
    if (body !== last.body) all.push({ body, start: Math.max(start, last.start) });
  }
  return all;
}
