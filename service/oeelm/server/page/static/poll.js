// Repeats a request for as long as a view is open, and tells the user when the server has gone.

import { Refusal } from "./api.js";
import { forgetFailure } from "./dialog.js";
import { byId, setText } from "./dom.js";
import * as format from "./format.js";

export const UNAUTHORIZED = "oeelm-unauthorized"; // an event on `window`

const RETRY_MS = 1000;

/**
 * Runs `task` now, and again `pause()` milliseconds after each run, until `signal` aborts. A hidden
 * tab asks nothing. A refusal is retried in silence: `withConnectionShown` is what reports it.
 * Returns a function that brings the next run forward.
 * @param {AbortSignal} signal
 * @param {() => number} pause
 * @param {() => Promise<void>} task
 */
export function poll(signal, pause, task) {
  let timer = 0;
  let running = false;
  let hurried = false;

  async function run() {
    clearTimeout(timer);
    hurried = running;
    if (running || signal.aborted || document.hidden) return;
    running = true;
    let wait = RETRY_MS;
    try {
      await task();
      wait = pause();
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
    }
    running = false;
    timer = setTimeout(run, hurried ? 0 : wait);
  }

  document.addEventListener("visibilitychange", run, { signal });
  timer = setTimeout(run);
  return run;
}

/**
 * `poll` until the task has succeeded once, and then only while the element is in sight.
 * @param {AbortSignal} signal
 * @param {HTMLElement} element
 * @param {number} pause
 * @param {() => Promise<unknown>} task
 */
export function pollInSight(signal, element, pause, task) {
  let inSight = false;
  let done = false;
  const refresh = poll(
    signal,
    () => pause,
    async () => {
      if (inSight || !done) await task();
      done = true;
    },
  );
  const observer = new IntersectionObserver((entries) => {
    inSight = entries[entries.length - 1].isIntersecting;
    if (inSight) refresh();
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

let lastAnswer = Number.NaN;

/**
 * Shows in the page's frame whether a view's main request gets through.
 * @template Answer
 * @param {Promise<Answer>} request
 */
export async function withConnectionShown(request) {
  try {
    const answer = await request;
    showOutage(null);
    return answer;
  } catch (error) {
    if (error instanceof Refusal) {
      showOutage(error.status === 401 ? null : error);
      if (error.status === 401) window.dispatchEvent(new Event(UNAUTHORIZED));
    }
    throw error;
  }
}

/** @param {Refusal | null} refusal */
function showOutage(refusal) {
  if (!refusal) lastAnswer = Date.now() / 1000;
  if (!refusal && document.body.classList.contains("stale")) forgetFailure();
  const stale = lastAnswer ? ` What you see is from ${format.moment(lastAnswer)}.` : "";
  const words = refusal && format.sentence(refusal.message);
  setText(byId("outage"), words ? `${words}${stale} The page keeps trying.` : "");
  setText(byId("connection"), refusal ? "Disconnected" : "Connected");
  byId("connection").className = `mark ${refusal ? "critical" : "ok"}`;
  document.body.classList.toggle("stale", refusal !== null);
}
