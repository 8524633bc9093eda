// The model's channels: which to plot, each state's error, and how well each action is excited.

import { breakable, el, panel, setText } from "../dom.js";
import * as format from "../format.js";

const MOST_PICKED = 6;
const FIRST_PICKED = 3;
const LOW_EXCITATION = 0.05;
const FILTER_FROM = 16; // channels

/**
 * The choice is kept in the address. At first it is the last state channels: speeds usually come
 * after positions, and say more about a model.
 * @param {Description} model
 * @param {URLSearchParams} query
 * @param {() => void} onChange
 */
export function channelsPanel({ name, spec }, query, onChange) {
  const all = [...spec.state, ...spec.action];
  const wanted = all.filter((channel) => query.getAll("channel").includes(channel));
  let picked = wanted.length ? wanted.slice(0, MOST_PICKED) : spec.state.slice(-FIRST_PICKED);

  const rows = all.map((channel) => {
    const box = el("input", { type: "checkbox" });
    const figure = el("span", { class: "figure" });
    box.checked = picked.includes(channel);
    const label = el("label", {}, box, el("span", {}, ...breakable(channel)));
    return { channel, box, figure, element: el("li", {}, label, figure) };
  });
  const [states, actions] = [rows.slice(0, spec.state.length), rows.slice(spec.state.length)];

  function limit() {
    for (const { box } of rows) box.disabled = !box.checked && picked.length >= MOST_PICKED;
  }

  /**
   * @param {string} title
   * @param {string} column
   * @param {string} meaning
   * @param {typeof rows} members
   */
  function group(title, column, meaning, members) {
    const head = el("h3", {}, title, el("abbr", { title: meaning }, column));
    return members.length ? [head, el("ul", {}, ...members.map((row) => row.element))] : [];
  }

  const list = el(
    "div",
    { class: "channels scrolls" },
    ...group("State", "error", "Root mean square of late, in the channel's own units", states),
    ...group(
      "Action",
      "excitation",
      "The share of its variation that nothing else explains. Near 0, its effect cannot be learned",
      actions,
    ),
  );
  list.addEventListener("change", () => {
    picked = rows.filter(({ box }) => box.checked).map(({ channel }) => channel);
    query.delete("channel");
    for (const channel of picked) query.append("channel", channel);
    history.replaceState(null, "", `#/models/${name}?${query}`);
    limit();
    onChange();
  });
  limit();

  const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  filter.hidden = all.length < FILTER_FROM;
  filter.addEventListener("input", () => {
    const part = filter.value.trim().toLowerCase();
    for (const row of rows) row.element.hidden = !row.channel.toLowerCase().includes(part);
  });

  return {
    element: panel("Channels", `plot up to ${MOST_PICKED}`, filter, list),
    picked: () => picked,
    update(/** @type {Description} */ { error, missing, excitation, observed }) {
      for (const { channel, figure } of states) {
        const absent = Object.hasOwn(missing, channel);
        figure.className = absent ? "figure mark warning" : "figure";
        setText(figure, absent ? "missing" : format.number(observed ? error[channel] : null, 2));
      }
      for (const { channel, figure } of actions) {
        const low = observed > 0 && excitation[channel] < LOW_EXCITATION;
        figure.className = low ? "figure mark warning" : "figure";
        setText(figure, format.percent(observed ? excitation[channel] : null));
      }
    },
  };
}
