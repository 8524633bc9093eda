// The earlier copies of a model that the server keeps, newest first.

import { button, el, keyedList, panel, setText } from "../dom.js";
import * as format from "../format.js";
import { versionsOf } from "../operations.js";

const REASONS = new Map([
  ["import", "Before an upload"],
  ["restore", "Before a restore"],
  ["delete", "Before the deletion"],
  ["alarm", "Before an alarm"],
  ["periodic", "Routine copy"],
  ["recovered", "Recovered from an earlier release"],
]);

/** @param {string} name @param {(version: Version) => void} restore */
export function versionsPanel(name, restore) {
  const list = el("ol", { class: "versions scrolls" });
  const words = "None yet. One is kept now and then, and before an alarm, upload or deletion.";
  const empty = el("p", { class: "empty", hidden: "" }, words);
  const showVersions = keyedList(
    list,
    (/** @type {Version} */ { id }) => id,
    (version) => {
      const { id, reason, samples, time } = version;
      const detail = el("span", { class: "detail" });
      const about = el("div", {}, el("h3", {}, REASONS.get(reason) ?? reason), detail);
      const back = button("Restore…", () => restore(version), "small", `Restore version ${id}`);
      return {
        element: el("li", {}, about, back),
        update: () =>
          setText(detail, `${format.when(time)} · ${format.counted(samples, "sample")}`),
      };
    },
  );
  return {
    element: panel("Versions", "earlier copies of the model", list, empty),
    /** Whether there are any. */
    async refresh() {
      const versions = await versionsOf(name);
      showVersions(versions);
      empty.hidden = versions.length > 0;
      return versions.length > 0;
    },
  };
}
