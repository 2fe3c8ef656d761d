import { createHash, randomUUID } from "node:crypto";

import { badRequest } from "./errors.js";
import { integer, text, type Payload } from "./frames.js";
import type { DeclareOptions, QueueOptions, StreamOptions } from "./options.js";
import type { Binding, Message, Received } from "./types.js";

const maxInt32 = 2 ** 31 - 1;
const uuid = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
/** A node would replace this id with a new one at every try. */
const nilUuid = "00000000-0000-0000-0000-000000000000";

/** Checks a number here, since JSON would turn NaN and Infinity into null, which means the default. */
export function whole<T extends number | undefined>(name: string, value: T, min = 1, max = maxInt32): T {
  if (value !== undefined && !(Number.isInteger(value) && value >= min && value <= max)) {
    throw badRequest(`${name} must be a whole number from ${min} to ${max}, not ${value}`);
  }
  return value;
}

function span(name: string, ms: number | undefined): number | undefined {
  return whole(name, ms, 1, Number.MAX_SAFE_INTEGER);
}

/**
 * Returns the message id for a key of the application's, such as that of a database row, so that
 * publishing the row again after a crash makes no duplicate. The Go SDK derives the same id.
 */
export function deriveId(key: string): string {
  const hash = createHash("sha256").update(key).digest();
  // These bits make it a UUID of version 8.
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x80, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString("hex", 0, 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Returns a PUBLISH payload, with the id that every try carries. */
export function publishPayload(message: Message): Payload & { messageId: string } {
  const { queue, exchange, body, id = randomUUID() } = message;
  if (!queue === !exchange) {
    throw badRequest("a message needs either a queue or an exchange");
  }
  if (!uuid.test(id) || id === nilUuid) {
    throw badRequest("a message's id must be a UUID with hyphens, and not the one of all zeros");
  }
  return {
    queue,
    exchange,
    routingKey: message.routingKey,
    messageId: id.toLowerCase(),
    ttlMs: whole("ttlMs", message.ttlMs),
    partition: whole("partition", message.partition, 0),
    partitionKey: message.partitionKey,
    traceparent: message.traceparent,
    tracestate: message.tracestate,
    bodyBase64: bytesOf(body).toString("base64"),
  };
}

function bytesOf(body: unknown): Buffer {
  if (typeof body === "string") {
    return Buffer.from(body);
  }
  if (ArrayBuffer.isView(body)) {
    return Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  }
  throw badRequest("a message's body must be a string or a Uint8Array");
}

function declarePayload(queue: string, options: DeclareOptions): Payload {
  return {
    queue,
    durable: options.durable,
    exactlyOnce: options.exactlyOnce,
    dedupWindowMs: span("dedupWindowMs", options.dedupWindowMs),
    defaultTtlMs: whole("defaultTtlMs", options.defaultTtlMs),
    replicas: whole("replicas", options.replicas),
  };
}

export function queuePayload(queue: string, options: QueueOptions): Payload {
  return {
    ...declarePayload(queue, options),
    deadLetterQueue: options.deadLetterQueue,
    maxDeliveries: whole("maxDeliveries", options.maxDeliveries),
    ackTimeoutMs: span("ackTimeoutMs", options.ackTimeoutMs),
    capacity: whole("capacity", options.capacity),
  };
}

export function streamPayload(queue: string, options: StreamOptions): Payload {
  return {
    ...declarePayload(queue, options),
    mode: "stream",
    streamPartitionCount: whole("partitions", options.partitions),
    streamMaxLengthMessages: whole("maxLength", options.maxLength),
    streamMaxAgeMs: span("maxAgeMs", options.maxAgeMs),
  };
}

export function bindingPayload({ exchange, queue, routingKey = "" }: Binding): Payload {
  return { exchange, queue, routingKey };
}

/** Reads what every DELIVER has. */
export function received(payload: Payload): Received {
  return {
    id: text(payload.messageId),
    body: Buffer.from(text(payload.bodyBase64), "base64"),
    time: new Date(integer(payload.timestampMs)),
    traceparent: text(payload.traceparent) || undefined,
    tracestate: text(payload.tracestate) || undefined,
  };
}
