// Drives the TypeScript SDK for the conformance suite. Each line of its input is a command,
// which a line of its output answers, in any order. driver_test.go defines both.
// At the end of its input it exits only if the SDK has left no socket and no timer.
import { createInterface } from "node:readline";

import { connect, OutcomeUnknownError, RefusedError, UnavailableError } from "@flotillamq/client";

let client;
const consumers = [];
const deliveries = [];

const message = (m) => ({ ...m, body: Buffer.from(m.body ?? "", "base64") });
const streamOptions = ({ group, prefetch, from, positions = {} }) => ({
  group,
  window: prefetch,
  from: from === undefined ? "next" : BigInt(from),
  positions: new Map(Object.entries(positions).map(([partition, offset]) => [Number(partition), BigInt(offset)])),
});

const operations = {
  async connect({ url, ca, seedsOnly }) {
    client = await connect(url, { seedsOnly, tls: ca ? { ca } : undefined });
  },
  close: () => client?.close(),
  declare: ({ queue, settings = {} }) => (settings.partitions ? client.declareStream(queue, settings) : client.declareQueue(queue, settings)),
  declareExchange: ({ exchange, kind }) => client.declareExchange(exchange, { type: kind }),
  bind: (binding) => client.bind(binding),
  unbind: (binding) => client.unbind(binding),
  async locate({ queue }) {
    return { ...(await client.locate(queue)), nodes: client.nodes().map(({ name }) => name) };
  },
  async publish({ messages, timeoutMs }) {
    const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
    return { confirmations: await Promise.all(messages.map((m) => client.publish(message(m), { signal }))) };
  },
  async consume(c) {
    return { consumer: consumers.push(await client.consume(c.queue, c)) - 1 };
  },
  async follow(c) {
    return { consumer: consumers.push(await client.follow(c.queue, streamOptions(c))) - 1 };
  },
  async next({ consumer }) {
    const { done, value: d } = await consumers[consumer].next();
    if (done) {
      return { ended: true };
    }
    const { id, deliveryCount: count, redelivered, partition, time } = d;
    const offset = Number(d.offset ?? 0n);
    return { delivery: { handle: deliveries.push(d) - 1, id, body: d.body.toString("base64"), time, count, redelivered, partition, offset } };
  },
  unsubscribe: ({ consumer }) => consumers[consumer].close(),
  ack: ({ delivery }) => (deliveries[delivery].ack ?? deliveries[delivery].commit)(),
  nack: ({ delivery }) => deliveries[delivery].nack(),
  reject: ({ delivery }) => deliveries[delivery].nack({ requeue: false }),
  async touch({ delivery }) {
    return { applied: await deliveries[delivery].touch() };
  },
  async ackAndPublish({ delivery, messages }) {
    const d = deliveries[delivery];
    return { applied: await (d.ackAndPublish ?? d.commitAndPublish)(messages.map(message)) };
  },
};

function failure(error) {
  const outcomes = { refused: RefusedError, unavailable: UnavailableError, unknown: OutcomeUnknownError };
  const outcome = Object.keys(outcomes).find((name) => error instanceof outcomes[name]) ?? "untyped";
  return { failure: { outcome, code: error.code, message: error.message } };
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const command = JSON.parse(line);
  const reply = await (async () => operations[command.op](command))().catch(failure);
  console.log(JSON.stringify({ ...reply, serial: command.serial }));
});
