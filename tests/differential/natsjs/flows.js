// The main flows of nats.js. Usage: node flows.js FLOW NAME URL,URL,URL LAGS
// Each step prints a line of JSON, which the Go test records.
import { webcrypto } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

globalThis.crypto ??= webcrypto; // nats.js needs it as it loads, and Node.js 18 lacks it
const { connect, createInbox } = await import("@nats-io/transport-node");
const { jetstream, jetstreamManager } = await import("@nats-io/jetstream");
const { Kvm } = await import("@nats-io/kv");
const { Objm } = await import("@nats-io/obj");

const [flow, name, urls, lags] = process.argv.slice(2);
const [nc, ...others] = await Promise.all(urls.split(",").map((servers) => connect({ servers, reconnect: false })));
const js = jetstream(nc, { timeout: 60_000 });
const jsm = await jetstreamManager(nc, { timeout: 60_000 });

// step prints what an action returns or throws.
async function step(step, action) {
  const answer = await action().catch((e) => ({ error: `${e.name}: ${e.message}` }));
  console.log(JSON.stringify({ step, answer: answer ?? null }));
}

// spread waits until our node knows of the subscriptions that another has so far.
// Interest travels in order, so one more shows it.
async function spread(other) {
  const marker = createInbox();
  other.subscribe(marker, { callback: (_, m) => m.respond() });
  while (!(await nc.request(marker).catch(() => null))) await sleep(5);
}

// created follows the making of a stream or a consumer, which nats-server's other nodes hear of later.
async function created(promise) {
  const result = await promise;
  if (lags === "true") await Promise.all(others.map(spread));
  return result;
}

async function take(iterable, show, count = Infinity) {
  const items = [];
  for await (const item of await iterable) {
    if (items.push(await show(item)) === count) break;
  }
  return items;
}

const showMsg = (m) => ({ subject: m.subject, seq: m.seq, body: m.string(), deliveries: m.info.deliveryCount, pending: m.info.pending });
const showStored = (m) => m && { subject: m.subject, seq: m.seq, body: m.string() };
const showEntry = (e) => e && { key: e.key, value: e.string(), revision: e.revision, operation: e.operation };
const showObject = ({ name, size, chunks, digest, deleted }) => ({ name, size, chunks, digest, deleted });

async function fillStream(settings) {
  await step("add a stream", () => created(jsm.streams.add({ name, subjects: [`${name}.>`], ...settings })));
  for (const token of ["a", "b", "a", "c"]) await step("publish", () => js.publish(`${name}.${token}`, token));
}

const flows = {
  async streams() {
    await step("a missing stream", () => jsm.streams.info(name));
    await fillStream({ allow_direct: true, allow_atomic: true, compression: "s2", metadata: { team: "a" } });
    for (const options of [{ msgID: "1" }, { msgID: "1" }, { expect: { lastSequence: 1 } }]) {
      await step("publish with options", () => js.publish(`${name}.a`, "", options));
    }
    await step("a batch", async () => {
      const batch = await js.startBatch(`${name}.x`, "1");
      batch.add(`${name}.y`, "2");
      const { seq, count } = await batch.commit(`${name}.z`, "3");
      return { seq, count };
    });
    await step("get", () => jsm.streams.getMessage(name, { last_by_subj: `${name}.b` }).then(showStored));
    await step("get nothing", () => jsm.direct.getMessage(name, { seq: 99 }).then(showStored));
    await step("get a batch", () => take(jsm.direct.getBatch(name, { seq: 2, batch: 3 }), showStored));
    await step("get the last of each", () => take(jsm.direct.getLastMessagesFor(name, { multi_last: [`${name}.*`] }), showStored));
    await step("find", () => jsm.streams.find(`${name}.a`));
    await step("purge", () => jsm.streams.purge(name, { filter: `${name}.a` }));
    await step("update", () => jsm.streams.update(name, { max_msgs: 100 }));
    await step("delete", () => jsm.streams.delete(name));
  },

  async consumers() {
    await fillStream({});
    const add = (durable_name, settings) => created(jsm.consumers.add(name, { durable_name, ack_policy: "explicit", ...settings }));
    const acked = async (m) => ({ ...showMsg(m), confirmed: await m.ackAck() });
    await step("a missing consumer", () => js.consumers.get(name, "pulled"));
    await step("add", () => add("pulled", { filter_subjects: [`${name}.a`, `${name}.c`] }));
    const pulled = await js.consumers.get(name, "pulled");
    await step("next", () => pulled.next().then(acked));
    await step("fetch", () => take(pulled.fetch({ max_messages: 1 }), acked));
    await step("consume", () => take(pulled.consume({ max_bytes: 1000 }), acked, 1));
    await step("ordered", async () => take((await created(js.consumers.get(name))).consume(), showMsg, 4));
    await step("add", () => add("pushed", { deliver_subject: `${name}push` }));
    await step("push", async () => take((await js.consumers.getPushConsumer(name, "pushed")).consume(), acked, 4));
    await step("pause", () => jsm.consumers.pause(name, "pulled", new Date("2200-01-01")));
    await step("delete", () => jsm.consumers.delete(name, "pulled"));
  },

  async kv() {
    const kv = await created(new Kvm(js).create(name, { history: 2 }));
    for (const key of ["a", "b", "a", "a"]) await step("put", () => kv.put(key, "value"));
    await step("create over a key", () => kv.create("a", ""));
    await step("update", () => kv.update("b", "new", 2));
    await step("get", () => kv.get("b").then(showEntry));
    await step("history", () => take(kv.history({ key: "a" }), showEntry));
    await step("purge", () => kv.purge("a"));
    await step("keys", () => take(kv.keys(), String));
    await step("watch", () => take(kv.watch(), showEntry, 2));
    await step("configuration", async () => (await kv.status()).streamInfo.config);
  },

  async objects() {
    const store = await created(new Objm(js).create(name));
    await step("put", () => store.putBlob({ name: "file" }, new Uint8Array(300_000).fill(7)).then(showObject));
    await step("get", async () => (await store.getBlob("file")).length);
    await step("list", async () => (await store.list()).map(showObject));
    await step("delete", () => store.delete("file"));
    await step("get nothing", () => store.getBlob("file"));
  },
};

await flows[flow]();
process.stdout.write("", () => process.exit(0)); // open connections would keep Node.js running
