import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, type Credentials } from "../src/index.js";
import { FakeNode, until } from "./fake.js";

const message = { queue: "q", body: "x" };

test("credentials go even to a node that takes guests", async () => {
  const [a] = await FakeNode.pair();
  await (await connect(`melon://${a.address}`)).close();
  await (await connect(`melon://:t@${a.address}`)).close();
  await (await connect(`melon://u:p@${a.address}`, { credentials: { token: "other" } })).close();
  assert.deepEqual(a.logins, [
    { username: "", password: "t" },
    { username: "", password: "other" },
  ]);
});

test("credentials that cannot be used", async () => {
  const [a] = await FakeNode.pair();
  const url = `melon://${a.address}`;
  for (const credentials of [{ token: "" }, { token: "t", username: "u", password: "p" }, {} as Credentials]) {
    await assert.rejects(connect(url, { credentials }), { name: "RefusedError", code: "bad_request" });
  }
  await assert.rejects(connect(url, { credentials: () => Promise.reject(new Error("sealed")) }), { name: "UnavailableError", message: /sealed/ });

  const stop = new AbortController();
  const never = () => new Promise<Credentials>(() => stop.abort());
  await assert.rejects(connect(url, { credentials: never, signal: stop.signal }), { name: "UnavailableError" });
  await until(() => a.connections === 0);
});

test("a call outlives the revocation of a replaced credential", async (t) => {
  const [a, b] = await FakeNode.pair();
  let token = "old";
  const client = await connect(`melon://${a.address}`, { credentials: () => Promise.resolve({ token }), seedsOnly: true });
  t.after(() => client.close({ timeoutMs: 0 }));
  const published = client.publish(message);
  const first = await a.next("PUBLISH");
  a.passwords = b.passwords = [(token = "new")];
  first.refuse("revoked");
  first.push("ERROR", { code: "revoked" });
  (await a.next("PUBLISH")).reply();
  await published;
});

test("a revoked credential is named, and rarely tried", async (t) => {
  const [a, b] = await FakeNode.pair();
  const client = await connect(`melon://:t@${a.address}`);
  t.after(() => client.close({ timeoutMs: 0 }));
  const subscribing = client.consume("q");
  (await a.next("SETPREFETCH")).reply();
  const subscribed = await a.next("CONSUMESUBSCRIBE");
  subscribed.reply();
  const subscription = await subscribing;
  const published = client.publish(message);
  const publish = await a.next("PUBLISH");

  [a.passwords, b.down] = [["another"], true];
  const before = a.logins.length;
  const started = performance.now();
  const revoked = { name: "RefusedError", code: "revoked" };
  publish.refuse("revoked");
  [publish, subscribed].forEach((request) => request.push("ERROR", { code: "revoked" }));
  await Promise.all([assert.rejects(published, revoked), assert.rejects(subscription.next(), revoked)]);
  for (let i = 0; i < 20; i++) {
    await assert.rejects(client.declareQueue("q"), revoked);
  }
  assert.ok(a.logins.length - before <= 2 + (performance.now() - started) / 1000);
});
