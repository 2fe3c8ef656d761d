// What a page loads, for as long as it is open.

import { asError, call, hasStatus } from "./api.js";
import { redraw } from "./dom.js";
import { Feed } from "./feed.js";
import { noticeRefusal } from "./session.js";

const readTimeout = 30_000;
const tenantRoutes = /^\w+ \/v1\/(streams|queues|exchanges|consumers|publish|dead-letters)/;

/** A scope keeps its tenant, so work that outlasts its page never acts on another. */
export class Scope {
  #closing = new AbortController();
  /** @type {Set<() => void>} */
  #refreshers = new Set();

  /** @param {Feed} feed The tenant's. */
  constructor(feed) {
    this.feed = feed;
    this.tenant = feed.tenant;
    const wake = () => {
      if (!document.hidden) this.refresh();
    };
    document.addEventListener("visibilitychange", wake, { signal: this.#closing.signal });
  }

  /** Ends all reading. A change that is under way goes on. */
  close() {
    this.#closing.abort();
  }

  /** A scope that may be closed before this one, as a dialog's is. */
  child() {
    const child = new Scope(this.feed);
    this.#closing.signal.addEventListener("abort", () => child.close());
    return child;
  }

  /**
   * @template {Route} R
   * @param {R} route
   * @param {CallOptions<R>} options
   * @returns {Promise<Reply<R>>}
   */
  async call(route, options) {
    const request = { .../** @type {import("./api.js").Request} */ (options) };
    if (tenantRoutes.test(route)) request.query = { tenant: this.tenant, ...request.query };
    if (route.startsWith("GET"))
      request.signal = AbortSignal.any([this.#closing.signal, AbortSignal.timeout(readTimeout)]);
    try {
      const reply = await call(route, request);
      request.signal?.throwIfAborted(); // so that a page that was left opens and changes nothing more
      return reply;
    } catch (error) {
      if (!this.#closing.signal.aborted) noticeRefusal(error);
      throw error;
    }
  }

  /**
   * Loads now, and again after each pause while the tab is visible. Of loads that overlap, the last counts.
   * @template T
   * @param {() => Promise<T>} load
   * @param {number | (() => number)} [pause] In milliseconds. With Infinity, it loads again only when asked to.
   * @returns {Resource<T>}
   */
  poll(load, pause = 3000) {
    let latest = 0;
    let timer = 0;
    const run = async () => {
      clearTimeout(timer);
      if (this.#closing.signal.aborted) return;
      const turn = ++latest;
      const outcome = await load().then(
        (value) => ({ value, error: undefined }),
        (/** @type {unknown} */ error) => ({ error: asError(error) }),
      );
      if (turn !== latest) return;
      Object.assign(resource, outcome);
      // What is gone or forbidden is not kept as merely stale.
      if (hasStatus(outcome.error, 400, 403, 404)) resource.value = undefined;
      redraw();
      if (pause === Infinity || document.hidden) return;
      timer = setTimeout(resource.refresh, typeof pause === "number" ? pause : pause());
    };
    /** @type {Resource<T>} */
    const resource = { value: undefined, error: undefined, refresh: () => void run() };
    if (pause !== Infinity) this.#refreshers.add(resource.refresh);
    resource.refresh();
    return resource;
  }

  /** Loads all that is polled now, as after a change. */
  refresh() {
    for (const refresh of this.#refreshers) refresh();
  }

  /**
   * The nodes, as the feed has them. They are asked for while it is down, as behind a proxy without WebSockets.
   * @returns {() => Resource<Schema<"ClusterInfo">>}
   */
  cluster() {
    const fed = () => (this.feed.state === "live" ? this.feed.history.latest?.cluster : undefined);
    const asked = this.poll(async () => fed() ?? this.call("GET /v1/cluster", {}), 1000);
    return () => (fed() ? { ...asked, value: fed(), error: undefined } : asked);
  }

  /**
   * Opens a feed whose lag is that of one stream's consumers.
   * @param {string} stream
   */
  watch(stream) {
    const feed = new Feed(this.tenant, stream);
    this.#closing.signal.addEventListener("abort", () => feed.close());
    return feed;
  }
}
