// Plotly, in the page's colours. It gets only numbers and the page's own words: it would read
// markup in a label, so every name is an element laid over the plot.

import { el } from "../dom.js";
import { colour, THEME_CHANGED } from "../theme.js";

/** @type {Promise<unknown> | undefined} */
let loading;

/** The script is large, so the list of models does without it. A failed load is tried again. */
function loadPlotly() {
  loading ??= new Promise((resolve) => {
    const script = el("script", { src: "page/plotly.js" });
    script.addEventListener("load", () => resolve(true));
    script.addEventListener("error", () => {
      loading = undefined;
      script.remove();
      resolve(false);
    });
    document.head.append(script);
  });
  return loading;
}

/** @param {object} settings */
export function axis(settings) {
  return {
    gridcolor: colour("grid"),
    zeroline: false,
    ticklabelstandoff: 6,
    exponentformat: "e",
    ...settings,
  };
}

/**
 * A logarithmic axis for these values, with at most `most` labels. It spans at least a factor of
 * four, so that noise does not look like news.
 * @param {number[]} values
 * @param {number} most
 * @param {(value: number) => string} write
 */
export function logAxis(values, most, write) {
  const powers = values.map(Math.log10).filter(Number.isFinite);
  const [least, greatest] = powers.length ? [Math.min(...powers), Math.max(...powers)] : [0, 0];
  const spare = Math.max(0.6 - (greatest - least), 0) / 2 + 0.06 * Math.max(greatest - least, 1);
  const [low, high] = [least - spare, greatest + spare];
  const decades = Array.from({ length: high - low + 2 }, (_, i) => 10 ** (Math.floor(low) + i));
  const inRange = (/** @type {number[]} */ factors) =>
    decades
      .flatMap((decade) => factors.map((factor) => Number((factor * decade).toPrecision(1))))
      .filter((value) => Math.log10(value) >= low && Math.log10(value) <= high);
  const round =
    [
      [1, 2, 5],
      [1, 3],
    ]
      .map(inRange)
      .find(({ length }) => length <= most) ?? inRange([1]);
  const tickvals = round.filter((_, index) => index % Math.ceil(round.length / most) === 0);
  return axis({ type: "log", range: [low, high], tickvals, ticktext: tickvals.map(write) });
}

/** @typedef {{data: object[], layout: object}} Figure */

/** A picture that fills its element, and follows its size and the theme. It takes no input. */
export class Plot {
  element = el("div", { class: "plot", "aria-hidden": "true" });
  #figure;
  #signal;
  #drawn = false;

  /** @param {AbortSignal} signal @param {(width: number) => Figure} figure */
  constructor(signal, figure) {
    this.#figure = figure;
    this.#signal = signal;
    const observer = new ResizeObserver(() => this.draw());
    observer.observe(this.element);
    window.addEventListener(THEME_CHANGED, () => this.draw(), { signal });
    signal.addEventListener("abort", () => {
      observer.disconnect();
      if (this.#drawn) Plotly.purge(this.element);
    });
  }

  async draw() {
    if (!(await loadPlotly()) || this.#signal.aborted) return;
    const width = this.element.clientWidth;
    if (!width) return;
    const { data, layout } = this.#figure(width);
    const font = { family: getComputedStyle(this.element).fontFamily, size: 11 };
    const common = {
      width,
      height: this.element.clientHeight, // which the figure may have changed
      font: { ...font, color: colour("muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
    };
    this.#drawn = true;
    // Plotly reuses a trace's shapes, and would leave a line in what has since become a band.
    const traces = data.map((trace, index) => ({ ...trace, uid: `${"fill" in trace}${index}` }));
    Plotly.react(this.element, traces, { ...common, ...layout }, { staticPlot: true });
  }
}

/**
 * A line through the points, with gaps where they have no value.
 * @param {number[]} x
 * @param {number[]} y
 * @param {number} pixels the chart's width
 * @param {string} name of its colour
 * @param {number} width
 */
export function line(x, y, pixels, name, width) {
  const lone = y.filter(Number.isFinite).length === 1;
  return {
    ...decimate(x, y, Math.ceil(pixels / 3)),
    mode: lone ? "markers" : "lines",
    line: { color: colour(name), width },
  };
}

/**
 * The area within `reach` of a line.
 * @param {number[]} x
 * @param {number[]} y
 * @param {number[]} reach
 * @param {number} pixels the chart's width
 */
export function band(x, y, reach, pixels) {
  const [low, high] = [-1, 1].map((side) => y.map((value, i) => value + side * reach[i]));
  const shape = outline(x, low, high, Math.ceil(pixels / 3));
  return { ...shape, mode: "none", fill: "toself", fillcolor: colour("band") };
}

/**
 * At most two points for each of `buckets` runs of samples: the lowest and the highest, so that no
 * spike is lost. A run without a value stays a gap.
 * @param {number[]} x
 * @param {number[]} y
 * @param {number} buckets
 */
function decimate(x, y, buckets) {
  if (x.length <= 2 * buckets) return { x, y };
  const size = Math.ceil(x.length / buckets);
  const kept = [];
  for (let start = 0; start < x.length; start += size) {
    let [low, high] = [start, start];
    for (let i = start; i < Math.min(start + size, x.length); i++) {
      if (y[i] < y[low] || Number.isNaN(y[low])) low = i;
      if (y[i] > y[high] || Number.isNaN(y[high])) high = i;
    }
    kept.push(Math.min(low, high), Math.max(low, high));
  }
  return { x: kept.map((i) => x[i]), y: kept.map((i) => y[i]) };
}

/**
 * The outline of the area between two lines, as one closed shape for each stretch without a gap.
 * @param {number[]} x
 * @param {number[]} low
 * @param {number[]} high
 * @param {number} buckets
 */
function outline(x, low, high, buckets) {
  const size = Math.ceil(x.length / buckets);
  /** @type {[number, number, number][][]} */
  const stretches = [[]];
  for (let start = 0; start < x.length; start += size) {
    const least = Math.min(...low.slice(start, start + size));
    const most = Math.max(...high.slice(start, start + size));
    if (!Number.isNaN(least)) stretches[stretches.length - 1].push([x[start], least, most]);
    else if (stretches[stretches.length - 1].length) stretches.push([]);
  }
  const corners = stretches.flatMap((points) => [
    ...points.map(([at, , most]) => [at, most]),
    ...points.map(([at, least]) => [at, least]).reverse(),
    [Number.NaN, Number.NaN],
  ]);
  return { x: corners.map(([at]) => at), y: corners.map(([, value]) => value) };
}
