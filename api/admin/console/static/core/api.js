// Calls the HTTP API, with the routes and types of its OpenAPI document.

const storageKey = "flotilla.authorization";

/** The API's refusal, or with status 0 the lack of an answer. */
export class APIError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} thrown */
export function asError(thrown) {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

/**
 * @param {unknown} error
 * @param {...number} statuses
 */
export function hasStatus(error, ...statuses) {
  return error instanceof APIError && statuses.includes(error.status);
}

/** The value of the Authorization header, which lasts as long as the browser's tab. */
export const authorization = {
  get: () => sessionStorage.getItem(storageKey),
  /** @param {string | null} value */
  set(value) {
    if (value === null) sessionStorage.removeItem(storageKey);
    else sessionStorage.setItem(storageKey, value);
  },
};

/**
 * @typedef {object} Request
 * @property {Record<string, string | number>} [path]
 * @property {Record<string, string | number | boolean | undefined>} [query] What is empty is left out.
 * @property {unknown} [json]
 * @property {Blob} [body]
 * @property {[string, string][]} [headers]
 * @property {AbortSignal} [signal]
 */

/**
 * It is relative to the page, so that a proxy may serve the node under a prefix.
 * @param {string} template
 * @param {Request} request
 */
export function urlOf(template, { path = {}, query = {} }) {
  const filled = template.replace(/\{(\w+)\}/g, (_, /** @type {string} */ name) => {
    const value = String(path[name]);
    // A browser resolves these, however they are escaped, and would ask for another route.
    if (value === "." || value === "..") throw new Error(`A browser cannot address the ${name} "${value}".`);
    return encodeURIComponent(value);
  });
  const url = new URL(`.${filled}`, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  return url;
}

/**
 * Returns a successful response, or throws an APIError.
 * @param {Route} route
 * @param {Request} request
 */
export async function send(route, request) {
  const [method = "", template = ""] = route.split(" ");
  const headers = new Headers(request.headers);
  const login = authorization.get();
  if (login !== null && !headers.has("Authorization")) headers.set("Authorization", login);
  if (request.json !== undefined) headers.set("Content-Type", "application/json");
  const body = request.json === undefined ? request.body : JSON.stringify(request.json);
  const init = { method, headers, body, signal: request.signal };
  const response = await fetch(urlOf(template, request), { ...init, cache: "no-store" }).catch(() => {
    const doubt = method === "GET" ? "" : " The request may or may not have taken effect.";
    throw new APIError(0, `The node did not answer.${doubt}`);
  });
  if (response.ok) return response;
  /** @type {Promise<Partial<Schema<"Failure">>>} */
  const failure = response.json().catch(() => ({}));
  throw new APIError(
    response.status,
    (await failure).error?.message ?? `The answer had the status ${response.status}.`,
  );
}

/**
 * @template {Route} R
 * @param {R} route
 * @param {Request} request
 * @returns {Promise<Reply<R>>}
 */
export function call(route, request) {
  return send(route, request).then((response) => /** @type {Promise<Reply<R>>} */ (response.json()));
}
