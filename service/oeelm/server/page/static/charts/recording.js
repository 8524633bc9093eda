// What the page has gathered of a model's trace. It is bounded, so a tab can stay open for weeks.

const MOST_SAMPLES = 30_000; // of each channel
const MOST_READINGS = 4000; // then the page asks anew, and gets the old ones merged
const PAUSE_FACTOR = 3; // samples that came this much slower than those beside them had a pause

/** @typedef {"sample" | "time" | "before" | "measured" | "predicted" | "std"} Column */
/**
 * Columns of equal length, in the order of `sample`. NaN stands for a value that is not known.
 * @typedef {Record<Column, number[]> & {source: (string | null)[]}} Series
 */
/** @typedef {Record<keyof Readings, number[]>} Columns */
/** @typedef {Record<"sample" | keyof MotorReadings, number[]>} MotorColumns */

export class Recording {
  /** @type {Map<string, Series>} */
  series = new Map();
  readings = emptyReadings();
  /** @type {Map<string, MotorColumns>} row for row with `readings` */
  motors = new Map();
  observed = 0;

  /** The earliest sample of which anything is known. */
  get first() {
    const tables = [this.readings, ...this.series.values()];
    return Math.min(this.observed, ...tables.flatMap(({ sample }) => sample[0] ?? []));
  }

  /**
   * The `after` of the next request: 0 if a channel is new, to get its past.
   * @param {string[]} channels
   */
  after(channels) {
    const whole = channels.every((name) => this.series.has(name));
    return whole && this.readings.sample.length < MOST_READINGS ? this.observed : 0;
  }

  /**
   * Takes in a reply, and drops the channels that it does not have.
   * @param {Traced} trace
   * @param {number} after what was asked
   */
  add(trace, after) {
    const earlier = this.series;
    this.series = new Map();
    for (const [name, signal] of Object.entries(trace.channels)) {
      const series = earlier.get(name) ?? emptySeries();
      const last = series.sample.at(-1);
      if (last !== undefined && trace.sample[0] > last + 1) {
        // The server had dropped some already. A row without values makes a gap in the lines.
        append(series, { sample: [last + 1], time: series.time.slice(-1) });
      }
      const { sample, time, source } = trace;
      append(series, { sample, time, source, ...signal });
      this.series.set(name, series);
    }
    if (!after) [this.readings, this.motors] = [emptyReadings(), new Map()];
    append(this.readings, { ...trace.readings });
    for (const [name, columns] of Object.entries(trace.motors)) {
      const motor = this.motors.get(name) ?? { sample: [], gain: [], gain_std: [], offset: [] };
      append(motor, { sample: trace.readings.sample, ...columns });
      this.motors.set(name, motor);
    }
    this.observed = trace.observed;
  }

  /** @returns {Recording} */
  copy() {
    return Object.assign(new Recording(), structuredClone({ ...this }));
  }

  /**
   * When a sample arrived, or NaN if that is not known: between two readings with a pause of the
   * robot between them, it could be on either side.
   * @param {number} sample
   */
  timeOf(sample) {
    for (const series of this.series.values()) {
      const index = firstFrom(series.sample, sample);
      if (series.sample[index] === sample) return series.time[index];
    }
    const { sample: samples, time } = this.readings;
    const next = firstFrom(samples, sample);
    const pace = (/** @type {number} */ i) =>
      (time[i] - time[i - 1]) / (samples[i] - samples[i - 1]);
    const paused = [next - 1, next + 1].some((i) => pace(next) > PAUSE_FACTOR * pace(i));
    return paused && samples[next] !== sample ? Number.NaN : interpolate(samples, time, sample);
  }

  /**
   * How many samples lie between the readings around one.
   * @param {number} sample
   */
  spacingAt(sample) {
    const next = firstFrom(this.readings.sample, sample);
    return this.readings.sample[next] - this.readings.sample[next - 1] || 0;
  }

  /**
   * Events count only the samples that were learned, while the trace counts on through a pause.
   * @param {number} learned
   * @param {Description} model
   */
  placeOf(learned, model) {
    const { readings } = this;
    const among = interpolate(readings.learned, readings.sample, learned);
    if (!Number.isNaN(among)) return among;
    if (learned < readings.learned[0]) return learned + readings.sample[0] - readings.learned[0];
    return learned + model.observed - model.samples;
  }
}

/** @returns {Series} */
function emptySeries() {
  return { sample: [], time: [], source: [], before: [], measured: [], predicted: [], std: [] };
}

/** @returns {Columns} */
function emptyReadings() {
  const figures = { skill: [], normalised_error: [], score: [], body: [], features_replaced: [] };
  return { sample: [], learned: [], time: [], ...figures };
}

/**
 * Adds the rows that are newer than the table's last, and drops the oldest beyond the bound.
 * @param {Series | Columns | MotorColumns} table
 * @param {{sample: number[]} & Record<string, (number | string | null)[] | null | undefined>} rows
 */
function append(table, rows) {
  const start = firstFrom(rows.sample, (table.sample.at(-1) ?? 0) + 1);
  for (const [name, values] of Object.entries(table)) {
    /** @type {(number | string | null)[]} */
    const column = values;
    const unknown = name === "source" ? null : Number.NaN;
    for (let row = start; row < rows.sample.length; row++)
      column.push(rows[name]?.[row] ?? unknown);
    column.splice(0, column.length - MOST_SAMPLES);
  }
}

/**
 * The index of the first value that is at least `least`, by bisection.
 * @param {number[]} sorted
 * @param {number} least
 */
export function firstFrom(sorted, least) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < least) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The index of the value nearest to `x`.
 * @param {number[]} sorted
 * @param {number} x
 */
export function nearest(sorted, x) {
  const above = Math.min(firstFrom(sorted, x), sorted.length - 1);
  return above > 0 && x - sorted[above - 1] < sorted[above] - x ? above - 1 : above;
}

/**
 * Linear, and NaN outside `xs`.
 * @param {number[]} xs
 * @param {number[]} ys
 * @param {number} x
 */
function interpolate(xs, ys, x) {
  const i = firstFrom(xs, x);
  if (xs[i] === x) return ys[i];
  return ys[i - 1] + ((ys[i] - ys[i - 1]) * (x - xs[i - 1])) / (xs[i] - xs[i - 1]);
}
