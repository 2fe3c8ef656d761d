import type { CallOptions, NackOptions } from "./options.js";

/** A message, without its destination. */
export interface MessageContent {
  /** A string is sent as UTF-8. It cannot be empty. */
  body: string | Uint8Array;
  /** A UUID. The default is a random one. */
  id?: string | undefined;
  ttlMs?: number | undefined;
  /** Picks a stream's partition, modulo their number. */
  partition?: number | undefined;
  /** Without `partition`, messages with one key share a partition. Without either, the id decides. */
  partitionKey?: string | undefined;
  /** With `tracestate`, a W3C Trace Context for the consumer. One that is malformed is left out. */
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

/** A message for a queue or stream, or for whichever are bound to an exchange. */
export type Message = MessageContent &
  (
    | { queue: string; exchange?: undefined; routingKey?: undefined }
    | { exchange: string; routingKey?: string | undefined; queue?: undefined }
  );

/** Says that a message is on the disks of a majority of its queues' replicas. */
export interface Confirmation {
  readonly id: string;
  /** The number of queues that it reached. It is 0 when an exchange had no match. */
  readonly routed: number;
  /** An exactlyOnce queue already had this id, perhaps from an earlier try of the same call. */
  readonly duplicate: boolean;
}

export interface Binding {
  exchange: string;
  queue: string;
  /** A pattern, for a topic exchange. The default is empty. */
  routingKey?: string | undefined;
}

/** What a classic queue's deliveries and a stream's entries have in common. */
export interface Received {
  readonly id: string;
  readonly body: Buffer;
  /** When it was stored. */
  readonly time: Date;
  /** With `tracestate`, the W3C Trace Context that it was published with, if any. */
  readonly traceparent: string | undefined;
  readonly tracestate: string | undefined;
}

/** A message from a classic queue. Its methods work even after the node that delivered it has died. */
export interface Delivery extends Received {
  /** It is 1 the first time. */
  readonly deliveryCount: number;
  /** It is true of a dead letter too. */
  readonly redelivered: boolean;
  /** Removes the message. Once that has resolved, it is not delivered anew. */
  ack(options?: CallOptions): Promise<void>;
  /** Sends the message to the back of the queue, as a failed delivery. */
  nack(options?: NackOptions): Promise<void>;
  /** Restarts the ack timeout. It resolves to false if the delivery is no longer in flight. */
  touch(options?: CallOptions): Promise<boolean>;
  /**
   * Removes the message and publishes others, as one step that happens at most once for that message.
   * It resolves to false if the message was finished already: by another worker, or by a try of
   * this call whose answer was lost.
   */
  ackAndPublish(messages: readonly Message[], options?: CallOptions): Promise<boolean>;
}

/** A message from a stream. */
export interface Entry extends Received {
  readonly partition: number;
  /** Its place in its partition, from 0. */
  readonly offset: bigint;
  /** Moves the group's position in this partition to after this entry, never backwards. Without a group it does nothing. */
  commit(options?: CallOptions): Promise<void>;
  /**
   * Commits and publishes as one step. It needs a group. It resolves to false, and sends nothing,
   * if the group's position is past this entry already.
   */
  commitAndPublish(messages: readonly Message[], options?: CallOptions): Promise<boolean>;
}

/**
 * Yields messages through changes of leader and outages. It throws only what no retry can mend,
 * such as the deletion of its queue. Leaving a `for await` loop early closes it.
 */
export interface Subscription<T> extends AsyncIterableIterator<T, undefined> {
  /** Ends the subscription, after the acks and commits under way. Unsettled deliveries count as failed. */
  close(): Promise<void>;
}

export interface QueueLocation {
  /** The name of the node that leads it. */
  readonly leader: string;
  readonly mode: "classic" | "stream";
  /** It is 0 for a classic queue. */
  readonly partitions: number;
}

export interface ClusterNode {
  readonly name: string;
  /** The host and port of its queue listener. */
  readonly address: string;
  readonly online: boolean;
}
