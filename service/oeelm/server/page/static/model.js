// One model, live: asks the server for it, and hands the answers to the panels.
//
// Each request takes the server's attention from the robots for a moment, so the page asks seldom,
// and only for what is new or in sight.

import { ask, findModel, modelPath } from "./api.js";
import { Scene } from "./charts/scene.js";
import { stepButton } from "./dialog.js";
import { button, el, setText } from "./dom.js";
import * as operations from "./operations.js";
import { channelsPanel } from "./panels/channels.js";
import { bodiesPanel, eventsPanel } from "./panels/events.js";
import { featuresPanels } from "./panels/features.js";
import { healthPanel } from "./panels/health.js";
import { historyPanel } from "./panels/history.js";
import { horizonPanel } from "./panels/horizon.js";
import { signalsPanel } from "./panels/signals.js";
import { summary } from "./panels/summary.js";
import { versionsPanel } from "./panels/versions.js";
import { poll, pollInSight, withConnectionShown } from "./poll.js";
import { upload } from "./upload.js";

// A request takes about a millisecond, which a fast robot would feel: it is asked about less often.
const FAST_HZ = 400;
const [STATUS_MS, FAST_STATUS_MS] = [1000, 2000];
const [TRACE_MS, FAST_TRACE_MS] = [200, 600];
const LISTS_MS = 5000; // of bodies, events and versions
const FEATURES_MS = 30_000;

/**
 * The view is built anew for each generation, since an upload may bring other channels.
 * @param {HTMLElement} view
 * @param {string} name
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
export function showModel(view, name, query, signal) {
  let built = new AbortController();
  /** @type {Description | null | undefined} null if there is no such model */
  let shown;
  let update = (/** @type {Description} */ _model) => {};
  let changes = 0; // that the operator has made
  signal.addEventListener("abort", () => built.abort());

  /** @param {Description | null} model */
  function show(model) {
    if (signal.aborted) return;
    const rewound = model && shown && model.observed < shown.observed;
    if (shown === undefined || shown?.generation !== model?.generation || rewound) {
      built.abort();
      built = new AbortController();
      if (model) update = build(view, model, query, built.signal, changed);
      else showAbsence(view, name, built.signal, changed);
    }
    shown = model;
    if (model) update(model);
  }

  /** @param {Description} [model] as the change has left it */
  function changed(model) {
    changes++;
    if (model) show(model);
    refresh();
  }

  const refresh = poll(
    signal,
    () => (shown && isFast(shown) ? FAST_STATUS_MS : STATUS_MS),
    async () => {
      const before = changes;
      const model = await withConnectionShown(findModel(name));
      if (changes === before) show(model); // an answer from before a change would seem to undo it
    },
  );
}

/** @param {Description} model */
const isFast = (model) => model.samples_per_second > FAST_HZ;

/**
 * A model that was deleted still has its versions.
 * @param {HTMLElement} view
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
function showAbsence(view, name, signal, changed) {
  const versions = versionsPanel(name, (one) => operations.restore(name, one, null, changed));
  versions.element.hidden = true;
  poll(
    signal,
    () => LISTS_MS,
    async () => {
      versions.element.hidden = !(await versions.refresh().catch(() => false));
    },
  );
  view.replaceChildren(
    el(
      "section",
      { class: "panel card" },
      el("h1", {}, "No such model"),
      el(
        "p",
        {},
        `The server has no model named ${name}. It will show here if a robot creates it.`,
      ),
      versions.element,
      el("a", { href: "#/" }, "See all models"),
    ),
  );
}

/**
 * Returns the function that shows a newer description.
 * @param {HTMLElement} view
 * @param {Description} first
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @param {(model?: Description) => void} refreshStatus
 */
function build(view, first, query, signal, refreshStatus) {
  const { name } = first;
  const path = modelPath(name);
  const scene = new Scene(first, drawCharts);

  const top = summary();
  const channels = channelsPanel(first, query, () => {
    refreshTrace();
    signals.draw();
  });
  const health = healthPanel(scene, {
    firstReading: () => history.firstReading(),
    onPick: drawCharts,
    setBaseline: () => operations.setBaseline(scene.model, changed),
  });
  const history = historyPanel(signal, scene, health.picked);
  const signals = signalsPanel(signal, scene, channels.picked);
  const horizon = horizonPanel(signal);
  const features = featuresPanels(name);
  const events = eventsPanel(scene, (event) => {
    scene.show(event);
    history.element.scrollIntoView({ block: "nearest" });
  });
  const bodies = bodiesPanel(
    () => operations.setBody(name, scene.bodies, changed),
    (body) => operations.renameBody(name, body, changed),
  );
  const versions = versionsPanel(name, (one) =>
    operations.restore(name, one, scene.model, changed),
  );
  const pauseView = button("Pause view", () => (scene.paused ? scene.resume() : scene.pause()));
  const learning = stepButton("", async () => {
    refreshStatus(await operations.setLearning(name, !scene.model.learning));
  });

  function changed() {
    refreshStatus();
    refreshLists();
  }

  function drawCharts() {
    setText(pauseView, scene.paused ? "Back to live" : "Pause view");
    pauseView.className = scene.paused ? "primary" : "";
    history.draw();
    signals.draw();
  }

  const refreshTrace = poll(
    signal,
    () => (isFast(scene.model) ? FAST_TRACE_MS : TRACE_MS),
    async () => {
      const { live } = scene;
      const picked = channels.picked();
      const [after, lastReading] = [live.after(picked), live.readings.sample.at(-1)];
      const repicked = picked.length !== live.series.size || !after;
      const wanted = picked.map((channel) => ["channel", channel]);
      /** @type {Traced} */
      const trace = await ask(
        `${path}/trace?${new URLSearchParams([["after", `${after}`], ...wanted])}`,
      );
      scene.add(trace, after);
      if (repicked || (!scene.paused && live.observed !== after)) signals.draw();
      if (!repicked && live.readings.sample.at(-1) === lastReading) return;
      history.draw();
      horizon.update(trace.horizon);
      top.showHorizon(trace.horizon);
      showStatus();
    },
  );

  const hasNewEvent = () => scene.model.last_event?.id !== scene.events.at(-1)?.id;
  const refreshLists = poll(
    signal,
    () => LISTS_MS,
    async () => {
      if (hasNewEvent()) scene.events = (await ask(`${path}/events`)).events;
      scene.bodies = (await ask(`${path}/bodies`)).bodies;
      events.update();
      bodies.update(scene.bodies, scene.model.body);
      drawCharts();
    },
  );
  pollInSight(signal, versions.element, LISTS_MS, versions.refresh);
  pollInSight(signal, features.inputs, FEATURES_MS, features.refresh);

  const tools = el(
    "div",
    { class: "tools" },
    pauseView,
    learning,
    stepButton("Download", () => operations.download(name)),
    button("Upload…", () => upload(name, changed)),
    button("Delete…", () => operations.remove(scene.model, () => location.assign("#/")), "wary"),
  );
  view.replaceChildren(
    el("div", { class: "title" }, el("h1", {}, name), ...top.verdict, tools),
    ...top.elements,
    el(
      "div",
      { class: "live" },
      el("div", { class: "happenings" }, health.element, events.element),
      el("div", { class: "charts" }, history.element, signals.element),
      el("div", { class: "picker" }, channels.element, bodies.element),
    ),
    el(
      "div",
      { class: "insides" },
      horizon.element,
      versions.element,
      features.inputs,
      features.population,
    ),
  );

  function showStatus() {
    const { model } = scene;
    setText(learning, model.learning ? "Pause learning" : "Resume learning");
    top.update(model);
    channels.update(model);
    health.update();
    events.update();
    features.update(model, scene.live.readings);
  }

  return (/** @type {Description} */ latest) => {
    scene.model = latest;
    showStatus();
    if (hasNewEvent()) refreshLists();
  };
}
