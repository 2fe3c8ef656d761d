import assert from "node:assert/strict";
import { test } from "node:test";

import { encodeFrame, FrameReader } from "../src/frames.js";
import { deriveId, RefusedError } from "../src/index.js";
import { parseUrl } from "../src/url.js";

test("a URL has several hosts, and escaped credentials", () => {
  assert.deepEqual(parseUrl("melons://al%69ce:p%40ss:word@one,two.example:1,[::1]:2/"), {
    seeds: ["one:5672", "two.example:1", "[::1]:2"],
    secure: true,
    credentials: { username: "alice", password: "p@ss:word" },
  });
});

test("a bad URL is refused without being quoted", () => {
  for (const url of ["amqp://a:secret@h", "melon://a:secret", "melon://a:secret%@h", "melon://a:secret@h:0", "melon://a:secret@h,"]) {
    assert.throws(
      () => parseUrl(url),
      (error) => error instanceof RefusedError && !error.message.includes("secret"),
    );
  }
});

test("frames are read wherever the bytes are cut", () => {
  const frames = [1, 2, 3].map((corrId) => ({ type: "X", corrId, payload: { text: "🍈".repeat(corrId) } }));
  const bytes = Buffer.concat(frames.map(({ type, corrId, payload }) => encodeFrame(type, corrId, JSON.stringify(payload))));
  for (let size = 1; size <= bytes.length; size++) {
    const reader = new FrameReader();
    const read = [];
    for (let at = 0; at < bytes.length; at += size) {
      read.push(...reader.read(bytes.subarray(at, at + size)));
    }
    assert.deepEqual(read, frames);
  }
});

test("another protocol is not buffered", () => {
  assert.throws(() => [...new FrameReader().read(Buffer.from("HTTP/1.1 400"))], /no queue listener/);
});

test("a derived id is the start of the key's SHA-256, as a UUID of version 8", () => {
  assert.equal(deriveId("abc"), "ba7816bf-8f01-8fea-8141-40de5dae2223");
});
