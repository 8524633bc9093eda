// Error and health over time, with the bodies above them.

import { axis, band, line, logAxis } from "../charts/plot.js";
import { firstFrom } from "../charts/recording.js";
import { Timeline } from "../charts/timeline.js";
import { el, keyedList, panel, select, setText } from "../dom.js";
import * as format from "../format.js";
import { colour } from "../theme.js";
import { bodyStyle } from "./events.js";
import { GAIN_STDS } from "./health.js";

/** @typedef {import("../charts/timeline.js").Strip} Strip */

const LEAST_ERROR = 1e-6; // for the logarithmic axis
const ALARM = 1; // the score at which one is raised
const SPANS = { 60: "1 min", 600: "10 min", 3600: "1 h", 86400: "24 h", Infinity: "All" };

/**
 * @param {AbortSignal} signal
 * @param {import("../charts/scene.js").Scene} scene
 * @param {() => string | undefined} pickedMotor
 */
export function historyPanel(signal, scene, pickedMotor) {
  const span = select("Span", SPANS, "86400");
  const bodies = el("div", { class: "stints" });
  const showStints = keyedList(bodies, (/** @type {Stint} */ { key }) => key, createStint);

  /** Each reading tells the body of the stretch that it ends. */
  function drawBodies() {
    const { readings, observed } = scene.recording;
    const names = new Map(scene.bodies.map(({ number, name }) => [number, name]));
    const across = (/** @type {number} */ at) => Math.min(Math.max(timeline.across(at), 0), 1);
    const changes = readings.body.flatMap((body, i) => (body === readings.body[i - 1] ? [] : [i]));
    const stints = changes.map((row, key) => {
      const body = readings.body[row];
      const start = row ? across(readings.sample[row - 1]) : 0;
      const end = across(readings.sample[changes[key + 1] - 1] ?? observed);
      return { key, body, name: format.bodyName(body, names.get(body)), start, end };
    });
    showStints(stints.filter(({ start, end }) => end > start));
  }

  /**
   * @param {import("../charts/scene.js").Range} range
   * @param {number} width
   * @returns {Strip[]}
   */
  function strips([from, to], width) {
    drawBodies();
    const { readings, motors } = scene.recording;
    // With a reading to either side, so that the lines reach the edges.
    const rows = [
      Math.max(firstFrom(readings.sample, from) - 1, 0),
      firstFrom(readings.sample, to) + 1,
    ];
    const x = readings.sample.slice(...rows);
    const samples = x.filter((sample) => sample >= from && sample <= to);
    const write =
      (/** @type {number[]} */ y, /** @type {(y: number) => string} */ how) =>
      (/** @type {number} */ index) =>
        how(y[x.indexOf(samples[index])]);
    const curve = (/** @type {number[]} */ y, name = "predicted") => line(x, y, width, name, 1.6);
    const level = (/** @type {number} */ y, /** @type {string} */ name) => ({
      x: [from, to],
      y: [y, y],
      mode: "lines",
      line: { color: colour(name), width: 1, dash: "dot" },
    });
    const unless = (/** @type {number[]} */ y) => (y.some(Number.isFinite) ? "" : "Cannot tell");

    // `normalised_error` is a ratio of squares.
    const error = readings.normalised_error
      .slice(...rows)
      .map((ratio) => Math.max(Math.sqrt(ratio), LEAST_ERROR));
    /** @type {Strip[]} */
    const all = [
      {
        title: "Error, beside the usual step",
        samples,
        data: [curve(error)],
        yaxis: logAxis(error, 4, (share) => `${Number((100 * share).toPrecision(1))}%`),
        figures: {
          error: write(error, format.percent),
          skill: write(readings.skill.slice(...rows), format.skill),
        },
        note: unless(error),
      },
    ];
    if (!readings.score.some(Number.isFinite)) return all;

    const score = readings.score.slice(...rows);
    all.push({
      title: `Health score, alarm at ${ALARM}`,
      samples,
      // It can reach thousands, beside which the rise to an alarm must still be seen.
      data: [level(Math.log1p(ALARM), "warning"), curve(score.map(Math.log1p))],
      yaxis: scoreAxis(Math.max(...score.filter(Number.isFinite), 1.5 * ALARM)),
      figures: { score: write(score, format.score) },
      note: unless(score),
    });
    const name = pickedMotor() ?? "";
    const motor = motors.get(name);
    if (!motor) return all;

    const [gain, std, push] = [motor.gain, motor.gain_std, motor.offset].map((y) =>
      y.slice(...rows),
    );
    const reach = std.map((one) => GAIN_STDS * one);
    const figure = (/** @type {number} */ value) => format.number(value, 2);
    all.push(
      {
        title: `Gain of ${name}`,
        samples,
        data: [level(1, "muted"), band(x, gain, reach, width), curve(gain)],
        yaxis: axis({ nticks: 4, autorangeoptions: { include: [0.9, 1.1] } }),
        figures: { gain: write(gain, format.gain), "±": write(reach, format.gain) },
        note: unless(gain),
      },
      {
        title: `Push on ${name}`,
        samples,
        data: [level(0, "muted"), curve(push, "push")],
        yaxis: axis({ nticks: 4 }),
        figures: { push: write(push, figure) },
        note: unless(push),
      },
    );
    return all;
  }

  /** The first reading of the span that the user has chosen. */
  function firstReading() {
    const { time } = scene.recording.readings;
    return firstFrom(time, time[time.length - 1] - Number(span.value));
  }

  const timeline = new Timeline("Error and health over time", signal, scene, {
    liveRange() {
      const { readings, observed, first } = scene.recording;
      return [firstReading() ? readings.sample[firstReading()] : first, observed];
    },
    strips,
  });
  timeline.element.classList.add("history");
  timeline.overlay.prepend(bodies);
  span.addEventListener("change", () => scene.resume());

  const empty = el("p", { class: "empty" }, "Nothing has been measured yet.");
  const element = panel(
    "Error and health over time",
    "the worst of each stretch",
    timeline.element,
    empty,
  );
  element.firstElementChild?.append(el("div", { class: "tools" }, span, ...timeline.zoomButtons));
  return {
    element,
    firstReading,
    draw() {
      empty.hidden = scene.recording.readings.sample.length > 0;
      timeline.element.hidden = !empty.hidden;
      timeline.draw();
    },
  };
}

/**
 * For `Math.log1p` of the score, with labels at 0, at the alarm and near the top.
 * @param {number} most
 */
function scoreAxis(most) {
  const top = Math.log1p(most);
  const wanted = [ALARM, 10 ** Math.floor(Math.log10(most)), 0];
  const apart = (/** @type {number} */ value) =>
    value === ALARM || Math.abs(Math.log1p(value) - Math.log1p(ALARM)) > top / 5;
  const labels = [...new Set(wanted.filter(apart))];
  const ticks = { tickvals: labels.map(Math.log1p), ticktext: labels.map(format.count) };
  return axis({ range: [-0.04 * top, 1.08 * top], ...ticks });
}

/** @typedef {{key: number, body: number, name: string, start: number, end: number}} Stint */

function createStint() {
  const element = el("span");
  return {
    element,
    update(/** @type {Stint} */ { body, start, end, name }) {
      element.className = bodyStyle(body);
      element.style.left = `${100 * start}%`;
      element.style.width = `${100 * (end - start)}%`;
      setText(element, name);
    },
  };
}
