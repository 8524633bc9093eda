// Plotly, in the page's colours. It gets only numbers and the page's own words: it would read
// markup in a label, so every name is an element laid over the plot.

import { el } from "./dom.js";
import { colour, THEME_CHANGED } from "./theme.js";

const CONFIG = { displayModeBar: false, showTips: false, doubleClick: false };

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
    fixedrange: true,
    ticklabelstandoff: 6,
    exponentformat: "e",
    ...settings,
  };
}

/** @typedef {{data: object[], layout: object}} Figure */

/** A plot that fills its element, and follows its size and the theme. */
export class Plot {
  element = el("div", { class: "plot", "aria-hidden": "true" });
  /** Called with the ends of a stretch of the x axis that the user has dragged over. */
  onZoom = (/** @type {[number, number]} */ _range) => {};
  #figure;
  #signal;
  #listening = false;

  /** @param {AbortSignal} signal @param {(width: number) => Figure} figure */
  constructor(signal, figure) {
    this.#figure = figure;
    this.#signal = signal;
    const observer = new ResizeObserver(() => this.draw());
    observer.observe(this.element);
    window.addEventListener(THEME_CHANGED, () => this.draw(), { signal });
    signal.addEventListener("abort", () => {
      observer.disconnect();
      if (this.#listening) Plotly.purge(this.element);
    });
  }

  async draw() {
    if (!(await loadPlotly()) || this.#signal.aborted) return;
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width || !height) return;
    const { data, layout } = this.#figure(width);
    const font = { family: getComputedStyle(this.element).fontFamily, size: 11 };
    const common = {
      width,
      height,
      font: { ...font, color: colour("muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      hovermode: false,
    };
    const drawn = Plotly.react(this.element, data, { ...common, ...layout }, CONFIG);
    if (this.#listening) return;
    this.#listening = true;
    (await drawn).on("plotly_relayout", ({ "xaxis.range[0]": from, "xaxis.range[1]": to }) => {
      if (from < to) this.onZoom([from, to]);
    });
  }
}

/**
 * At most two points for each of `buckets` runs of samples: the lowest and the highest, so that no
 * spike is lost. A run without a value stays a gap.
 * @param {number[]} x
 * @param {number[]} y
 * @param {number} buckets
 */
export function decimate(x, y, buckets) {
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
export function outline(x, low, high, buckets) {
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
