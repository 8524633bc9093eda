// The HTTP API. The token lives in the tab's session storage, and travels only in a header.

const TOKEN = "oeelm.token";
const READ_TIMEOUT_MS = 10_000;

/** A reply that is no success, in the server's words. `status` is 0 if no reply came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/**
 * Relative, so that the page also works under a proxy's prefix.
 * @param {string} name
 */
export const modelPath = (name) => `v1/models/${encodeURIComponent(name)}`;

/**
 * @typedef {object} Options
 * @property {object} [body] a file, or anything for JSON
 * @property {AbortSignal} [signal]
 * @property {number} [timeout] in milliseconds
 * @property {(share: number) => void} [onProgress] how much of a file has been sent
 */

/**
 * The body of a successful reply. It is no `fetch`, which cannot tell how far an upload has come.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<Blob>}
 */
export function request(method, path, { body, signal, timeout = 0, onProgress } = {}) {
  return new Promise((resolve, reject) => {
    const sent = Object.assign(new XMLHttpRequest(), { responseType: "blob", timeout });
    sent.open(method, path);
    sent.setRequestHeader("Cache-Control", "no-cache, no-store");
    if (token.get()) sent.setRequestHeader("Authorization", `Bearer ${token.get()}`);
    if (onProgress) sent.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    signal?.addEventListener("abort", () => sent.abort());
    sent.onloadend = async () => {
      if (sent.status >= 200 && sent.status < 300) resolve(sent.response);
      else reject(new Refusal(sent.status, await reason(sent, method)));
    };
    sent.send(body instanceof Blob ? body : JSON.stringify(body));
    if (signal?.aborted) sent.abort();
  });
}

/**
 * A proxy's own error page is HTML, of which only the status is worth showing.
 * @param {{status: number, response: Blob}} reply
 * @param {string} method
 */
async function reason({ status, response }, method) {
  const doubt = method === "GET" ? "" : ", so it is not known whether this was done";
  if (!status) return `The server does not answer${doubt}`;
  const text = (await response.text()).trim();
  const fallback = `The server is not available (HTTP ${status})`;
  if (response.type.includes("json") && text) return JSON.parse(text).message ?? fallback;
  return (response.type.includes("text/plain") && text) || fallback;
}

/** @param {string} path */
export async function ask(path) {
  return JSON.parse(await (await request("GET", path, { timeout: READ_TIMEOUT_MS })).text());
}

/**
 * @param {string} name
 * @returns {Promise<Description | null>} null if there is no such model
 */
export async function findModel(name) {
  try {
    return await ask(modelPath(name));
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  }
}
