// The robot beside its baseline: the standing state, the suspects, and each motor.

import { breakable, button, el, keyedList, panel, setText } from "../dom.js";
import * as format from "../format.js";
import { healthOf } from "../verdict.js";

export const GAIN_STDS = 2; // to either side of a gain

const UNKNOWN = "Cannot tell";

/**
 * @param {import("../charts/scene.js").Scene} scene
 * @param {object} hooks
 * @param {() => number} hooks.firstReading from which a trend is taken
 * @param {() => void} hooks.onPick of another motor
 * @param {() => void} hooks.setBaseline
 */
export function healthPanel(scene, { firstReading, onPick, setBaseline }) {
  /** @type {string | undefined} */
  let chosen;
  const [summary, since] = [el("p"), el("span", { class: "detail" })];
  const suspects = el("ol", { class: "suspects", "aria-label": "Suspects, likeliest first" });
  const showSuspects = keyedList(suspects, suspectWords, (suspect) => ({
    element: el("li", {}, suspectWords(suspect)),
    update() {},
  }));
  const titles = Object.entries({
    Motor: "Pick one to see it over time",
    Gain: `Its strength beside the baseline, within ${GAIN_STDS} standard deviations`,
    Push: "The outside effort on it just now, in the action's units",
  }).map(([title, meaning]) => el("th", { scope: "col" }, el("abbr", { title: meaning }, title)));
  const rows = el("tbody");
  const table = el("table", { class: "motors" }, el("thead", {}, el("tr", {}, ...titles)), rows);
  const showMotors = keyedList(rows, (/** @type {[string, Motor]} */ [name]) => name, createRow);
  const baseline = button("Set baseline…", setBaseline, "small");

  /** The one that the user has picked, or else the likeliest suspect, or else the first. */
  function picked() {
    const { suspects, motors } = healthOf(scene.model);
    const names = [...suspects.map(({ channel }) => channel), ...Object.keys(motors)];
    return chosen ?? names.find((name) => Object.hasOwn(motors, name));
  }

  /**
   * How a gain has moved since the earliest reading that knew it, if by more than the two are sure.
   * @param {string} name
   * @param {Motor} motor
   */
  function trend(name, { gain, gain_std }) {
    const { motors, readings } = scene.recording;
    const earlier = motors.get(name);
    const first = firstReading();
    const row =
      earlier?.gain.findIndex((value, index) => index >= first && !Number.isNaN(value)) ?? -1;
    if (!earlier || row < 0 || gain === null) return "";
    const change = gain - earlier.gain[row];
    const span = format.duration(readings.time[readings.time.length - 1] - readings.time[row]);
    const doubt = GAIN_STDS * Math.hypot(gain_std ?? 0, earlier.gain_std[row]);
    if (Math.abs(change) <= Math.max(doubt, 0.01)) return `no trend in ${span}`;
    return `${change < 0 ? "down" : "up"} ${format.gain(Math.abs(change))} in ${span}`;
  }

  /** @param {[string, Motor]} entry */
  function createRow([name]) {
    const radio = el("input", { type: "radio", name: "motor" });
    radio.addEventListener("change", () => {
      chosen = name;
      onPick();
    });
    const [gain, drift, push] = [el("span"), el("span", { class: "detail" }), el("td")];
    const label = el("label", {}, radio, el("span", {}, ...breakable(name)));
    return {
      element: el("tr", {}, el("th", { scope: "row" }, label), el("td", {}, gain, drift), push),
      update(/** @type {[string, Motor]} */ [, motor]) {
        const reach = format.gain(GAIN_STDS * (motor.gain_std ?? 0), Math.ceil);
        radio.checked = name === picked();
        setText(gain, motor.gain === null ? UNKNOWN : `${format.gain(motor.gain)} ± ${reach}`);
        setText(drift, trend(name, motor));
        setText(push, motor.offset === null ? UNKNOWN : format.number(motor.offset, 2));
        gain.className = motor.gain === null ? "hint" : "";
        push.className = motor.offset === null ? "hint" : "";
      },
    };
  }

  const content = el("div", { class: "health scrolls" }, summary, since, suspects, table);
  const element = panel("Health", "", content);
  element.firstElementChild?.append(baseline);
  return {
    element,
    picked,
    update() {
      const health = healthOf(scene.model);
      const diagnosed = health.state !== "undiagnosed";
      const began = format.clock(scene.live.timeOf(scene.live.placeOf(health.since, scene.model)));
      const start = `since sample ${format.count(health.since)}${began && `, ${began}`}`;
      setText(summary, format.sentence(health.summary));
      setText(since, `Score ${format.score(health.score)} · ${health.state} ${start}`);
      showSuspects(health.suspects);
      showMotors(Object.entries(health.motors));
      since.hidden = baseline.hidden = !diagnosed;
      table.hidden = !diagnosed || !rows.childElementCount;
    },
  };
}

/** @param {Suspect} suspect */
function suspectWords({ channel, kind, size }) {
  return `${channel}: ${kind}${size === null ? "" : ` ${format.number(size, 2)}`}`;
}
