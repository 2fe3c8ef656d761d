import type { Call, Calls } from "./call.js";
import type { Cluster } from "./cluster.js";
import type { Connection } from "./connection.js";
import { clientClosed, UnavailableError } from "./errors.js";
import { integer, type Payload, text } from "./frames.js";
import type { CallOptions } from "./options.js";
import type { QueueLocation } from "./types.js";

/** Where a request is best sent. */
export interface Route {
  /** Is used for as long as it is alive, and its node is not cut off. */
  via?: Connection;
  /** Otherwise this queue's leader is. */
  queue?: string;
}

/** Makes the requests that are safe to repeat, on whichever node answers. */
export class Requests {
  constructor(
    readonly cluster: Cluster,
    private readonly calls: Calls,
  ) {}

  /** Repeats attempt until it succeeds, is refused or runs out of time. */
  async retry<T>(what: string, options: CallOptions, attempt: (call: Call<T>) => Promise<T>): Promise<T> {
    const call = this.calls.start<T>(what, options);
    void call.retry(
      () => attempt(call),
      (error) => this.cluster.report(error),
    );
    return call.promise;
  }

  /** Sends a request that changes something. Its first try via a connection is written before it returns. */
  async write(type: string, payload: Payload, options: CallOptions, { via, queue }: Route = {}): Promise<Payload> {
    const json = JSON.stringify(payload);
    return this.retry<Payload>(type, options, async (call) => {
      const connection = via?.alive ? this.cluster.around(via) : await this.cluster.shared(queue);
      if (call.ended) {
        throw clientClosed();
      }
      call.sending();
      return connection.request(type, json);
    });
  }

  /** Makes one try at finding a queue's leader. */
  async locate(queue: string, via?: Connection): Promise<QueueLocation> {
    const connection = via ? this.cluster.around(via) : await this.cluster.shared(queue);
    const reply = await connection.request("LOCATE", JSON.stringify({ queue }));
    const leader = text(reply.leader);
    if (!leader) {
      throw new UnavailableError("unavailable", `queue ${queue} has no leader`);
    }
    this.cluster.led(queue, leader);
    return reply.mode === "stream"
      ? { leader, mode: "stream", partitions: integer(reply.partitions) }
      : { leader, mode: "classic", partitions: 0 };
  }
}
