// What the page has gathered of a model's trace. It is bounded, so a tab can stay open for weeks.

const MOST_SAMPLES = 30_000; // of each channel
const MOST_READINGS = 3000;

/** @typedef {"sample" | "time" | "before" | "measured" | "predicted" | "std"} Column */
/**
 * Columns of equal length, in the order of `sample`. NaN stands for a value that is not known.
 * @typedef {Record<Column, number[]> & {source: (string | null)[]}} Series
 */
/** @typedef {Record<keyof Trace["readings"], number[]>} Readings */

export class Recording {
  /** @type {Map<string, Series>} */
  series = new Map();
  /** @type {Readings} */
  readings = {
    sample: [],
    learned: [],
    time: [],
    skill: [],
    normalised_error: [],
    body: [],
    features_replaced: [],
  };
  observed = 0;
  /** @type {Trace["latest"]} */
  latest = null;

  /**
   * The `after` of the next request: 0 if a channel is new, to get its past.
   * @param {string[]} channels
   */
  after(channels) {
    return channels.every((name) => this.series.has(name)) ? this.observed : 0;
  }

  /**
   * Takes in a reply, and drops the channels that it does not have.
   * @param {Trace} trace
   */
  add(trace) {
    const earlier = this.series;
    this.series = new Map();
    for (const [name, signal] of Object.entries(trace.channels)) {
      const series = earlier.get(name) ?? emptySeries();
      const last = series.sample.at(-1);
      if (last !== undefined && trace.sample[0] > last + 1) {
        // The server had dropped some already. A row without values makes a gap in the lines.
        append(series, { sample: [last + 1], time: series.time.slice(-1) }, MOST_SAMPLES);
      }
      const { sample, time, source } = trace;
      append(series, { sample, time, source, ...signal }, MOST_SAMPLES);
      this.series.set(name, series);
    }
    append(this.readings, trace.readings, MOST_READINGS);
    this.observed = trace.observed;
    this.latest = trace.latest;
  }

  /** @returns {Recording} */
  copy() {
    return Object.assign(new Recording(), structuredClone({ ...this }));
  }

  /**
   * When a sample arrived, or NaN if that is not known.
   * @param {number} sample
   */
  timeOf(sample) {
    for (const series of this.series.values()) {
      const index = firstFrom(series.sample, sample);
      if (series.sample[index] === Math.ceil(sample)) return series.time[index];
    }
    return interpolate(this.readings.sample, this.readings.time, sample);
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

/**
 * Adds the rows that are newer than the table's last, and drops the oldest beyond `most`.
 * @param {Series | Readings} table
 * @param {{sample: number[]} & Record<string, (number | string | null)[] | undefined>} rows
 * @param {number} most
 */
function append(table, rows, most) {
  const start = firstFrom(rows.sample, (table.sample.at(-1) ?? 0) + 1);
  for (const [name, values] of Object.entries(table)) {
    /** @type {(number | string | null)[]} */
    const column = values;
    const unknown = name === "source" ? null : Number.NaN;
    for (let row = start; row < rows.sample.length; row++)
      column.push(rows[name]?.[row] ?? unknown);
    if (column.length > most) column.splice(0, column.length - most);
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
