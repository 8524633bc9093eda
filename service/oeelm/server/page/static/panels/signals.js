// Predicted against measured, one strip for each channel that the user has picked.

import { axis, band, line } from "../charts/plot.js";
import { firstFrom } from "../charts/recording.js";
import { Timeline } from "../charts/timeline.js";
import { el, panel, select, setText } from "../dom.js";
import * as format from "../format.js";

const BAND_STDS = 2;
const FEWEST_SAMPLES = 50;
const MOST_SOURCES = 100; // to choose from
const MODES = { change: "Change per step", value: "Value", error: "Error" };
const SPANS = { 1: "1 s", 3: "3 s", 10: "10 s", 30: "30 s", Infinity: "All" };

/**
 * @param {AbortSignal} signal
 * @param {import("../charts/scene.js").Scene} scene
 * @param {() => string[]} picked
 */
export function signalsPanel(signal, scene, picked) {
  const mode = select("Show", MODES, "change");
  const span = select("Span", SPANS, "3");
  const source = select("Source", { "": "All sources" }, "");
  const empty = el("p", { class: "empty" });
  const allSeries = () => picked().flatMap((name) => scene.recording.series.get(name) ?? []);

  /**
   * @param {string} name
   * @param {import("../charts/scene.js").Range} range
   * @param {number} width
   * @returns {import("../charts/timeline.js").Strip}
   */
  function strip(name, [from, to], width) {
    const series = scene.recording.series.get(name);
    const blank = { title: name, samples: [], data: [], yaxis: axis({ nticks: 5 }), figures: {} };
    if (!series) return { ...blank, note: "Loading…" };
    const inView = [];
    for (let i = firstFrom(series.sample, from); series.sample[i] <= to; i++) inView.push(i);
    const rows = inView.filter(
      (i) => !source.value || [source.value, null].includes(series.source[i]),
    );
    if (!rows.length) {
      const note = inView.length
        ? "This source sent none of these."
        : "These samples are not kept.";
      return { ...blank, note };
    }

    const { state } = scene.model.spec;
    const samples = rows.map((row) => series.sample[row]);
    const origin = mode.value === "change" ? series.before : series.predicted;
    const wrap = wrapping(scene.model.spec.angles, name);
    const asIs = mode.value === "value" || !state.includes(name);
    const [measured, predicted] = [series.measured, series.predicted].map((column) =>
      rows.map((row) => (asIs ? column[row] : wrap(column[row] - origin[row]))),
    );
    const figure = (/** @type {number[]} */ values) => (/** @type {number} */ index) =>
      format.number(values[index], 5);
    const alone = line(samples, measured, width, "text", 1);
    if (!state.includes(name)) {
      return { ...blank, samples, data: [alone], figures: { value: figure(measured) } };
    }

    const stds = rows.map((row) => series.std[row]);
    const std = (/** @type {number} */ index) => format.number(stds[index], 2);
    const expected = band(
      samples,
      predicted,
      stds.map((one) => BAND_STDS * one),
      width,
    );
    if (mode.value === "error") {
      return {
        ...blank,
        samples,
        data: [expected, alone],
        figures: { error: figure(measured), std },
      };
    }
    // The measured line is broad, to show from under the predicted one where they agree.
    const dense = rows.length > width;
    const data = [
      expected,
      line(samples, measured, width, "measured", dense ? 1 : 3.6),
      line(samples, predicted, width, "predicted", dense ? 1 : 1.3),
    ];
    const figures = { measured: figure(measured), predicted: figure(predicted), std };
    return { ...blank, samples, data, figures };
  }

  const timeline = new Timeline("Predicted against measured", signal, scene, {
    liveRange() {
      const last = scene.recording.observed;
      const since = (scene.recording.timeOf(last) || 0) - Number(span.value);
      const firsts = allSeries().flatMap(
        ({ sample, time }) => sample[firstFrom(time, since)] ?? [],
      );
      return [Math.max(Math.min(...firsts, last - FEWEST_SAMPLES), 0), last];
    },
    strips: (range, width) => picked().map((name) => strip(name, range, width)),
  });

  const keys = ["Measured", "Predicted", "Error"].map((what) =>
    el("span", { class: `key ${what.toLowerCase()}` }, what),
  );
  const [measuredKey, predictedKey, errorKey] = keys;
  const bandKey = el("span", { class: "key band" }, `± ${BAND_STDS} std`);

  /** Why there is no chart, if there is none. */
  function absence() {
    if (!picked().length) return "Pick a channel.";
    if (!scene.model.observed) return "No sample has been accepted yet.";
    if (!allSeries().length || allSeries().some(({ sample }) => sample.length)) return "";
    return "The samples so far are not kept. New ones will show here.";
  }

  function draw() {
    setText(empty, absence());
    empty.hidden = !absence();
    timeline.element.hidden = !empty.hidden;
    measuredKey.hidden = predictedKey.hidden = mode.value === "error";
    errorKey.hidden = mode.value !== "error";
    offerSources(source, allSeries()[0]?.source.slice(-1000) ?? []);
    timeline.draw();
  }

  for (const control of [mode, source]) control.addEventListener("change", draw);
  span.addEventListener("change", () => scene.resume());
  const element = panel("Predicted against measured", "", timeline.element, empty);
  element.firstElementChild?.append(
    el("span", { class: "legend" }, ...keys, bandKey),
    el("div", { class: "tools" }, source, mode, span, ...timeline.zoomButtons),
  );
  return { element, draw };
}

/**
 * What takes a channel's difference the short way round, if it is an angle.
 * @param {ModelSpec["angles"]} angles in radians, or each with its period
 * @param {string} name
 * @returns {(difference: number) => number}
 */
function wrapping(angles, name) {
  const periods = Array.isArray(angles)
    ? new Map(angles.map((angle) => [angle, 2 * Math.PI]))
    : new Map(Object.entries(angles));
  const period = periods.get(name);
  return (difference) => difference - (period ? period * Math.round(difference / period) : 0);
}

/**
 * The samples of robots that share a model are interleaved, and make sense only one at a time.
 * @param {HTMLSelectElement} choice
 * @param {(string | null)[]} sources
 */
function offerSources(choice, sources) {
  const offered = new Set([...choice.options].map((option) => option.value));
  for (const value of new Set(sources)) {
    if (value && !offered.has(value) && choice.length <= MOST_SOURCES) {
      choice.append(el("option", { value }, value));
    }
  }
  choice.hidden = choice.length <= 2;
}
