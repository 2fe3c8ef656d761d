// What testGoSDKLogins does, through the TypeScript SDK, which has been compiled beside this file.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import tls from "node:tls";

import { connect } from "./src/index.js";

const tenant = JSON.parse(process.env.TENANT);
const ca = readFileSync(process.env.CA);
const message = { queue: "q", body: "x" };
const clients = [];

async function open(options) {
  const client = await connect(process.env.URL, { tls: { ca }, ...options });
  clients.push(client);
  return client;
}

const own = readFileSync(tenant.Certificate);
for (const [credentials, certificate] of [
  [{ username: tenant.Password.user, password: tenant.Password.secret }],
  [{ token: tenant.New.secret }],
  [undefined, { cert: own, key: own }],
]) {
  const verified = new Set();
  const checkServerIdentity = (host, theirs) => {
    verified.add(`${theirs.subject.CN} as ${host}`);
    return tls.checkServerIdentity(host, theirs);
  };
  const client = await open({ credentials, tls: () => ({ ca, ...certificate, checkServerIdentity }) });
  await client.publish(message);
  await (await client.consume("q")).close();
  assert.ok(verified.has("b as localhost"), [...verified].join());
}

const reader = await open({ credentials: { token: tenant.Reader.secret } });
await assert.rejects(reader.publish(message), { name: "RefusedError", code: "forbidden" });
const fixed = await open({ credentials: { token: tenant.Old.secret } });
await assert.rejects(fixed.declareQueue("another"), { name: "RefusedError", code: "over_quota" });

const stop = new AbortController();
const onRetry = ({ code }) => code === "throttled" && stop.abort();
const hasty = await open({ credentials: { token: tenant.New.secret }, seedsOnly: true, onRetry });
const flood = async () => {
  for (;;) {
    await hasty.publish({ queue: "q", body: Buffer.alloc(1500) }, { signal: stop.signal });
  }
};
await assert.rejects(flood, { name: "UnavailableError", code: "throttled" });

let token = tenant.Old.secret;
const rotating = await open({ credentials: async () => ({ token }) });
const kept = await rotating.consume("q", { group: "kept" });
const lost = await fixed.consume("q", { group: "lost" });
token = tenant.New.secret;
console.log("ready for the revocation");
const revoked = { name: "RefusedError", code: "revoked" };
await assert.rejects(async () => {
  while (!(await lost.next()).done);
}, revoked);
await assert.rejects(fixed.declareQueue("q"), revoked);
await rotating.publish(message);
assert.equal((await kept.next()).done, false);
await Promise.all(clients.map((client) => client.close()));
