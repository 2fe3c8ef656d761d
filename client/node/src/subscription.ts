import type { Call } from "./call.js";
import type { Connection } from "./connection.js";
import { answered, asFailure, badRequest, clientClosed, type FlotillaError, ignore, RefusedError, UnavailableError } from "./errors.js";
import { type Frame, type Payload, text } from "./frames.js";
import type { CallOptions, SubscribeOptions } from "./options.js";
import type { Requests } from "./requests.js";
import type { QueueLocation, Subscription } from "./types.js";
import { Bell, Deferred, onAbort } from "./waiting.js";

/** Bounds the courtesies on leaving a node. Without them it gives everything back all the same. */
export const farewellMs = 5000;
/** The largest prefetch or window. */
export const maxAhead = 10_000;
/** How often a subscription that is not at the leader looks whether it can be. */
const reconsiderMs = 250;
/** These refusals of a subscription pass without the application's doing. */
const passingCodes = new Set(["internal", "no_room"]);

/** What differs between a classic queue's subscription and a stream's. */
export interface Source<T> {
  readonly mode: QueueLocation["mode"];
  /** The prefetch or the window. */
  readonly ahead: number;
  subscribe(connection: Connection, location: QueueLocation): Promise<void>;
  /** Turns a DELIVER into what the application gets, at the moment that it does. Undefined drops it. */
  handOver(connection: Connection, delivery: Payload): T | undefined;
  /** Parts with a connection, dead or alive, whose unread deliveries the application will not get. It never rejects. */
  leave(connection: Connection, unread: Payload[]): Promise<void>;
  /** Closes the connections that leave kept for the sake of what the application holds. */
  release(): Promise<void>;
}

/** Keeps one subscribed connection, at the queue's leader if it can, and yields what that delivers. */
export class RoamingSubscription<T> implements Subscription<T> {
  readonly #requests: Requests;
  readonly #queue: string;
  readonly #source: Source<T>;
  readonly #stop = new AbortController();
  readonly #bell = new Bell();
  /** It is undefined during a move, and then #unread is empty. */
  #connection: Connection | undefined;
  #unread: Payload[] = [];
  #readers: Deferred<IteratorResult<T, undefined>>[] = [];
  #leader = "";
  #resuming = false;
  /** Shows whether a push has overtaken the answer to a LOCATE. */
  #leaderPushes = 0;
  /** Is thrown once, by next. */
  #failure: FlotillaError | undefined;
  /** Resolves once the subscription has ended, and left its last connection. */
  finished: Promise<void> = Promise.resolve();

  constructor(requests: Requests, queue: string, source: Source<T>) {
    this.#requests = requests;
    this.#queue = queue;
    this.#source = source;
  }

  /** Resolves once the subscription stands. */
  async start({ signal, timeoutMs }: SubscribeOptions): Promise<void> {
    const first = await this.#attach({ signal, timeoutMs });
    const unlisten = onAbort(signal, () => this.#end());
    if (signal?.aborted) {
      this.#end();
    }
    this.finished = this.#roam(first).finally(unlisten);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<T, undefined>> {
    const reader = new Deferred<IteratorResult<T, undefined>>();
    this.#readers.push(reader);
    this.#serve();
    return reader.promise;
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    await this.close();
    return { done: true, value: undefined };
  }

  async close(): Promise<void> {
    this.#end();
    await this.finished;
    await this.#source.release();
  }

  get #ended(): boolean {
    return this.#stop.signal.aborted;
  }

  #end(failure?: FlotillaError): void {
    if (!this.#ended) {
      this.#failure = failure;
      this.#stop.abort();
      this.#bell.ring();
      this.#serve();
    }
  }

  #serve(): void {
    if (this.#ended) {
      if (this.#failure && this.#readers.length > 0) {
        this.#readers.shift()?.reject(this.#failure);
        this.#failure = undefined;
      }
      this.#readers.splice(0).forEach((reader) => reader.resolve({ done: true, value: undefined }));
      return;
    }
    for (let delivery; this.#connection?.alive && this.#readers.length > 0 && (delivery = this.#unread.shift()); ) {
      const value = this.#source.handOver(this.#connection, delivery);
      if (value !== undefined) {
        this.#readers.shift()?.resolve({ done: false, value });
      }
    }
  }

  async #roam(first: Connection): Promise<void> {
    this.#resuming = true;
    try {
      for (let connection = first; ; ) {
        const next = await this.#stay(connection);
        const unread = this.#unread;
        // What is still on its way joins the rest, and is given back with it.
        connection.listen(({ type, payload }) => type === "DELIVER" && unread.push(payload));
        this.#connection = undefined;
        this.#unread = [];
        await this.#source.leave(connection, unread);
        if (this.#ended) {
          next?.close();
          return;
        }
        connection = await this.#attach({ signal: this.#stop.signal, timeoutMs: Infinity }, next);
      }
    } catch (error) {
      this.#end(asFailure(error));
    }
  }

  /** Serves from a connection until it is time to go. It returns a connection to the leader, if that is why. */
  async #stay(connection: Connection): Promise<Connection | undefined> {
    this.#connection = connection;
    connection.listen((push) => this.#pushed(push));
    const settled = () => !this.#ended && connection.usable;
    while (settled()) {
      // A node that is cut off would never say that the queue has a new leader.
      if (connection.cutOff || (this.#leader !== connection.node && this.#requests.cluster.reachable(this.#leader) !== undefined)) {
        const next = await this.#scout(connection);
        if (next) {
          return next;
        }
      }
      if (settled()) {
        await this.#bell.wait(this.#leader === connection.node && !connection.cutOff ? Infinity : reconsiderMs);
      }
    }
    return undefined;
  }

  /** Tries for a connection to the leader, but gives way to anything that rings the bell. */
  async #scout(current: Connection): Promise<Connection | undefined> {
    const interrupted = this.#bell.wait().then(ignore);
    const dialled = this.#dialLeader(current).catch((error: unknown) => {
      this.#requests.cluster.report(asFailure(error));
      return undefined;
    });
    const next = await Promise.race([dialled, interrupted]);
    if (!next) {
      void dialled.then((late) => late?.close());
    }
    return next;
  }

  /** Asks first, since no push says that the leadership has come back. */
  async #dialLeader(current: Connection): Promise<Connection | undefined> {
    const { cluster } = this.#requests;
    const pushes = this.#leaderPushes;
    const { leader } = await this.#requests.locate(this.#queue, current);
    if (pushes !== this.#leaderPushes || current !== this.#connection) {
      return undefined;
    }
    this.#leader = leader;
    const address = leader === current.node ? undefined : cluster.reachable(leader);
    return address === undefined ? undefined : cluster.confirm(await cluster.dial(address, leader, () => this.#bell.ring()), leader);
  }

  #pushed({ type, payload }: Frame): void {
    if (type === "DELIVER") {
      this.#unread.push(payload);
      this.#serve();
      // Deliveries that time out unread make room for more. Hanging up discards the stale ones.
      if (this.#unread.length > 2 * this.#source.ahead + 100) {
        this.#connection?.close();
        this.#bell.ring();
      }
    } else if (type === "LEADER") {
      this.#leader = text(payload.leader);
      this.#leaderPushes++;
      this.#requests.cluster.led(this.#queue, this.#leader);
      this.#bell.ring();
    } else {
      this.#end(answered(payload));
    }
  }

  /** Returns a subscribed connection. The first try uses spare, if there is one. */
  async #attach(options: CallOptions, spare?: Connection): Promise<Connection> {
    const spares = spare ? [spare] : [];
    try {
      return await this.#requests.retry<Connection>(`subscribing to ${this.#queue}`, options, (call) => this.#subscribe(call, spares.pop()));
    } finally {
      spares.pop()?.close();
    }
  }

  async #subscribe(call: Call<Connection>, spare: Connection | undefined): Promise<Connection> {
    let connection = spare;
    try {
      const location = await this.#requests.locate(this.#queue, spare);
      if (location.mode !== this.#source.mode) {
        const [kind, method] = location.mode === "stream" ? ["a stream", "follow"] : ["a classic queue", "consume"];
        throw badRequest(`${this.#queue} is ${kind}: use ${method}`);
      }
      this.#leader = location.leader;
      connection ??= await this.#requests.cluster.dialAny(location.leader, () => this.#bell.ring());
      if (!call.ended) {
        await this.#source.subscribe(connection, location);
      }
      if (call.ended) {
        throw clientClosed();
      }
      // At once, so that no abort comes between and leaves the connection without an owner.
      call.succeed(connection);
      return connection;
    } catch (error) {
      connection?.close();
      throw error instanceof RefusedError && this.#passes(error.code) ? new UnavailableError(error.code, error.message) : error;
    }
  }

  /** The last connection may still count against the quota. */
  #passes(code: string): boolean {
    return passingCodes.has(code) || (this.#resuming && code === "over_quota");
  }
}
