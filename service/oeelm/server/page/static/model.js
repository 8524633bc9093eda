// One model, live: asks the server for it, and hands the answers to the panels.
//
// Each request takes the server's attention from the robots for a moment, so the page asks seldom,
// and only for what is new or in sight.

import { ask, modelPath, Refusal } from "./api.js";
import { channelsPanel } from "./channels.js";
import { button, el, setText } from "./dom.js";
import { errorsPanel } from "./errors.js";
import { bodiesPanel, eventsPanel } from "./events.js";
import { featuresPanels } from "./features.js";
import { horizonPanel } from "./horizon.js";
import * as operations from "./operations.js";
import { poll, withConnectionShown } from "./poll.js";
import { Recording } from "./recording.js";
import { signalsPanel } from "./signals.js";
import { summary } from "./summary.js";

// A request takes about a millisecond, which a fast robot would feel: it is asked about less often.
const FAST_HZ = 400;
const [STATUS_MS, FAST_STATUS_MS] = [1000, 2000];
const [TRACE_MS, FAST_TRACE_MS] = [200, 600];
const ERRORS_MS = 1500; // between two drawings of the error over time, which moves slowly
const BODIES_MS = 5000;
const HORIZON_MS = 5000;
const FEATURES_MS = 30_000;
const AROUND_EVENT = 150; // samples

/**
 * The view is built anew for each generation, since an upload may bring other channels.
 * @param {HTMLElement} view
 * @param {string} name
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
export function showModel(view, name, query, signal) {
  let built = new AbortController();
  /** @type {{model: Description, update(model: Description): void} | null} */
  let shown = null;
  signal.addEventListener("abort", () => built.abort());

  const refresh = poll(
    signal,
    () => (shown && isFast(shown.model) ? FAST_STATUS_MS : STATUS_MS),
    async () => {
      /** @type {Description | Refusal} */
      const model = await withConnectionShown(ask(modelPath(name))).catch((error) => {
        if (error instanceof Refusal && error.status === 404) return error;
        throw error;
      });
      if (signal.aborted) return;
      if (model instanceof Refusal) {
        if (shown || !view.hasChildNodes()) view.replaceChildren(absent(model.message));
        built.abort();
        shown = null;
        return;
      }
      if (shown?.model.generation !== model.generation || model.observed < shown.model.observed) {
        built.abort();
        built = new AbortController();
        shown = { model, update: build(view, model, query, built.signal, refresh) };
      }
      shown.model = model;
      shown.update(model);
    },
  );
}

/** @param {Description} model */
const isFast = (model) => model.samples_per_second > FAST_HZ;

/** @param {string} words */
function absent(words) {
  return el(
    "section",
    { class: "panel card" },
    el("h1", {}, "No such model"),
    el("p", {}, `The server says: ${words}. It will appear here if a robot creates it.`),
    el("a", { href: "#/" }, "See all models"),
  );
}

/**
 * Returns the function that shows a newer description.
 * @param {HTMLElement} view
 * @param {Description} model
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @param {() => void} refreshStatus
 */
function build(view, model, query, signal, refreshStatus) {
  const { name } = model;
  const path = modelPath(name);
  /** @type {import("./timeline.js").Scene} */
  const live = { model, recording: new Recording(), events: [], bodies: [] };
  /** @type {Recording | null} what the charts show while the view is paused */
  let paused = null;
  const scene = () => ({ ...live, recording: paused ?? live.recording });

  const top = summary();
  const channels = channelsPanel(model, query, () => {
    refreshTrace();
    horizon.draw();
  });
  const errors = errorsPanel(signal, scene, pause);
  const signals = signalsPanel(signal, scene, channels.picked, pause);
  const horizon = horizonPanel(signal, model, channels.picked);
  const features = featuresPanels(name);
  const placeOf = (/** @type {ModelEvent} */ event) => live.recording.placeOf(event.onset, model);
  const events = eventsPanel(
    (event) => placeOf(event) >= live.recording.readings.sample[0],
    zoomTo,
  );
  const bodies = bodiesPanel(
    () => operations.setBody(name, live.bodies, changed),
    (body) => operations.renameBody(name, body, changed),
  );
  const learning = button("", () => operations.setLearning(name, !model.learning, changed));
  const pauseView = button("Pause view", () => (paused ? resume() : pause()));

  function changed() {
    refreshStatus();
    refreshBodies();
  }

  function pause() {
    paused ??= live.recording.copy();
    setText(pauseView, "Back to live");
    pauseView.className = "primary";
  }

  function resume() {
    paused = null;
    setText(pauseView, "Pause view");
    pauseView.className = "";
    errors.timeline.zoom(null);
    signals.timeline.zoom(null);
  }

  /**
   * The samples themselves are kept for less long than the errors.
   * @param {ModelEvent} event
   */
  function zoomTo(event) {
    paused = live.recording.copy();
    const [at, [first]] = [placeOf(event), paused.series.values()];
    const around = (/** @type {number} */ samples) =>
      /** @type {[number, number]} */ ([Math.max(at - samples, 0), at + samples]);
    errors.timeline.zoom(around(10 * AROUND_EVENT));
    signals.timeline.zoom(first && at >= first.sample[0] ? around(AROUND_EVENT) : null);
    errors.element.scrollIntoView({ block: "nearest" });
  }

  const refreshTrace = poll(
    signal,
    () => (isFast(model) ? FAST_TRACE_MS : TRACE_MS),
    async () => {
      const picked = channels.picked();
      const [before, after] = [live.recording.observed, live.recording.after(picked)];
      const repicked = picked.length !== live.recording.series.size || after !== before;
      const wanted = picked.map((channel) => ["channel", channel]);
      const search = new URLSearchParams([["after", `${after}`], ...wanted]);
      const hadLatest = live.recording.latest !== null;
      live.recording.add(await ask(`${path}/trace?${search}`));
      for (const [channel, series] of live.recording.series) {
        if (paused && !paused.series.has(channel))
          paused.series.set(channel, structuredClone(series));
      }
      if (repicked || (!paused && live.recording.observed !== before)) signals.draw();
      if (!before) errors.draw();
      if (!hadLatest && live.recording.latest) refreshHorizon();
    },
  );

  let errorsDrawnAt = 0; // a sample
  poll(
    signal,
    () => ERRORS_MS,
    async () => {
      if (scene().recording.observed !== errorsDrawnAt) errors.draw();
      errorsDrawnAt = scene().recording.observed;
    },
  );

  const refreshBodies = poll(
    signal,
    () => BODIES_MS,
    async () => {
      if (model.last_event?.id !== live.events.at(-1)?.id) {
        live.events = (await ask(`${path}/events`)).events;
      }
      live.bodies = (await ask(`${path}/bodies`)).bodies;
      events.update(live.events);
      bodies.update(live.bodies, model.body);
      errors.draw();
      signals.draw();
    },
  );

  const refreshHorizon = pollInSight(signal, horizon.element, HORIZON_MS, async () => {
    const { latest } = scene().recording;
    if (latest && !paused) await horizon.refresh(latest);
    return latest !== null;
  });
  pollInSight(signal, features.inputs, FEATURES_MS, () => features.refresh().then(() => true));

  const tools = el(
    "div",
    { class: "tools" },
    pauseView,
    learning,
    button("Download", () => operations.download(name)),
    button("Upload…", () => operations.upload(name, changed)),
    button("Delete…", () => operations.remove(model, () => location.assign("#/")), "wary"),
  );
  view.replaceChildren(
    el("div", { class: "title" }, el("h1", {}, name), ...top.verdict, tools),
    ...top.elements,
    el(
      "div",
      { class: "live" },
      el("div", { class: "picker" }, channels.element),
      el("div", { class: "charts" }, errors.element, signals.element),
      el("div", { class: "happenings" }, events.element, bodies.element),
    ),
    el("div", { class: "insides" }, horizon.element, features.inputs, features.population),
  );

  return (/** @type {Description} */ latest) => {
    model = live.model = latest;
    setText(learning, model.learning ? "Pause learning" : "Resume learning");
    top.update(model);
    channels.update(model);
    events.update(live.events);
    features.update(model, live.recording.readings);
    if (model.last_event?.id !== live.events.at(-1)?.id) refreshBodies();
  };
}

/**
 * `poll` until the task says that it has something to show, and then only while that is in sight.
 * @param {AbortSignal} signal
 * @param {HTMLElement} element
 * @param {number} pause
 * @param {() => Promise<boolean>} task
 */
function pollInSight(signal, element, pause, task) {
  let inSight = false;
  let done = false;
  const refresh = poll(
    signal,
    () => pause,
    async () => {
      if (inSight || !done) done = await task();
    },
  );
  const observer = new IntersectionObserver((entries) => {
    inSight = entries[entries.length - 1].isIntersecting;
    if (inSight) refresh();
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  return refresh;
}
