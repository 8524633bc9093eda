// The error by horizon: the `std` of a rollout from the robot's latest state.

import { ask, modelPath } from "./api.js";
import { el, panel } from "./dom.js";
import * as format from "./format.js";
import { axis, Plot } from "./plot.js";
import { colour } from "./theme.js";

const STEPS = 30;
const LISTED = [1, 10, STEPS];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];

/** @param {AbortSignal} signal @param {Description} model @param {() => string[]} picked */
export function horizonPanel(signal, { name, spec }, picked) {
  /** @type {number[][]} by step and state channel */
  let std = [];
  const lines = () =>
    picked()
      .filter((channel) => spec.state.includes(channel))
      .map((channel) => ({ channel, y: std.map((step) => step[spec.state.indexOf(channel)]) }));

  const plot = new Plot(signal, () => ({
    data: lines().map(({ y }, index) => ({
      type: "scatter",
      mode: "lines",
      x: y.map((_, step) => step + 1),
      y,
      line: { color: colour(`series-${index}`), dash: DASHES[index], width: 1.8 },
    })),
    layout: {
      margin: { l: 58, r: 16, t: 6, b: 24 },
      dragmode: false,
      xaxis: axis({ range: [1, STEPS], tickvals: [1, 10, 20, STEPS] }),
      yaxis: axis({ type: "log", nticks: 5, minorloglabels: "complete" }),
    },
  }));
  const titles = LISTED.map((steps) => el("th", { scope: "col" }, format.counted(steps, "step")));
  const body = el("tbody");
  const table = el("table", {}, el("thead", {}, el("tr", {}, el("td"), ...titles)), body);
  const content = el("div", { class: "horizon", hidden: "" }, plot.element, table);
  const empty = el("p", { class: "empty" }, "It needs a sample to start from.");

  function draw() {
    content.hidden = !std.length;
    empty.hidden = std.length > 0;
    const rows = lines().map(({ channel, y }, index) => {
      const key = el("span", { class: `key series-${index} ${DASHES[index]}` }, channel);
      const cells = LISTED.map((steps) => el("td", {}, format.number(y[steps - 1], 2)));
      return el("tr", {}, el("th", { scope: "row" }, key), ...cells);
    });
    body.replaceChildren(...rows);
    plot.draw();
  }

  const hint = "expected, in each channel's units, if the action is held";
  return {
    element: panel("Error by horizon", hint, content, empty),
    draw,
    /**
     * By the time this arrives the robot has moved on, so it is asked as at an episode's start.
     * @param {NonNullable<Trace["latest"]>} latest
     */
    async refresh({ state, action }) {
      const actions = Array(STEPS).fill(action);
      const query = { state, actions, past: { states: [], actions: [] }, return_std: true };
      std = (await ask(`${modelPath(name)}/rollout`, query)).std;
      draw();
    },
  };
}
