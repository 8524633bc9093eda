// The events on a timeline: a line where each began, and its label in a lane above the strips.

import { el, keyedList } from "../dom.js";
import { WORST_FIRST } from "../verdict.js";

const LETTER_PIXELS = 7.5;
const PADDING_PIXELS = 28;

/** @typedef {{event: ModelEvent, x: number, label?: [number, number]}} Mark in pixels */

export function eventMarks() {
  const element = el("div", { class: "marks" });
  const showMarks = keyedList(element, (/** @type {Mark} */ { event }) => event.id, createMark);
  return {
    element,
    /**
     * Where labels would collide, the graver event keeps its own, and then the later one.
     * @param {ModelEvent[]} events
     * @param {(event: ModelEvent) => number} across from 0 to 1 if it is in view
     * @param {number} width
     */
    show(events, across, width) {
      const rank = (/** @type {Mark} */ { event }) => WORST_FIRST.indexOf(event.severity);
      /** @type {Mark[]} */
      const marks = events
        .map((event) => ({ event, x: across(event) * width }))
        .filter(({ x }) => x >= 0 && x <= width)
        .sort((a, b) => rank(a) - rank(b) || b.event.id - a.event.id);
      /** @type {[number, number][]} */
      const taken = [];
      for (const mark of marks) {
        const letters = mark.event.title.length;
        const size = Math.min(PADDING_PIXELS + LETTER_PIXELS * letters, width);
        const start = [mark.x, mark.x - size]
          .map((left) => Math.min(Math.max(left, 0), width - size))
          .find((left) => taken.every(([from, to]) => left + size <= from || left >= to));
        if (start === undefined) continue;
        mark.label = [start, start + size];
        taken.push(mark.label);
      }
      showMarks(marks.reverse());
    },
  };
}

/** @param {Mark} mark */
function createMark({ event }) {
  const words = el("span", { class: `mark ${event.severity}` }, el("span", {}, event.title));
  const element = el("div", { class: `event-line ${event.severity}` }, words);
  return {
    element,
    update(/** @type {Mark} */ { x, label }) {
      element.style.left = `${x}px`;
      words.hidden = !label;
      if (!label) return;
      words.style.left = `${label[0] - x}px`;
      words.style.width = `${label[1] - label[0]}px`;
    },
  };
}
