// The live feed: a frame a second over a WebSocket, which is opened again whenever it ends.

import { authorization, call, urlOf } from "./api.js";
import { redraw } from "./dom.js";
import { History } from "./history.js";
import { noticeRefusal } from "./session.js";

// A node that is cut off closes nothing, so silence counts as an end.
const silenceLimit = 10_000;
const firstRetry = 500;
const longestRetry = 5000;

export class Feed {
  /** @type {History<Omit<Schema<"Live">, "traffic"> & {traffic?: Schema<"Live">["traffic"]}>} */
  history = new History();
  /** @type {"connecting" | "live" | "lost"} */
  state = "connecting";

  #url;
  /** @type {WebSocket | undefined} */
  #socket;
  #timer = 0;
  #retry = firstRetry;
  #closed = false;

  /**
   * @param {string} tenant
   * @param {string} [stream]
   */
  constructor(tenant, stream) {
    this.tenant = tenant;
    this.#url = urlOf("/v1/live", { query: { tenant, stream } });
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#connect();
  }

  close() {
    this.#closed = true;
    this.#hangUp();
  }

  #connect() {
    const protocols = ["flotilla.v1"];
    const login = authorization.get();
    if (login !== null) {
      protocols.push(`authorization.${btoa(login).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`);
    }
    this.#socket = new WebSocket(this.#url, protocols);
    this.#socket.onmessage = (/** @type {MessageEvent<string>} */ { data }) => this.#receive(data);
    this.#socket.onclose = () => this.#lose();
    this.#expectFrame();
  }

  /** @param {string} text */
  #receive(text) {
    /** @type {unknown} */
    const parsed = JSON.parse(text);
    const frame = /** @type {Schema<"Live">} */ (parsed);
    // The rates of a connection's first frame are zeros, and no reading.
    this.history.add(this.state === "live" ? frame : { ...frame, traffic: undefined });
    this.state = "live";
    this.#retry = firstRetry;
    this.#expectFrame();
    redraw();
  }

  #expectFrame() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lose(), silenceLimit);
  }

  #lose() {
    this.#hangUp();
    this.state = "lost";
    this.#timer = setTimeout(() => this.#connect(), this.#retry);
    this.#retry = Math.min(2 * this.#retry, longestRetry);
    // A browser does not say why a WebSocket was refused, and the reason may be a revocation.
    call("GET /v1/whoami", { signal: AbortSignal.timeout(longestRetry) }).catch((/** @type {unknown} */ error) => {
      if (!this.#closed) noticeRefusal(error);
    });
    redraw();
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }
}
