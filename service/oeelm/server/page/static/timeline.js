// A plot along the samples, with what both such plots share: clock times on the axis, events marked
// on it, a cursor to read values at, and zoom by pointer or keyboard.

import { el, keyedList, setText } from "./dom.js";
import * as format from "./format.js";
import { eventHeadline, eventLevel } from "./health.js";
import { axis, Plot } from "./plot.js";

/** @typedef {[number, number]} Range the first and the last sample in view */

/**
 * What the timelines show at one moment.
 * @typedef {object} Scene
 * @property {Description} model
 * @property {import("./recording.js").Recording} recording
 * @property {ModelEvent[]} events
 * @property {RobotBody[]} bodies
 */

/**
 * @typedef {object} Content
 * @property {() => Scene} scene
 * @property {() => Range} liveRange what is in view until the user zooms
 * @property {(range: Range, width: number) => import("./plot.js").Figure} figure
 * @property {(sample: number) => void} read shows the values at a sample
 * @property {() => void} pause
 */

const MARGIN = { l: 58, r: 12, t: 0, b: 38 }; // views.css places `.overlay` to match
const TICK_PIXELS = 85;
const LABEL_PIXELS = 7; // for each letter of an event's label
const FEWEST_SAMPLES = 10;
const KEYS = "Arrow keys move the cursor, + and - zoom, Shift and an arrow pan, and 0 resets.";

export class Timeline {
  overlay = el("div", { class: "overlay" });
  /** @type {Range} */
  range = [0, 1];
  /** @type {Range | null} */
  #zoomed = null;
  /** @type {number | null} as a share of the width */
  #cursor = null;
  #cursorLabel = el("span");
  #cursorLine = el("div", { class: "cursor", hidden: "" }, this.#cursorLabel);
  #dragging = false;
  #content;
  #plot;
  #showMarks;

  /** @param {string} label @param {AbortSignal} signal @param {Content} content */
  constructor(label, signal, content) {
    this.#content = content;
    this.#plot = new Plot(signal, (width) => this.#figure(width - MARGIN.l - MARGIN.r));
    this.#plot.onZoom = (range) => this.zoom(range);
    const marks = el("div", { class: "marks" });
    this.#showMarks = keyedList(marks, (/** @type {Mark} */ mark) => mark.event.id, createMark);
    this.overlay.append(marks, this.#cursorLine);
    const about = { role: "group", tabindex: "0", "aria-label": label, "aria-description": KEYS };
    this.element = el("div", { class: "timeline", ...about }, this.#plot.element, this.overlay);
    this.#listen(signal);
  }

  /** Not under a drag, which Plotly would lose. */
  draw() {
    if (!this.#dragging) this.#plot.draw();
  }

  /**
   * Pauses the view too, or the stretch would soon be dropped.
   * @param {Range | null} range
   */
  zoom(range) {
    if (range) this.#content.pause();
    const spare = range ? Math.max(FEWEST_SAMPLES - (range[1] - range[0]), 0) / 2 : 0;
    this.#zoomed = range && [range[0] - spare, range[1] + spare];
    this.range = this.#zoomed ?? this.range;
    this.#plot.draw();
  }

  /**
   * How far across a sample is, from 0 to 1.
   * @param {number} sample
   */
  across(sample) {
    return (sample - this.range[0]) / (this.range[1] - this.range[0]);
  }

  /** @param {number} width */
  #figure(width) {
    const [from, to] = this.#zoomed ?? this.#content.liveRange();
    this.range = [from, Math.max(to, from + 1)];
    const { data, layout } = this.#content.figure(this.range, width);
    const { recording } = this.#content.scene();
    const tickvals = ticks(this.range, width / TICK_PIXELS);
    const ticktext = tickvals.map(
      (sample) => `${format.count(sample)}<br>${format.clock(recording.timeOf(sample))}`,
    );
    const xaxis = axis({ range: [...this.range], tickvals, ticktext, fixedrange: false });
    this.#mark(width);
    this.#read();
    return { data, layout: { ...layout, margin: MARGIN, xaxis: { ...xaxis, anchor: "free" } } };
  }

  /**
   * Each label takes the room up to the next mark, or to the left if it is near the end.
   * @param {number} width
   */
  #mark(width) {
    const { events, recording, model } = this.#content.scene();
    const placed = events
      .map((event) => ({ event, at: this.across(recording.placeOf(event.onset, model)) }))
      .filter(({ at }) => at >= 0 && at <= 1)
      .sort((a, b) => a.at - b.at);
    let taken = 0;
    this.#showMarks(
      placed.map(({ event, at }, index) => {
        const wanted = 36 + LABEL_PIXELS * eventHeadline(event).length;
        const [left, right] = [at * width - taken, ((placed[index + 1]?.at ?? 1) - at) * width];
        const leftwards = right < wanted && left > right;
        taken = at * width + (leftwards ? 0 : Math.min(wanted, right));
        return { event, at, leftwards, room: leftwards ? left : right };
      }),
    );
  }

  #sampleAt(/** @type {number} */ share) {
    return Math.round(this.range[0] + share * (this.range[1] - this.range[0]));
  }

  /** Without a cursor, the values are those at the right edge. */
  #read() {
    const sample = this.#sampleAt(this.#cursor ?? 1);
    this.#content.read(sample);
    this.#cursorLine.hidden = this.#cursor === null;
    if (this.#cursor === null) return;
    const time = format.clock(this.#content.scene().recording.timeOf(sample));
    this.#cursorLine.style.left = `${100 * this.across(sample)}%`;
    this.#cursorLine.classList.toggle("leftwards", this.#cursor > 0.7);
    setText(this.#cursorLabel, `Sample ${format.count(sample)}${time && ` · ${time}`}`);
  }

  #moveCursor(/** @type {number | null} */ share) {
    this.#cursor = share === null ? null : Math.min(Math.max(share, 0), 1);
    this.#read();
  }

  /** @param {AbortSignal} signal */
  #listen(signal) {
    const { element } = this;
    const follow = (/** @type {PointerEvent} */ event) => {
      const box = this.overlay.getBoundingClientRect();
      this.#moveCursor((event.clientX - box.left) / box.width);
    };
    element.addEventListener("pointermove", follow);
    element.addEventListener("pointerdown", (event) => {
      this.#dragging = true;
      follow(event);
    });
    for (const end of ["pointerup", "pointercancel"]) {
      window.addEventListener(end, () => (this.#dragging = false), { signal });
    }
    element.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.#moveCursor(null); // a finger leaves its cursor
    });
    element.addEventListener("blur", () => this.#moveCursor(null));
    element.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (this.#press(event)) event.preventDefault();
    });
  }

  /**
   * Whether the key was one of ours.
   * @param {KeyboardEvent} event
   */
  #press({ key, shiftKey }) {
    const [from, to] = this.range;
    const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const scale = { "+": 0.5, "=": 0.5, "-": 2 }[key];
    if (way && shiftKey) {
      this.zoom([from + (way * (to - from)) / 4, to + (way * (to - from)) / 4]);
    } else if (way) {
      this.#content.pause();
      this.#moveCursor((this.#cursor ?? 1) + way * Math.max(1 / 100, 1 / (to - from)));
    } else if (scale) {
      const centre = this.#sampleAt(this.#cursor ?? 1);
      this.zoom([Math.max(centre - scale * (centre - from), 0), centre + scale * (to - centre)]);
    } else if (key === "0") this.zoom(null);
    else return false;
    return true;
  }
}

/** @typedef {{event: ModelEvent, at: number, leftwards: boolean, room: number}} Mark */

/** @param {Mark} mark */
function createMark({ event }) {
  const level = eventLevel(event);
  const words = el("span", {}, eventHeadline(event));
  const label = el("span", { class: `mark ${level}` }, words);
  const element = el("div", { class: `event-line ${level}` }, label);
  return {
    element,
    update(/** @type {Mark} */ { at, leftwards, room }) {
      element.style.left = `${100 * at}%`;
      element.classList.toggle("leftwards", leftwards);
      label.style.maxWidth = `${Math.max(room - 2, 0)}px`;
      label.hidden = room < 22;
      words.hidden = room < 70;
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
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const values = [];
  for (let value = Math.ceil(from / step) * step; value <= to; value += step) values.push(value);
  return values;
}
