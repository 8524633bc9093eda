// Numbers and times as the page writes them. Counts have commas, as in the server's sentences.

export const NONE = "–";

const COUNT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} value */
export const count = (value) => COUNT.format(value);

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number | null | undefined} value @param {number} digits significant ones */
export function number(value, digits = 3) {
  if (value == null || !Number.isFinite(value)) return NONE;
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e9) return value.toExponential(digits - 1);
  return size >= 10 ** (digits - 1) ? value.toFixed(0) : value.toPrecision(digits);
}

/** @param {number | null | undefined} share */
export function percent(share) {
  return share == null || !Number.isFinite(share) ? NONE : `${number(100 * share, 2)}%`;
}

/**
 * Rounded down, since 1.000 would claim a perfect model.
 * @param {number | null | undefined} value
 */
export function skill(value) {
  if (value == null || Number.isNaN(value)) return NONE;
  return value < -9 ? "< -9" : (Math.floor(value * 1000) / 1000).toFixed(3);
}

/** @param {number} perSecond */
export const rate = (perSecond) => `${perSecond < 10 ? number(perSecond, 2) : count(perSecond)} Hz`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.max(Math.floor(seconds), 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {number} time in Unix seconds */
const isToday = (time) => new Date(1000 * time).toDateString() === new Date().toDateString();

/**
 * Short enough for an axis: another day than today takes the place of the seconds.
 * @param {number} time in Unix seconds
 */
export function clock(time) {
  if (!Number.isFinite(time)) return "";
  const ofDay = CLOCK.format(1000 * time);
  return isToday(time) ? ofDay : `${DAY.format(1000 * time)} ${ofDay.slice(0, 5)}`;
}

/** @param {number} time in Unix seconds */
export const ago = (time) => `${duration(Date.now() / 1000 - time)} ago`;

/**
 * The time of day, with the date unless that is today's.
 * @param {number} time in Unix seconds
 */
export const moment = (time) => (isToday(time) ? CLOCK : DATE).format(1000 * time);

/** @param {number} time in Unix seconds */
export const when = (time) => `${moment(time)}, ${ago(time)}`;

/** @param {number} number @param {string | null | undefined} name */
export const bodyName = (number, name) => name ?? `Body ${number}`;

/** @param {number} value @param {(value: number) => number} round */
export function gain(value, round = Math.round) {
  return Number.isFinite(value) ? (round(100 * value) / 100).toFixed(2) : NONE;
}

/**
 * Rounded down, since 1.00 would claim an alarm.
 * @param {number} value
 */
export const score = (value) => (value >= 10 ? count(value) : gain(value, Math.floor));

/** @param {string} words which may lack their full stop */
export const sentence = (words) => words.replace(/\.?$/, ".");
