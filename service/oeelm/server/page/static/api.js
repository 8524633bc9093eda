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
 * @template Result
 * @param {string} path
 * @param {RequestInit} options
 * @param {(response: Response) => Promise<Result>} read
 */
async function request(path, options, read) {
  const secret = token.get();
  /** @type {HeadersInit} */
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  try {
    const response = await fetch(path, { ...options, headers, cache: "no-store" });
    if (response.ok) return await read(response);
    throw new Refusal(response.status, await reason(response));
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "The server does not answer");
  }
}

/**
 * A proxy's own error page is HTML, of which only the status is worth showing.
 * @param {Response} response
 */
async function reason(response) {
  const type = response.headers.get("Content-Type") ?? "";
  const fallback = `The server is not available (HTTP ${response.status})`;
  if (type.includes("json")) return (await response.json()).message ?? fallback;
  return (type.includes("text/plain") && (await response.text()).trim()) || fallback;
}

/**
 * A question, by POST if it has a body.
 * @param {string} path
 * @param {object} [body]
 */
export function ask(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  return request(path, { ...options, signal }, (response) => response.json());
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body] a file, or anything for JSON
 */
export async function change(method, path, body) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  await request(path, { method, body: sent }, (response) => response.text());
}

/** @param {string} path */
export function fetchFile(path) {
  return request(path, {}, (response) => response.blob());
}
