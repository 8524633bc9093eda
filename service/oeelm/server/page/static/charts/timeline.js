// Strips, one above the other, along the samples: with clock times on the axis, the events in a
// lane of their own, a cursor to read values at, and zoom by mouse, keyboard or buttons.
//
// The strips are elements, whose headings may wrap. The plot behind them is fitted to their places.

import { breakable, button, el, keyedList, setText } from "../dom.js";
import * as format from "../format.js";
import { eventMarks } from "./marks.js";
import { axis, Plot } from "./plot.js";
import { nearest } from "./recording.js";

/** @typedef {import("./scene.js").Range} Range */

/**
 * @typedef {object} Strip
 * @property {string} title
 * @property {number[]} samples those in view at which it has values, in order
 * @property {object[]} data for Plotly
 * @property {object} yaxis for Plotly
 * @property {Record<string, (index: number) => string>} figures its values at one of `samples`
 * @property {string} [note] why there is nothing to draw
 */

/**
 * @typedef {object} Content
 * @property {() => Range} liveRange what is in view until the user zooms
 * @property {(range: Range, width: number) => Strip[]} strips
 */

const MARGIN = { l: 58, r: 12, t: 0, b: 38 }; // charts.css pads `.timeline` to match
const TICK_PIXELS = 100;
const DRAG_PIXELS = 6; // less is a click
const KEYS = "Arrow keys move the cursor, + and - zoom, Shift and an arrow pan, and 0 goes live.";

export class Timeline {
  overlay = el("div", { class: "overlay" });
  /** @type {Range} */
  #range = [0, 1];
  /** @type {Strip[]} */
  #strips = [];
  /** @type {number | null} as a share of the width */
  #cursor = null;
  #cursorLabel = el("span");
  #cursorLine = el("div", { class: "cursor", hidden: "" }, this.#cursorLabel);
  #list = el("div");
  #showStrips = keyedList(this.#list, (/** @type {Row} */ row) => row.strip.title, createRow);
  #marks = eventMarks();
  #scene;
  #content;
  #plot;

  /**
   * @param {string} label
   * @param {AbortSignal} signal
   * @param {import("./scene.js").Scene} scene
   * @param {Content} content
   */
  constructor(label, signal, scene, content) {
    this.#scene = scene;
    this.#content = content;
    this.#plot = new Plot(signal, (width) => this.#figure(width - MARGIN.l - MARGIN.r));
    this.overlay.append(this.#marks.element, this.#list, this.#cursorLine);
    const about = { role: "group", tabindex: "0", "aria-label": label, "aria-description": KEYS };
    this.element = el("div", { class: "timeline", ...about }, this.#plot.element, this.overlay);
    this.zoomButtons = [
      button("−", () => this.#scale(2), "small", "Zoom out"),
      button("+", () => this.#scale(0.5), "small", "Zoom in"),
    ];
    this.#followPointer();
    this.element.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (this.#press(event)) event.preventDefault();
    });
  }

  draw() {
    this.#plot.draw();
  }

  /**
   * How far across a sample is, from 0 to 1.
   * @param {number} sample
   */
  across(sample) {
    return (sample - this.#range[0]) / (this.#range[1] - this.#range[0]);
  }

  #sampleAt(/** @type {number} */ share) {
    return Math.round(this.#range[0] + share * (this.#range[1] - this.#range[0]));
  }

  /** @param {number} width */
  #figure(width) {
    const scene = this.#scene;
    const [from, to] = scene.zoomed ?? this.#content.liveRange();
    this.#range = [from, Math.max(to, from + 1)];
    this.#strips = this.#content.strips(this.#range, width);
    this.#read();
    this.#marks.show(scene.events, (event) => this.across(scene.placeOf(event)), width);

    const tickvals = ticks(this.#range, width / TICK_PIXELS);
    const ticktext = tickvals.map(
      (sample) => `${format.count(sample)}<br>${format.clock(scene.recording.timeOf(sample))}`,
    );
    /** @type {Record<string, object>} */
    const layout = {
      margin: MARGIN,
      xaxis: axis({ range: [...this.#range], tickvals, ticktext, anchor: "free" }),
    };
    const whole = this.overlay.getBoundingClientRect();
    const lanes = this.#list.querySelectorAll(".lane");
    const data = this.#strips.flatMap((strip, index) => {
      const { top, bottom } = lanes[index].getBoundingClientRect();
      const domain = [bottom, top].map((edge) => Math.max((whole.bottom - edge) / whole.height, 0));
      const id = index ? `${index + 1}` : "";
      layout[`yaxis${id}`] = { ...strip.yaxis, domain, visible: !strip.note };
      return (strip.note ? [] : strip.data).map((trace) => ({ ...trace, yaxis: `y${id}` }));
    });
    return { data: [{}, ...data], layout }; // without any trace, Plotly would draw no x axis
  }

  /**
   * The cursor rests on the nearest sample that has values, so that its label is true of them.
   * Without a cursor, the values are the latest in view.
   */
  #read() {
    const pointed = this.#sampleAt(this.#cursor ?? 1);
    const near = this.#strips.flatMap(({ samples }) => samples[nearest(samples, pointed)] ?? []);
    const [sample = pointed] = near.sort((a, b) => Math.abs(a - pointed) - Math.abs(b - pointed));
    this.#showStrips(this.#strips.map((strip) => ({ strip, sample })));
    this.#cursorLine.hidden = this.#cursor === null;
    if (this.#cursor === null) return;
    const time = format.clock(this.#scene.recording.timeOf(sample));
    this.#cursorLine.style.left = `${100 * this.across(sample)}%`;
    this.#cursorLine.classList.toggle("leftwards", this.across(sample) > 0.5);
    setText(this.#cursorLabel, `Sample ${format.count(sample)}${time && ` · ${time}`}`);
  }

  #moveCursor(/** @type {number | null} */ share) {
    this.#cursor = share === null ? null : Math.min(Math.max(share, 0), 1);
    this.#read();
  }

  /** Around the cursor, or else the latest sample in view. */
  #scale(/** @type {number} */ factor) {
    const [[from, to], centre] = [this.#range, this.#sampleAt(this.#cursor ?? 1)];
    this.#scene.zoom([centre - factor * (centre - from), centre + factor * (to - centre)]);
  }

  /** A mouse zooms by dragging. A finger only moves the cursor, so that a swipe scrolls the page. */
  #followPointer() {
    const { element, overlay } = this;
    const brush = overlay.appendChild(el("div", { class: "brush", hidden: "" }));
    /** @type {number | null} the sample at which a drag began */
    let anchor = null;
    const follow = (/** @type {PointerEvent} */ { clientX }) => {
      const box = overlay.getBoundingClientRect();
      this.#moveCursor((clientX - box.left) / box.width);
      const ends = [Math.max(this.across(anchor ?? 0), 0), this.#cursor ?? 0];
      const width = Math.abs(ends[1] - ends[0]) * box.width;
      brush.hidden = anchor === null || width < DRAG_PIXELS;
      brush.style.left = `${100 * Math.min(...ends)}%`;
      brush.style.width = `${width}px`;
    };
    const release = () => {
      anchor = null;
      brush.hidden = true;
    };
    element.addEventListener("pointermove", follow);
    element.addEventListener("pointerdown", (event) => {
      follow(event);
      if (event.pointerType !== "mouse" || event.button) return;
      anchor = this.#sampleAt(this.#cursor ?? 0);
      element.setPointerCapture(event.pointerId);
    });
    element.addEventListener("pointerup", () => {
      const ends = [anchor ?? 0, this.#sampleAt(this.#cursor ?? 0)];
      if (!brush.hidden) this.#scene.zoom([Math.min(...ends), Math.max(...ends)]);
      release();
    });
    element.addEventListener("pointercancel", () => {
      release();
      this.#moveCursor(null);
    });
    element.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.#moveCursor(null); // a finger leaves its cursor
    });
  }

  /**
   * Whether the key was one of ours.
   * @param {KeyboardEvent} event
   */
  #press({ key, shiftKey }) {
    const [from, to] = this.#range;
    const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[key];
    if (way && shiftKey) {
      this.#scene.zoom([from + (way * (to - from)) / 4, to + (way * (to - from)) / 4]);
    } else if (way) {
      this.#scene.pause();
      this.#moveCursor((this.#cursor ?? 1) + way * Math.max(1 / 100, 1 / (to - from)));
    } else if (factor) {
      this.#scale(factor);
    } else if (key === "0") {
      this.#moveCursor(null);
      this.#scene.resume();
    } else return false;
    return true;
  }
}

/** @typedef {{strip: Strip, sample: number}} Row */

/** @param {Row} row */
function createRow({ strip }) {
  const [readout, lane] = [el("span", { class: "readout" }), el("p", { class: "lane" })];
  const showFigures = keyedList(
    readout,
    (/** @type {string[]} */ [label]) => label,
    ([label]) => {
      const value = el("b");
      const element = el("span", {}, `${label} `, value);
      return { element, update: ([, text]) => setText(value, text) };
    },
  );
  const head = el("header", {}, el("h3", {}, ...breakable(strip.title)), readout);
  return {
    element: el("div", { class: "strip" }, head, lane),
    update(/** @type {Row} */ { strip: { samples, figures, note = "" }, sample }) {
      const index = nearest(samples, sample);
      const known = samples[index] === sample;
      showFigures(
        Object.entries(figures).map(([label, at]) => [label, known ? at(index) : format.NONE]),
      );
      setText(lane, note);
    },
  };
}

/**
 * At most `most` round sample numbers.
 * @param {Range} range
 * @param {number} most
 */
function ticks([from, to], most) {
  const least = Math.max((to - from) / Math.max(most, 2), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 2.5, 5].find((f) => f * power >= least && !((f * power) % 1)) ?? 10);
  const values = [];
  for (let value = Math.ceil(from / step) * step; value <= to; value += step) values.push(value);
  return values;
}
