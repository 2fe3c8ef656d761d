import type { ConnectionOptions } from "node:tls";

import type { FlotillaError } from "./errors.js";

/** Bounds one call, with all its retries. */
export interface CallOptions {
  /** Ends the call. The error's class says whether it may have taken effect, and its cause is the signal's reason. */
  signal?: AbortSignal | undefined;
  /** The default is the client's. Infinity is allowed. */
  timeoutMs?: number | undefined;
}

export type Credentials = { username: string; password: string } | { token: string };

export interface ConnectOptions {
  /** Ends the attempt to connect. It has no effect on the client afterwards. */
  signal?: AbortSignal | undefined;
  /**
   * These replace the URL's. A function is asked at every login, and has ten seconds; a failure is retried.
   * With none, the client is who its TLS certificate says, or a guest.
   */
  credentials?: Credentials | (() => Credentials | undefined | Promise<Credentials | undefined>) | undefined;
  /** For tls.connect, such as `ca`, `cert`, `key` and `servername`. It needs a melons:// URL. A function is asked for every connection. */
  tls?: ConnectionOptions | (() => ConnectionOptions) | undefined;
  /** Dials only the URL's hosts, and none that the nodes advertise. */
  seedsOnly?: boolean | undefined;
  /** What the nodes' logs call this client. */
  name?: string | undefined;
  /** How long a call goes on retrying. The default is two minutes. */
  timeoutMs?: number | undefined;
  /** A node that is silent for five heartbeats is taken for dead. The default is one second. */
  heartbeatMs?: number | undefined;
  /** Publishes beyond this many unconfirmed bytes fail with the code "busy". The default is 64 MiB. */
  maxPendingBytes?: number | undefined;
  /** Hears of the failures that the client deals with by itself. It is for logs. */
  onRetry?: ((error: FlotillaError) => void) | undefined;
}

/** What classic queues and streams have in common. A setting that is left out takes the node's default. */
export interface DeclareOptions extends CallOptions {
  /** Spares it from garbage collection. Every queue is replicated and on disk. */
  durable?: boolean | undefined;
  /** Drops a message whose id was stored within dedupWindowMs. */
  exactlyOnce?: boolean | undefined;
  dedupWindowMs?: number | undefined;
  /** For the messages that have no ttlMs. */
  defaultTtlMs?: number | undefined;
  replicas?: number | undefined;
}

export interface QueueOptions extends DeclareOptions {
  /** Takes the messages that expire, are rejected or use up their deliveries. */
  deadLetterQueue?: string | undefined;
  maxDeliveries?: number | undefined;
  /** How long a delivery may stay unsettled and untouched. */
  ackTimeoutMs?: number | undefined;
  /** The number of undelivered messages at which publishers are held back. */
  capacity?: number | undefined;
}

export interface StreamOptions extends DeclareOptions {
  /** The default is 1. */
  partitions?: number | undefined;
  /** The entries that each partition keeps. */
  maxLength?: number | undefined;
  maxAgeMs?: number | undefined;
}

export interface ExchangeOptions extends CallOptions {
  /** The default is "direct". */
  type?: "direct" | "fanout" | "topic" | undefined;
  durable?: boolean | undefined;
}

export interface PublishOptions extends CallOptions {
  /**
   * What to do when a try may or may not have been stored. "retry", the default, sends the same id
   * again, which can store it twice unless the queue is exactlyOnce. "fail" gives an OutcomeUnknownError.
   */
  whenUnknown?: "retry" | "fail" | undefined;
}

export interface SubscribeOptions {
  /** Members of one group share its messages. */
  group?: string | undefined;
  /** Ends the subscription, and its loop, without an error. Deliveries that the application holds stay its own. */
  signal?: AbortSignal | undefined;
  /** Bounds the first subscribing. After that the client resubscribes for as long as it takes. */
  timeoutMs?: number | undefined;
}

export interface ConsumeOptions extends SubscribeOptions {
  /** The most deliveries that may be unsettled, from 1 to 10,000. The default is 100. */
  prefetch?: number | undefined;
}

export interface FollowOptions extends SubscribeOptions {
  /** Where every partition starts, unless the group has committed there. The default is "next": new entries only. */
  from?: "first" | "next" | bigint | undefined;
  /** Starting offsets by partition. They beat `from`, but not a group's commit. */
  positions?: ReadonlyMap<number, bigint> | undefined;
  /** The most entries that are fetched ahead of the application, from 1 to 10,000. The default is 256. */
  window?: number | undefined;
}

export interface NackOptions extends CallOptions {
  /** False sends the message to the dead-letter queue, or discards it if there is none. The default is true. */
  requeue?: boolean | undefined;
}
