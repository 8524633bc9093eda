// What a model's charts show: the live recording or a copy of it that stands still, and the stretch
// of samples to which the user has zoomed. All charts share it, so they zoom and pan together.

import { Recording } from "./recording.js";

/** @typedef {[number, number]} Range the first and the last sample in view */

const FEWEST_SAMPLES = 10;
const AROUND_EVENT = 300; // samples
const AROUND_OLD_EVENT = 10; // readings

export class Scene {
  live = new Recording();
  /** @type {ModelEvent[]} */
  events = [];
  /** @type {RobotBody[]} */
  bodies = [];
  /** @type {Range | null} */
  zoomed = null;
  /** @type {Recording | null} */
  #still = null;
  #onChange;

  /** @param {Description} model @param {() => void} onChange after a pause, a zoom or their end */
  constructor(model, onChange) {
    this.model = model;
    this.#onChange = onChange;
  }

  get recording() {
    return this.#still ?? this.live;
  }

  get paused() {
    return this.#still !== null;
  }

  /** @param {Traced} trace @param {number} after what was asked */
  add(trace, after) {
    this.live.add(trace, after);
    for (const [channel, series] of this.live.series) {
      if (this.#still?.series.has(channel) === false) {
        this.#still.series.set(channel, structuredClone(series));
      }
    }
  }

  pause() {
    this.#still ??= this.live.copy();
    this.#onChange();
  }

  resume() {
    this.#still = this.zoomed = null;
    this.#onChange();
  }

  /**
   * A stretch that reaches beyond what is known is moved back. The view pauses, or the stretch
   * would soon be dropped.
   * @param {Range} range
   */
  zoom([from, to]) {
    const { first, observed } = this.recording;
    const width = Math.min(Math.max(to - from, FEWEST_SAMPLES), observed - first);
    const start = Math.min(Math.max((from + to - width) / 2, first), observed - width);
    this.zoomed = [Math.round(start), Math.round(start + width)];
    this.pause();
  }

  /**
   * The sample at which an event began.
   * @param {ModelEvent} event
   */
  placeOf(event) {
    return this.live.placeOf(event.onset, this.model);
  }

  /** @param {ModelEvent} event */
  canShow(event) {
    return this.live.first < this.live.observed && this.placeOf(event) + 1 >= this.live.first;
  }

  /**
   * Closely if the samples themselves are still kept, and otherwise among the readings.
   * @param {ModelEvent} event
   */
  show(event) {
    this.#still = this.live.copy();
    const at = this.placeOf(event);
    const kept = [...this.live.series.values()].some(({ sample }) => sample[0] <= at + 1);
    const reach = Math.max(kept ? 0 : AROUND_OLD_EVENT * this.live.spacingAt(at), AROUND_EVENT);
    this.zoom([at - reach, at + reach]);
  }
}
