import { type Call, type Calls, pauseAfter } from "./call.js";
import type { Cluster } from "./cluster.js";
import type { Connection } from "./connection.js";
import { asFailure, type FlotillaError, OutcomeUnknownError, UnavailableError } from "./errors.js";
import { integer, type Payload, text } from "./frames.js";
import type { PublishOptions } from "./options.js";
import { publishPayload } from "./payloads.js";
import type { Confirmation, Message } from "./types.js";
import { Backoff, Bell } from "./waiting.js";

/** A lane's window grows by one with each confirmation, so a full queue is not flooded at every retry. */
const firstWindow = 64;
const maxWindow = 1024;
/** About what a pending publish costs beyond its payload. */
const overheadBytes = 512;

interface Publish {
  call: Call<Confirmation>;
  id: string;
  /** It is emptied when the call ends, which may be long before the lane comes to it. */
  json: string;
  retryUnknown: boolean;
}

/** Pipelines publishes, in one lane for each destination that has any pending. */
export class Publisher {
  readonly #lanes = new Map<string, Lane>();
  #pendingBytes = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly calls: Calls,
    private readonly maxPendingBytes: number,
  ) {}

  /** The message has its place in the order before this returns. */
  async publish(message: Message, options: PublishOptions): Promise<Confirmation> {
    const payload = publishPayload(message);
    const json = JSON.stringify(payload);
    const cost = json.length + overheadBytes;
    if (this.#pendingBytes > 0 && this.#pendingBytes + cost > this.maxPendingBytes) {
      throw new UnavailableError("busy", `${this.#pendingBytes} bytes of publishes are unconfirmed: await some, or raise maxPendingBytes`);
    }
    const call = this.calls.start<Confirmation>(`publishing ${payload.messageId}`, options);
    const publish = { call, id: payload.messageId, json, retryUnknown: options.whenUnknown !== "fail" };
    this.#pendingBytes += cost;
    try {
      this.#laneFor(message).add(publish);
      return await call.promise;
    } finally {
      this.#pendingBytes -= cost;
      publish.json = "";
    }
  }

  /** Cuts the lanes' pauses short, once their calls have been ended. */
  close(): void {
    this.#lanes.forEach((lane) => lane.bell.ring());
  }

  #laneFor({ queue, exchange }: Message): Lane {
    const key = exchange ? `exchange ${exchange.toLowerCase()}` : `queue ${queue ?? ""}`;
    let lane = this.#lanes.get(key);
    if (!lane) {
      lane = new Lane(this.cluster, exchange ? undefined : queue, () => this.#lanes.delete(key));
      this.#lanes.set(key, lane);
    }
    return lane;
  }
}

/**
 * Keeps the order of one destination's publishes. Before it retries, or moves to another
 * connection, it stops sending and collects every answer that is due.
 */
class Lane {
  readonly bell = new Bell();

  readonly #backoff = new Backoff();
  /** The unsent publishes are #front backwards, and then #back: Array.shift is slow on long arrays. */
  #front: Publish[] = [];
  #back: Publish[] = [];
  /** Those to send again, in their order. */
  #failed: Publish[] = [];
  #lastFailure: FlotillaError | undefined;
  #connection: Connection | undefined;
  #inFlight = 0;
  #window = firstWindow;
  #paused = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly queue: string | undefined,
    private readonly onIdle: () => void,
  ) {}

  add(publish: Publish): void {
    this.#back.push(publish);
    this.#advance();
  }

  #advance(): void {
    if (this.#paused) {
      return;
    }
    if (!this.#lastFailure) {
      this.#fill();
    }
    if (this.#inFlight > 0) {
      return;
    }
    if (this.#lastFailure || this.#front.length + this.#back.length > 0) {
      void this.#recover();
    } else {
      this.onIdle();
    }
  }

  #fill(): void {
    const best = this.cluster.best(this.queue);
    if (!best?.usable || (best !== this.#connection && this.#inFlight > 0)) {
      return;
    }
    this.#connection = best;
    for (let next; this.#inFlight < this.#window && (next = this.#take()); ) {
      if (!next.call.ended) {
        void this.#send(best, next);
      }
    }
  }

  #take(): Publish | undefined {
    if (this.#front.length === 0) {
      [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    }
    return this.#front.pop();
  }

  async #send(connection: Connection, publish: Publish): Promise<void> {
    this.#inFlight++;
    publish.call.sending();
    try {
      this.#confirmed(connection, publish, await connection.request("PUBLISH", publish.json));
    } catch (error) {
      this.#rejected(publish, asFailure(error));
    }
    this.#inFlight--;
    this.#advance();
  }

  #confirmed(connection: Connection, { call, id }: Publish, reply: Payload): void {
    if (this.queue !== undefined) {
      this.cluster.led(this.queue, text(reply.leader) || connection.node);
    }
    this.#backoff.reset();
    this.#window = Math.min(this.#window + 1, maxWindow);
    call.succeed({ id, routed: integer(reply.routed), duplicate: reply.duplicate === true });
  }

  #rejected(publish: Publish, error: FlotillaError): void {
    if (error instanceof OutcomeUnknownError && !publish.retryUnknown) {
      publish.call.fail(error);
    } else if (publish.call.failed(error)) {
      this.#failed.push(publish);
      this.#lastFailure = error;
    }
  }

  /** Waits out a failure, and for a connection. Nothing is in flight meanwhile. */
  async #recover(): Promise<void> {
    const failure = this.#lastFailure;
    this.#paused = true;
    this.#lastFailure = undefined;
    if (failure && this.#regroup().length > 0) {
      this.cluster.report(failure);
      this.#window = firstWindow;
      await this.bell.wait(pauseAfter(failure, this.#backoff));
    }
    try {
      if (this.#regroup().length > 0) {
        await this.cluster.shared(this.queue);
      }
    } catch (caught) {
      const error = asFailure(caught);
      this.#lastFailure = error;
      this.#regroup().forEach(({ call }) => call.failed(error));
    }
    this.#paused = false;
    this.#advance();
  }

  /** Puts the failed publishes back at the front, drops those whose calls have ended, and returns the rest. */
  #regroup(): Publish[] {
    this.#back = [...this.#failed, ...this.#front.reverse(), ...this.#back].filter(({ call }) => !call.ended);
    this.#failed = [];
    this.#front = [];
    return this.#back;
  }
}
