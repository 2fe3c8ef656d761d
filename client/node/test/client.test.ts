import assert from "node:assert/strict";
import { test } from "node:test";

import { type Client, connect, type ConnectOptions, type Delivery, type Subscription } from "../src/index.js";
import { received } from "../src/payloads.js";
import { FakeNode, type Request, until } from "./fake.js";

const message = { queue: "q", body: "x" };

function scenario(name: string, body: (client: Client, a: FakeNode, b: FakeNode) => Promise<void>, options?: ConnectOptions): void {
  test(name, async () => {
    const [a, b] = await FakeNode.pair();
    const client = await connect(`melon://${a.address}`, options);
    try {
      await body(client, a, b);
    } finally {
      await client.close({ timeoutMs: 0 });
    }
    await until(() => a.connections + b.connections === 0);
  });
}

async function accept(node: FakeNode, receipts: string[]): Promise<Request> {
  (await node.next("SETPREFETCH")).reply();
  const request = await node.next("CONSUMESUBSCRIBE");
  request.reply();
  receipts.forEach((receipt) => request.push("DELIVER", { receipt, messageId: receipt }));
  return request;
}

async function take(subscription: Subscription<Delivery>, id: string): Promise<Delivery> {
  const { value } = await subscription.next();
  assert.equal(value?.id, id);
  return value;
}

scenario("a lost publish goes to another node with the same id", async (client, a, b) => {
  const published = client.publish(message);
  const first = await a.next("PUBLISH");
  first.socket.destroy();
  const second = await b.next("PUBLISH");
  second.reply({ routed: 1, duplicate: true });
  assert.equal(second.payload.messageId, first.payload.messageId);
  assert.deepEqual(await published, { id: first.payload.messageId, routed: 1, duplicate: true });
});

scenario("a trace context is written and read under the same names", async (client, a) => {
  const context = { traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", tracestate: "a=b" };
  const published = client.publish({ ...message, ...context });
  const request = await a.next("PUBLISH");
  request.reply({ routed: 1 });
  await published;
  const { traceparent, tracestate } = received(request.payload);
  assert.deepEqual({ traceparent, tracestate }, context);
  assert.equal(received({}).traceparent, undefined);
});

scenario("a lost publish fails if that is asked for", async (client, a) => {
  const published = client.publish(message, { whenUnknown: "fail" });
  (await a.next("PUBLISH")).socket.destroy();
  await assert.rejects(published, { name: "OutcomeUnknownError" });
});

scenario("a refusal after a doubtful try leaves the outcome unknown", async (client, a) => {
  const published = client.publish(message);
  (await a.next("PUBLISH")).refuse("outcome_unknown");
  (await a.next("PUBLISH")).refuse("no_room");
  await assert.rejects(published, { name: "OutcomeUnknownError", message: /no_room/ });
});

scenario("an abort says whether the publish was sent", async (client, a) => {
  const [abort, reason] = [new AbortController(), new Error("enough")];
  const sent = client.publish(message, { signal: abort.signal });
  await a.next("PUBLISH");
  abort.abort(reason);
  await assert.rejects(sent, { name: "OutcomeUnknownError", cause: reason });
  await assert.rejects(client.publish(message, { signal: abort.signal }), { name: "UnavailableError", cause: reason });
});

scenario("a throttled pipeline is sent again in its order", async (client, a) => {
  const published = [client.publish(message), client.publish(message)];
  const throttled = [await a.next("PUBLISH"), await a.next("PUBLISH")];
  throttled.forEach((request) => request.refuse("throttled", { retryAfterMs: 1 }));
  for (const { payload } of throttled) {
    const again = await a.next("PUBLISH");
    assert.equal(again.payload.messageId, payload.messageId);
    again.reply();
  }
  await Promise.all(published);
});

scenario("a publisher drains its pipeline before it moves to the leader", async (client, a, b) => {
  const published = [client.publish(message), client.publish(message)];
  const [first, slow] = [await a.next("PUBLISH"), await a.next("PUBLISH")];
  first.reply({ leader: "b" });
  a.leader = b.leader = b;
  await published[0];
  a.frozen = true;
  // Only the new leader answers, so this succeeds once the client uses it.
  while (!(await client.locate("q", { timeoutMs: 20 }).catch(() => undefined)));
  published.push(client.publish(message));
  await client.locate("q");
  assert.equal(a.unread + b.unread, 0);
  slow.reply({ leader: "b" });
  (await b.next("PUBLISH")).reply();
  await Promise.all(published);
});

scenario(
  "a frozen node is given up",
  async (client, a, b) => {
    a.frozen = true;
    const published = client.publish(message);
    (await b.next("PUBLISH")).reply();
    await published;
  },
  { heartbeatMs: 50 },
);

scenario(
  "pending publishes are bounded, and fail when the client closes",
  async (client) => {
    const pending = assert.rejects(client.publish(message), { name: "OutcomeUnknownError" });
    await assert.rejects(client.publish(message), { name: "UnavailableError", code: "busy" });
    await client.close({ timeoutMs: 0 });
    await pending;
  },
  { maxPendingBytes: 1 },
);

scenario("a consumer that moves returns what is unread, and keeps what is held", async (client, a, b) => {
  const [consumer, old] = await Promise.all([client.consume("q"), accept(a, ["held", "unread"])]);
  const held = await take(consumer, "held");
  a.leader = b.leader = b;
  old.push("LEADER", { leader: "b" });
  const unsubscribe = await a.next("UNSUBSCRIBE");
  old.push("DELIVER", { receipt: "late" });
  unsubscribe.reply();
  for (const receipt of ["unread", "late"]) {
    const nack = await a.next("NACK");
    assert.deepEqual(nack.payload, { receipt, unread: true });
    nack.reply();
  }
  await accept(b, ["fresh"]);
  await take(consumer, "fresh");

  const acked = held.ack();
  const ack = await a.next("ACK");
  assert.equal(ack.socket, old.socket);
  ack.reply();
  await acked;
  await until(() => old.socket.destroyed);
});

scenario("an ack outlives its connection", async (client, a) => {
  const abort = new AbortController();
  const [consumer, old] = await Promise.all([client.consume("q", { signal: abort.signal }), accept(a, ["held"])]);
  const held = await take(consumer, "held");
  abort.abort();
  assert.equal((await consumer.next()).done, true);
  (await a.next("UNSUBSCRIBE")).reply();
  const acked = held.ack();
  (await a.next("ACK")).socket.destroy();
  const again = await a.next("ACK");
  assert.notEqual(again.socket, old.socket);
  again.reply();
  await acked;
});

scenario("closing the client closes a subscription that its signal ended", async (client, a) => {
  const abort = new AbortController();
  const [consumer] = await Promise.all([client.consume("q", { signal: abort.signal }), accept(a, ["held"])]);
  const held = await take(consumer, "held");
  abort.abort();
  (await a.next("UNSUBSCRIBE")).reply();
  await client.close();
  await assert.rejects(held.ack(), { name: "RefusedError", code: "closed" });
});

scenario(
  "a node that is cut off loses its publishers",
  async (client, a, b) => {
    const published = client.publish(message);
    const first = await a.next("PUBLISH");
    a.cutOff = true;
    first.push("NODES", { nodes: a.nodes });
    first.refuse("unavailable");
    const resent = () => a.unread + b.unread > 0;
    await until(resent);
    while (a.unread > 0) {
      (await a.next("PUBLISH")).refuse("unavailable");
      await until(resent);
    }
    (await b.next("PUBLISH")).reply();
    await published;
  },
  { timeoutMs: 20_000 },
);

scenario("a node that is cut off loses its consumers and their acks", async (client, a, b) => {
  const [consumer, old] = await Promise.all([client.consume("q"), accept(a, ["held"])]);
  const held = await take(consumer, "held");
  a.cutOff = true;
  b.leader = b;
  old.push("NODES", { nodes: a.nodes });
  (await a.next("UNSUBSCRIBE")).reply();
  await accept(b, ["fresh"]);
  await take(consumer, "fresh");
  const acked = held.ack();
  (await b.next("ACK")).reply();
  await acked;
});

const retries: string[] = [];

scenario(
  "a stranger at an advertised address gets no message",
  async (client, a, b) => {
    const published = client.publish(message);
    const first = await a.next("PUBLISH");
    b.name = "stranger";
    a.down = true;
    first.socket.destroy();
    await until(() => b.unread > 0 || retries.some((text) => text.includes("leads to stranger")));
    assert.equal(b.unread, 0);
    b.name = "b";
    (await b.next("PUBLISH")).reply();
    await published;
  },
  { onRetry: (error) => retries.push(error.message) },
);

scenario("a subscription outlasts a refusal that passes by itself", async (client, a) => {
  const [consumer, old] = await Promise.all([client.consume("q"), accept(a, [])]);
  a.peers = [a];
  old.push("NODES", { nodes: a.nodes });
  old.socket.end();
  for (const code of ["internal", "no_room"]) {
    (await a.next("SETPREFETCH")).reply();
    (await a.next("CONSUMESUBSCRIBE")).refuse(code);
  }
  await accept(a, ["fresh"]);
  await take(consumer, "fresh");
});

scenario("deliveries that time out unread do not pile up", async (client, a) => {
  const flood = Array.from({ length: 200 }, () => "timed out");
  const [, old] = await Promise.all([client.consume("q", { prefetch: 1 }), accept(a, flood)]);
  await until(() => old.socket.destroyed);
});
