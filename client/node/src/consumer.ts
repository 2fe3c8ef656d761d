import type { Connection } from "./connection.js";
import { ignore } from "./errors.js";
import { integer, type Payload, text } from "./frames.js";
import type { CallOptions, ConsumeOptions } from "./options.js";
import { publishPayload, received, whole } from "./payloads.js";
import type { Requests } from "./requests.js";
import { farewellMs, maxAhead, type Source } from "./subscription.js";
import type { Delivery } from "./types.js";
import { within } from "./waiting.js";

/** Bounds the connections that are kept for deliveries which the application never settles. */
const maxLingering = 8;

/** A connection, and what the application holds of its deliveries. */
interface Lease {
  held: number;
  left: boolean;
}

/** The deliveries of a classic queue. It settles by receipt, which any node takes. */
export class QueueSource implements Source<Delivery> {
  readonly mode = "classic";
  readonly ahead: number;

  readonly #group: string | undefined;
  /** The oldest come first. */
  readonly #leases = new Map<Connection, Lease>();

  constructor(
    private readonly requests: Requests,
    private readonly queue: string,
    { group, prefetch = 100 }: ConsumeOptions,
  ) {
    this.#group = group;
    this.ahead = whole("prefetch", prefetch, 1, maxAhead);
  }

  async subscribe(connection: Connection): Promise<void> {
    await Promise.all([
      connection.request("SETPREFETCH", JSON.stringify({ prefetch: this.ahead })),
      connection.request("CONSUMESUBSCRIBE", this.#subscription()),
    ]);
    this.#leases.set(connection, { held: 0, left: false });
    void connection.closed.then(() => this.#leases.delete(connection));
  }

  handOver(connection: Connection, delivery: Payload): Delivery {
    const receipt = text(delivery.receipt);
    const letGo = this.#hold(connection);
    const send = async (type: string, fields: Payload, options: CallOptions = {}) => {
      const reply = await this.requests.write(type, { receipt, ...fields }, options, { via: connection, queue: this.queue });
      return reply.applied === true;
    };
    const settle = async (type: string, fields: Payload, options?: CallOptions) => {
      const applied = await send(type, fields, options);
      letGo();
      return applied;
    };
    return {
      ...received(delivery),
      deliveryCount: integer(delivery.deliveryCount),
      redelivered: delivery.redelivered === true,
      ack: (options) => settle("ACK", {}, options).then(ignore),
      nack: (options) => settle("NACK", { requeue: options?.requeue ?? true }, options).then(ignore),
      touch: (options) => send("TOUCH", {}, options),
      ackAndPublish: async (messages, options) => settle("ACKPUBLISH", { messages: messages.map(publishPayload) }, options),
    };
  }

  /**
   * Gives the unread deliveries back before the next subscription starts, so that they keep their
   * order and are not counted as failed. Those of a dead connection go back through another node.
   */
  async leave(connection: Connection, unread: Payload[]): Promise<void> {
    await within(farewellMs, connection.request("UNSUBSCRIBE", this.#subscription()));
    const route = { via: connection, queue: this.queue };
    const giveBack = ({ receipt }: Payload) => this.requests.write("NACK", { receipt, unread: true }, { timeoutMs: farewellMs }, route);
    await Promise.allSettled(unread.map(giveBack));

    const lease = this.#leases.get(connection);
    if (lease) {
      lease.left = true;
      closeIfSpent(connection, lease);
    }
    [...this.#leases.keys()].slice(0, -maxLingering).forEach((oldest) => oldest.close());
  }

  async release(): Promise<void> {
    const connections = [...this.#leases.keys()];
    connections.forEach((connection) => connection.retire());
    await within(farewellMs, Promise.all(connections.map(({ closed }) => closed)));
    connections.forEach((connection) => connection.close());
  }

  /** Keeps a connection open until the function that it returns is called: closing it would fail its deliveries. */
  #hold(connection: Connection): () => void {
    let lease = this.#leases.get(connection);
    if (lease) {
      lease.held++;
    }
    return () => {
      if (lease) {
        lease.held--;
        closeIfSpent(connection, lease);
        lease = undefined;
      }
    };
  }

  #subscription(): string {
    return JSON.stringify({ queue: this.queue, group: this.#group });
  }
}

function closeIfSpent(connection: Connection, { held, left }: Lease): void {
  if (left && held === 0) {
    connection.retire();
  }
}
