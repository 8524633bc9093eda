// What happened to the robot, newest first, and the bodies that its model knows.

import { button, el, keyedList, panel, setText } from "../dom.js";
import * as format from "../format.js";

const BODY_COLOURS = 6; // in base.css

/** @param {number} number */
export const bodyStyle = (number) => `series-${number % BODY_COLOURS}`;

/**
 * When an event was noticed, and how long after it began.
 * @param {ModelEvent} event
 */
function eventTime({ time, sample, onset }) {
  const at = time ? format.when(time) : `Sample ${format.count(sample)}`;
  if (sample <= onset) return at;
  return `${at} · noticed after ${format.counted(sample - onset, "sample")}`;
}

/**
 * @param {import("../charts/scene.js").Scene} scene
 * @param {(event: ModelEvent) => void} show
 */
export function eventsPanel(scene, show) {
  const list = el("ol", { class: "events scrolls", tabindex: "0", "aria-label": "Newest first" });
  const empty = el("p", { class: "empty" }, "None so far.");
  const showEvents = keyedList(
    list,
    (/** @type {ModelEvent} */ event) => event.id,
    (event) => {
      const when = el("span", { class: "detail" });
      const title = el("h3", { class: `mark ${event.severity}` }, event.title);
      const name = `Show event ${event.id} on the charts`;
      const zoom = button("Show", () => show(event), "quiet small", name);
      const gone = el("span", { class: "hint" }, "Not kept");
      return {
        element: el("li", {}, title, zoom, gone, el("p", {}, event.summary), when),
        update() {
          setText(when, eventTime(event));
          gone.hidden = scene.canShow(event);
          zoom.hidden = !gone.hidden;
        },
      };
    },
  );
  return {
    element: panel("Events", "", list, empty),
    update() {
      showEvents(scene.events.toReversed());
      list.hidden = !scene.events.length;
      empty.hidden = !list.hidden || Boolean(scene.model.last_event);
    },
  };
}

/** @param {() => void} set @param {(body: RobotBody) => void} rename */
export function bodiesPanel(set, rename) {
  const list = el("ul", { class: "bodies scrolls" });
  const showBodies = keyedList(
    list,
    (/** @type {RobotBody & {current: boolean}} */ body) => body.number,
    (first) => {
      let body = first;
      const [name, detail] = [el("h3"), el("span", { class: "detail" })];
      const swatch = el("span", { class: `swatch ${bodyStyle(body.number)}` });
      const current = el("span", { class: "tag" }, "current");
      const edit = button("Name…", () => rename(body), "quiet small", `Name body ${body.number}`);
      return {
        element: el("li", {}, swatch, el("div", {}, name, current, detail), edit),
        update(latest) {
          body = latest;
          const left = body.current ? "" : `, until sample ${format.count(body.last_current)}`;
          setText(name, format.bodyName(body.number, body.name));
          setText(detail, `${format.counted(body.samples, "sample")}${left}`);
          current.hidden = !body.current;
        },
      };
    },
  );
  const element = panel("Bodies", "", list);
  element.firstElementChild?.append(button("Set body…", set, "small"));
  return {
    element,
    /** @param {RobotBody[]} bodies @param {number} current */
    update(bodies, current) {
      showBodies(bodies.map((body) => ({ ...body, current: body.number === current })));
    },
  };
}
