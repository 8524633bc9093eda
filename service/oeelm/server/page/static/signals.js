// Predicted against measured, one strip for each channel that the user has picked.

import { el, keyedList, panel, setText } from "./dom.js";
import * as format from "./format.js";
import { axis, decimate, outline } from "./plot.js";
import { firstFrom, nearest } from "./recording.js";
import { colour } from "./theme.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./recording.js").Series} Series */

const BAND_STDS = 2;
const FEWEST_SAMPLES = 50;
const MOST_SOURCES = 100; // to choose from
const HEAD_PIXELS = 28; // above each strip, for its name and values
const STRIP_PIXELS = 132;

/**
 * @param {AbortSignal} signal
 * @param {() => import("./timeline.js").Scene} scene
 * @param {() => string[]} picked
 * @param {() => void} pause
 */
export function signalsPanel(signal, scene, picked, pause) {
  const mode = select(
    "Show",
    { change: "Change per step", value: "Value", error: "Error" },
    "change",
  );
  const span = select("Span", { 1: "1 s", 3: "3 s", 10: "10 s", 30: "30 s", Infinity: "All" }, "3");
  const source = select("Source", { "": "All sources" }, "");
  const heads = el("div", { class: "strips" });
  const showHeads = keyedList(heads, (/** @type {Head} */ head) => head.name, createHead);
  const empty = el("p", { class: "empty" });

  const allSeries = () => picked().map((name) => scene().recording.series.get(name));

  /**
   * The rows of a series that are in view.
   * @param {Series | undefined} series
   */
  function rowsOf(series) {
    if (!series) return [];
    const [from, to] = timeline.range;
    const rows = [];
    for (let i = firstFrom(series.sample, from); series.sample[i] <= to; i++) {
      if (!source.value || (series.source[i] ?? source.value) === source.value) rows.push(i);
    }
    return rows;
  }

  /**
   * Measured and predicted at a row, in the chosen mode.
   * @param {string} name
   * @param {Series} series
   */
  function valuesOf(name, series) {
    const { state, angles } = scene().model.spec;
    const asIs = mode.value === "value" || !state.includes(name);
    const origin = mode.value === "change" ? series.before : series.predicted;
    const wrap = angles.includes(name) ? wrapAngle : (/** @type {number} */ value) => value;
    const from = (/** @type {number[]} */ column) => (/** @type {number} */ row) =>
      asIs ? column[row] : wrap(column[row] - origin[row]);
    return { measured: from(series.measured), predicted: from(series.predicted) };
  }

  /** @param {string} name @param {Series} series @param {string} yaxis @param {number} width */
  function strip(name, series, yaxis, width) {
    const rows = rowsOf(series);
    const values = valuesOf(name, series);
    const x = rows.map((row) => series.sample[row]);
    const predicted = rows.map(values.predicted);
    const edge = (/** @type {number} */ side) =>
      rows.map((row, i) => predicted[i] + side * BAND_STDS * series.std[row]);
    const buckets = Math.ceil(width / 3);
    // The measured line is broad, to show from under the predicted one where they agree.
    const alone = mode.value === "error" || Number.isNaN(series.predicted.at(-1));
    const measured = { color: colour("measured"), width: rows.length > width ? 1 : 3.6 };
    const common = { type: "scatter", mode: "lines", yaxis };
    return [
      {
        ...common,
        ...outline(x, edge(-1), edge(1), buckets),
        mode: "none",
        fill: "toself",
        fillcolor: colour("band"),
      },
      {
        ...common,
        ...decimate(x, rows.map(values.measured), buckets),
        line: alone ? { color: colour("text"), width: 1 } : measured,
      },
      {
        ...common,
        ...decimate(x, predicted, buckets),
        line: { color: colour("predicted"), width: rows.length > width ? 1 : 1.3 },
      },
    ];
  }

  const timeline = new Timeline("Predicted against measured", signal, {
    scene,
    pause,
    liveRange() {
      const last = scene().recording.observed;
      const firsts = allSeries().map((series) => {
        if (!series?.sample.length) return last;
        const since = series.time[series.time.length - 1] - Number(span.value);
        return series.sample[firstFrom(series.time, since)];
      });
      return [Math.max(Math.min(...firsts, last - FEWEST_SAMPLES), 0), last];
    },
    figure(_, width) {
      const names = picked();
      /** @type {Record<string, object>} */
      const layout = {};
      const data = allSeries().flatMap((series, index) => {
        const top = 1 - (index + HEAD_PIXELS / STRIP_PIXELS) / names.length;
        const id = index ? `${index + 1}` : "";
        layout[`yaxis${id}`] = axis({ domain: [1 - (index + 1) / names.length, top], nticks: 5 });
        return series ? strip(names[index], series, `y${id}`, width) : [];
      });
      return { data, layout };
    },
    read(sample) {
      const heads = allSeries().map((series, index) => {
        const [name, rows] = [picked()[index], rowsOf(series)];
        if (!series || !rows.length) return { name, values: [] };
        const row =
          rows[
            nearest(
              rows.map((i) => series.sample[i]),
              sample,
            )
          ];
        const { measured, predicted } = valuesOf(name, series);
        const isState = scene().model.spec.state.includes(name);
        const all = [measured(row), predicted(row), series.std[row]];
        return { name, values: isState ? all : all.slice(0, 1) };
      });
      showHeads(heads);
    },
  });
  timeline.overlay.prepend(heads);

  function draw() {
    const [first] = allSeries();
    const note = picked().length
      ? "No sample has come since the server started."
      : "Pick a channel.";
    setText(empty, note);
    timeline.element.hidden = !picked().length || first?.sample.length === 0;
    empty.hidden = !timeline.element.hidden;
    timeline.element.style.setProperty("--strips", `${picked().length * STRIP_PIXELS}px`);
    offerSources(source, first?.source.slice(-1000) ?? []);
    timeline.draw();
  }

  for (const control of [mode, source]) control.addEventListener("change", draw);
  span.addEventListener("change", () => timeline.zoom(null));
  const legend = el(
    "span",
    { class: "legend" },
    el("span", { class: "key measured" }, "Measured"),
    el("span", { class: "key predicted" }, "Predicted"),
    el("span", { class: "key band" }, `± ${BAND_STDS} std`),
  );
  const element = panel("Predicted against measured", "", timeline.element, empty);
  element.firstElementChild?.append(legend, el("div", { class: "tools" }, source, mode, span));
  return { element, timeline, draw };
}

/** @param {number} radians */
const wrapAngle = (radians) => radians - 2 * Math.PI * Math.round(radians / (2 * Math.PI));

/** @param {string} label @param {Record<string, string>} options @param {string} chosen */
function select(label, options, chosen) {
  const entries = Object.entries(options).map(([value, text]) => el("option", { value }, text));
  const element = el("select", { "aria-label": label }, ...entries);
  element.value = chosen;
  return element;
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

/** @typedef {{name: string, values: number[]}} Head */

/** @param {Head} head */
function createHead({ name }) {
  const figures = ["measured", "predicted", "std"].map((what) => {
    const value = el("b");
    return { value, element: el("span", { class: what }, `${what} `, value) };
  });
  const readout = el("span", { class: "readout" }, ...figures.map(({ element }) => element));
  return {
    element: el("div", { class: "strip" }, el("h3", {}, name), readout),
    update(/** @type {Head} */ { values }) {
      figures.forEach(({ value, element }, index) => {
        element.hidden = index >= values.length;
        setText(value, format.number(values[index], index < 2 ? 5 : 2));
      });
    },
  };
}
