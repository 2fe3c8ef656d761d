import type { Connection } from "./connection.js";
import { badRequest, ignore } from "./errors.js";
import { integer, list, type Payload, text } from "./frames.js";
import type { CallOptions, FollowOptions } from "./options.js";
import { publishPayload, received, whole } from "./payloads.js";
import type { Requests } from "./requests.js";
import { farewellMs, maxAhead, type Source } from "./subscription.js";
import type { Entry, QueueLocation } from "./types.js";
import { within } from "./waiting.js";

/**
 * Offsets within a partition are below this, so a JSON number holds them exactly. The wire's
 * composite `offset` has the partition in its upper bits, which JSON.parse rounds: it is never read.
 */
const offsetLimit = 2n ** 48n;

/** The entries of a stream. It remembers how far the application has come, to resume there. */
export class StreamSource implements Source<Entry> {
  readonly mode = "stream";
  readonly ahead: number;

  readonly #group: string | undefined;
  readonly #from: number | undefined;
  /** The next offset to hand over, by partition. */
  #positions = new Map<number, number>();
  /** The entries taken since the last CREDIT. */
  #owed = 0;

  constructor(
    private readonly requests: Requests,
    private readonly queue: string,
    { group, window = 256, from = "next", positions }: FollowOptions,
  ) {
    this.#group = group?.trim() ? group : undefined;
    this.ahead = whole("window", window, 1, maxAhead);
    this.#from = from === "next" ? undefined : wireOffset(from === "first" ? 0n : from);
    positions?.forEach((offset, partition) => this.#positions.set(whole("a partition", partition, 0), wireOffset(offset)));
  }

  async subscribe(connection: Connection, { partitions }: QueueLocation): Promise<void> {
    const beyond = [...this.#positions.keys()].find((partition) => partition >= partitions);
    if (beyond !== undefined) {
      throw badRequest(`${this.queue} has no partition ${beyond}: its ${partitions} count from 0`);
    }
    const positions = Array.from({ length: partitions }, (_, partition) => this.#positions.get(partition) ?? null);
    const request = { queue: this.queue, group: this.#group, offset: this.#from, positions, window: this.ahead };
    const reply = await connection.request("CONSUMESUBSCRIBE", JSON.stringify(request));
    // "next" is now a place, so what is published during a move is not skipped.
    this.#positions = new Map(list(reply.positions).map((start, partition) => [partition, integer(start)]));
    this.#owed = 0;
  }

  handOver(connection: Connection, delivery: Payload): Entry | undefined {
    this.#credit(connection);
    const partition = integer(delivery.partition);
    const offset = integer(delivery.partitionOffset);
    // A group does go back, to its last commit, when a partition changes hands.
    if (this.#group === undefined && offset < (this.#positions.get(partition) ?? 0)) {
      return undefined;
    }
    this.#positions.set(partition, offset + 1);
    return this.#entry(connection, delivery, partition, offset);
  }

  /** Lets the commits under way land first, since the group resumes at the last of them. */
  async leave(connection: Connection): Promise<void> {
    connection.retire();
    await within(farewellMs, connection.closed);
    connection.close();
  }

  release(): Promise<void> {
    return Promise.resolve();
  }

  #entry(via: Connection, delivery: Payload, partition: number, offset: number): Entry {
    const receipt = text(delivery.receipt);
    const send = (type: string, fields: Payload, options: CallOptions = {}) =>
      this.requests.write(type, { receipt, ...fields }, options, { via, queue: this.queue });
    return {
      ...received(delivery),
      partition,
      offset: BigInt(offset),
      commit: async (options) => {
        if (receipt) {
          await send("ACK", {}, options);
        }
      },
      commitAndPublish: async (messages, options) => {
        if (!receipt) {
          throw badRequest("only a member of a group can commit and publish");
        }
        return (await send("ACKPUBLISH", { messages: messages.map(publishPayload) }, options)).applied === true;
      },
    };
  }

  #credit(connection: Connection): void {
    if (++this.#owed >= this.ahead / 2) {
      // It fails only with its connection, and the next one starts with a whole window.
      connection.request("CREDIT", JSON.stringify({ queue: this.queue, count: this.#owed })).catch(ignore);
      this.#owed = 0;
    }
  }
}

function wireOffset(offset: bigint): number {
  if (typeof offset !== "bigint" || offset < 0n || offset >= offsetLimit) {
    throw badRequest(`an offset must be a bigint from 0 to ${String(offsetLimit - 1n)}, not ${String(offset)}`);
  }
  return Number(offset);
}
