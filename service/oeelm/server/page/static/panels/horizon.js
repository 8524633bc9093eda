// The error by horizon, as the model has measured it on its own trial rollouts.

import { axis, logAxis, Plot } from "../charts/plot.js";
import { breakable, el, panel } from "../dom.js";
import * as format from "../format.js";
import { colour } from "../theme.js";

const LISTED = [1, 10, 30];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash", "longdashdot"];

/** @param {AbortSignal} signal */
export function horizonPanel(signal) {
  /** @type {[string, number[]][]} by channel and step */
  let errors = [];

  const plot = new Plot(signal, () => ({
    data: errors.map(([, y], index) => ({
      mode: "lines",
      x: y.map((_, step) => step + 1),
      y,
      line: { color: colour(`series-${index}`), dash: DASHES[index], width: 1.8 },
    })),
    layout: {
      margin: { l: 58, r: 16, t: 6, b: 24 },
      xaxis: axis({ range: [1, LISTED.at(-1)], tickvals: LISTED }),
      yaxis: logAxis(
        errors.flatMap(([, y]) => y),
        5,
        (value) => format.number(value, 1),
      ),
    },
  }));
  const titles = LISTED.map((steps) => el("th", { scope: "col" }, format.counted(steps, "step")));
  const body = el("tbody");
  const table = el("table", {}, el("thead", {}, el("tr", {}, el("td"), ...titles)), body);
  const content = el("div", { class: "horizon", hidden: "" }, plot.element, table);
  const empty = el("p", { class: "empty" });

  const hint = "of recent rollouts, in each channel's units";
  return {
    element: panel("Error by horizon", hint, content, empty),
    /** @param {Horizon} horizon */
    update({ error, skill, summary }) {
      errors = Object.entries(error).map(([name, y]) => [name, y.map((one) => one ?? Number.NaN)]);
      empty.textContent = skill.length ? "Pick a state channel." : summary;
      empty.hidden = skill.length > 0 && errors.length > 0;
      content.hidden = !empty.hidden;
      const rows = errors.map(([name, y], index) => {
        const key = el(
          "span",
          { class: `key series-${index} ${DASHES[index]}` },
          ...breakable(name),
        );
        const cells = LISTED.map((steps) => el("td", {}, format.number(y[steps - 1], 2)));
        return el("tr", {}, el("th", { scope: "row" }, key), ...cells);
      });
      body.replaceChildren(...rows);
      plot.draw();
    },
  };
}
