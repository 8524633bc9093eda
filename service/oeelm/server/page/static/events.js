// What happened to the robot, newest first, and the bodies that its model knows.

import { button, el, keyedList, panel, setText } from "./dom.js";
import * as format from "./format.js";
import { eventHeadline, eventLevel } from "./health.js";

/**
 * When an event was noticed, and how long after it began.
 * @param {ModelEvent} event
 */
export function eventTime({ time, sample, onset }) {
  const at = time
    ? `${format.moment(time)}, ${format.ago(time)}`
    : `Sample ${format.count(sample)}`;
  if (sample <= onset) return at;
  return `${at} · noticed after ${format.counted(sample - onset, "sample")}`;
}

/**
 * @param {(event: ModelEvent) => boolean} canShow whether the charts still reach back to it
 * @param {(event: ModelEvent) => void} show
 */
export function eventsPanel(canShow, show) {
  const list = el("ol", { class: "events scrolls", tabindex: "0", "aria-label": "Newest first" });
  const empty = el(
    "p",
    { class: "empty" },
    "Nothing has changed. A failing motor would show here.",
  );
  const showEvents = keyedList(
    list,
    (/** @type {ModelEvent} */ event) => event.id,
    (event) => {
      const when = el("span", { class: "detail" });
      const title = el("h3", { class: `mark ${eventLevel(event)}` }, eventHeadline(event));
      const zoom = button("Show", () => show(event), "quiet small");
      zoom.ariaLabel = `Show event ${event.id} on the charts`;
      return {
        element: el("li", {}, title, zoom, el("p", {}, event.summary), when),
        update() {
          setText(when, eventTime(event));
          zoom.hidden = !canShow(event);
        },
      };
    },
  );
  return {
    element: panel("Events", "", list, empty),
    update(/** @type {ModelEvent[]} */ events) {
      showEvents(events.toReversed());
      list.hidden = !events.length;
      empty.hidden = events.length > 0;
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
      const swatch = el("span", { class: `swatch body-${body.number % 6}` });
      const current = el("span", { class: "tag" }, "current");
      const edit = button("Name…", () => rename(body), "quiet small");
      edit.ariaLabel = `Name body ${body.number}`;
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
  const element = panel("Bodies", "that it remembers", list);
  element.firstElementChild?.append(button("Set body…", set, "small"));
  return {
    element,
    /** @param {RobotBody[]} bodies @param {number} current */
    update(bodies, current) {
      showBodies(bodies.map((body) => ({ ...body, current: body.number === current })));
    },
  };
}
