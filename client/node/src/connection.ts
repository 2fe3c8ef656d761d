import net from "node:net";
import tls from "node:tls";

import { answered, type FlotillaError, OutcomeUnknownError, RefusedError, UnavailableError } from "./errors.js";
import { encodeFrame, type Frame, frameLimit, FrameReader, integer, isObject, list, type Payload, text } from "./frames.js";
import type { Logins } from "./login.js";
import type { ConnectOptions } from "./options.js";
import { splitAddress } from "./url.js";
import { Deferred, within } from "./waiting.js";

const protocolVersion = 1;
/** Silence is counted in heartbeats, not time, so that a blocked event loop condemns no node. */
const silentBeats = 5;
/** A node may queue a login behind others for some seconds. */
const silentBeatsAtLogin = 10;
const credentialsMs = 10_000;
const subscriptionPushes = new Set(["DELIVER", "LEADER", "CANCELLED"]);

export interface ConnectionSettings {
  name: string;
  heartbeatMs: number;
  tls: ConnectOptions["tls"];
  logins: Logins;
}

/** Hears of what a connection learns about the cluster. */
export interface ConnectionObserver {
  listed(connection: Connection, nodes: Payload[]): void;
  /** It was open, and its node is shutting down, has gone, or has revoked its login. */
  lost(connection: Connection, why: FlotillaError): void;
}

/** One socket to one node. It never reconnects or retries. */
export class Connection {
  /** The node's name, once open has resolved. */
  node = "";
  /** The node has lost sight of half the listed nodes or more. It is only a hint, since not all nodes are listed. */
  cutOff = false;
  /** Resolves when the socket is gone. */
  readonly closed: Promise<void>;

  readonly #socket: net.Socket;
  readonly #settings: ConnectionSettings;
  readonly #observer: ConnectionObserver;
  readonly #pending = new Map<number, Deferred<Payload>>();
  #login = "";
  #lastCorrId = 0;
  #maxFrameBytes = Infinity;
  #heartbeat: NodeJS.Timeout;
  #silence = 0;
  #opened = false;
  #leaving = false;
  #closeWhenIdle = false;
  #ended: FlotillaError | undefined;
  /** Pushes wait here until listen, since they can arrive in the same chunk as the subscribe reply. */
  #early: Frame[] = [];
  #listener: ((push: Frame) => void) | undefined;

  constructor(
    readonly address: string,
    settings: ConnectionSettings,
    observer: ConnectionObserver,
  ) {
    this.#settings = settings;
    this.#observer = observer;
    this.#socket = dial(address, settings.tls);
    this.#heartbeat = setInterval(() => this.#beat(), settings.heartbeatMs);
    const reader = new FrameReader();
    this.#socket.on("data", (chunk: Buffer) => this.#read(reader, chunk));
    this.#socket.on("error", (error) => this.#fail(error.message, error));
    this.#socket.on("end", () => this.#fail(this.node ? "the node closed it" : "it was closed at once: does that port need TLS?"));
    this.closed = new Promise((resolve) => this.#socket.once("close", () => resolve()));
  }

  /** Says whether new work should start here. */
  get usable(): boolean {
    return this.alive && !this.#leaving;
  }

  get alive(): boolean {
    return !this.#ended;
  }

  /** Greets the node, which must be the expected one if any, and logs in. If that fails, the connection is closed and nothing was done. */
  async open(expected: string | undefined): Promise<void> {
    try {
      await this.#greet(expected);
      if (!this.usable) {
        throw this.#ended ?? this.#shuttingDown();
      }
      this.#opened = true;
    } catch (error) {
      const why = this.#ended ?? error;
      this.close();
      throw why;
    }
  }

  async #greet(expected: string | undefined): Promise<void> {
    const { name, logins, heartbeatMs } = this.#settings;
    const hello = await this.request("HELLO", JSON.stringify({ version: protocolVersion, client: name }));
    this.node = text(hello.node);
    // An address that was advertised on another network may lead to a stranger, who must get no password and no message.
    if (expected !== undefined && this.node !== expected) {
      throw this.misled(expected);
    }
    this.#maxFrameBytes = frameLimit(integer(hello.maxMessageSize));
    this.#list(hello.nodes);
    const neededMs = integer(hello.idleTimeoutMs) / 3;
    if (this.alive && neededMs > 0 && neededMs < heartbeatMs) {
      clearInterval(this.#heartbeat);
      this.#heartbeat = setInterval(() => this.#beat(), neededMs);
    }
    this.#login = await this.#credentials();
    await this.#logIn(hello.authRequired === true).catch((failure: unknown) => {
      throw logins.explain(this.#login, failure);
    });
  }

  async #credentials(): Promise<string> {
    const asked = this.#settings.logins.next();
    const late = within(credentialsMs, Promise.race([asked, this.closed])).then(() => {
      throw new UnavailableError("unavailable", `the credentials did not come within ${credentialsMs} ms`);
    });
    return Promise.race([asked, late]);
  }

  /** Credentials go even to a node that needs none, which would take the client for a guest, or for its certificate. */
  async #logIn(required: boolean): Promise<void> {
    if (this.#login) {
      await this.request("AUTH", this.#login);
    } else if (required) {
      throw new RefusedError("unauthenticated", `${this.address} needs a user name and a password, a token, or a certificate that it knows`);
    }
  }

  /** A revocation is not yet a refusal of the call: the next connection may have another credential. */
  #errorOf(payload: Payload): FlotillaError {
    if (payload.code !== "revoked") {
      return answered(payload);
    }
    this.#settings.logins.revoked(this.#login);
    const why = new UnavailableError("unavailable", text(payload.message));
    this.#leave(why);
    return why;
  }

  /** Returns the error for having reached another node than the one that advertises the address. */
  misled(advertiser: string): FlotillaError {
    return new UnavailableError("unavailable", `${this.address} is advertised by ${advertiser}, but leads to ${this.node}`);
  }

  /** Sends a request, whose payload is JSON. It rejects with a FlotillaError. */
  request(type: string, payload: string): Promise<Payload> {
    if (this.#ended) {
      return Promise.reject(this.#ended);
    }
    const frame = encodeFrame(type, ++this.#lastCorrId, payload);
    if (frame.length > this.#maxFrameBytes) {
      // The node would drop the connection, and with it everybody else's requests.
      const message = `the request takes ${frame.length} bytes, and ${this.node} reads at most ${this.#maxFrameBytes}`;
      return Promise.reject(new RefusedError("message_too_large", message));
    }
    const reply = new Deferred<Payload>();
    this.#pending.set(this.#lastCorrId, reply);
    this.#write(frame);
    return reply.promise;
  }

  /** Hands a subscription's pushes to listener, starting with those that have come already. */
  listen(listener: (push: Frame) => void): void {
    this.#listener = listener;
    this.#early.splice(0).forEach(listener);
  }

  /** Closes the connection once every request has been answered. */
  retire(): void {
    this.#closeWhenIdle = true;
    if (this.#pending.size === 0) {
      this.close();
    }
  }

  close(): void {
    this.#end(new UnavailableError("unavailable", `the connection to ${this.address} is closed`));
  }

  /** All that is written in one turn of the event loop leaves in one system call. */
  #write(frame: Buffer): void {
    if (!this.#socket.writableCorked) {
      this.#socket.cork();
      process.nextTick(() => this.#socket.uncork());
    }
    this.#socket.write(frame);
  }

  #beat(): void {
    if (++this.#silence > (this.node && !this.#opened ? silentBeatsAtLogin : silentBeats)) {
      this.#fail("the node does not answer");
    } else if (this.node) {
      this.#write(encodeFrame("HEARTBEAT", ++this.#lastCorrId, "null"));
    }
  }

  #read(reader: FrameReader, chunk: Buffer): void {
    this.#silence = 0;
    try {
      for (const frame of reader.read(chunk)) {
        if (frame.corrId === 0) {
          this.#pushed(frame);
        } else {
          this.#answered(frame);
        }
      }
    } catch (error) {
      this.#fail(error instanceof Error ? error.message : String(error));
    }
  }

  #answered({ type, corrId, payload }: Frame): void {
    const reply = this.#pending.get(corrId);
    this.#pending.delete(corrId);
    if (type === "ERROR") {
      reply?.reject(this.#errorOf(payload));
    } else if (type === "AUTH" && payload.success !== true) {
      reply?.reject(answered({ code: "unauthenticated", ...payload }));
    } else {
      reply?.resolve(payload);
    }
    if (this.#closeWhenIdle) {
      this.retire();
    }
  }

  #pushed(push: Frame): void {
    if (push.type === "NODES") {
      this.#list(push.payload.nodes);
    } else if (push.type === "ERROR") {
      // The login is over, or it answers a request that the node could not identify, whose caller would wait for ever.
      this.#fail(this.#errorOf(push.payload).message);
    } else if (subscriptionPushes.has(push.type)) {
      (this.#listener ?? ((early) => this.#early.push(early)))(push);
    }
  }

  #list(field: unknown): void {
    const nodes = list(field).filter(isObject);
    if (nodes.length === 0) {
      return;
    }
    this.cutOff = 2 * nodes.filter(({ name, online }) => online === true || name === this.node).length <= nodes.length;
    this.#observer.listed(this, nodes);
    if (nodes.some(({ name, leaving }) => name === this.node && leaving === true)) {
      this.#leave(this.#shuttingDown());
    }
  }

  #leave(why: FlotillaError): void {
    if (this.usable) {
      this.#leaving = true;
      if (this.#opened) {
        this.#observer.lost(this, why);
      }
    }
  }

  #shuttingDown(): FlotillaError {
    return new UnavailableError("unavailable", `${this.node} is shutting down`);
  }

  #fail(reason: string, cause?: Error): void {
    const news = this.#opened && this.usable;
    const message = `connection to ${this.address}: ${reason}`;
    const why = this.#isTlsMismatch(cause)
      ? new RefusedError("tls", message, { cause })
      : new UnavailableError("unavailable", message, { cause });
    this.#end(why);
    if (news) {
      this.#observer.lost(this, why);
    }
  }

  /** Says whether the handshake failed over a certificate, or because the peer speaks no TLS. */
  #isTlsMismatch(cause: NodeJS.ErrnoException | undefined): boolean {
    const handshaking = this.#socket instanceof tls.TLSSocket && !this.node;
    return handshaking && (Boolean(this.#socket.authorizationError) || /^(EPROTO|ERR_SSL_)/.test(cause?.code ?? ""));
  }

  #end(why: FlotillaError): void {
    if (this.#ended) {
      return;
    }
    this.#ended = why;
    clearInterval(this.#heartbeat);
    this.#socket.destroy();
    const unanswered = new OutcomeUnknownError("outcome_unknown", why.message, { cause: why.cause });
    this.#pending.forEach((reply) => reply.reject(unanswered));
    this.#pending.clear();
  }
}

function dial(address: string, secure: ConnectOptions["tls"]): net.Socket {
  const target = splitAddress(address);
  if (!target) {
    throw new UnavailableError("unavailable", `${address} is not a host and a port`);
  }
  const servername = net.isIP(target.host) ? undefined : target.host;
  return (secure ? tls.connect({ servername, ...current(secure), ...target }) : net.connect(target)).setNoDelay(true);
}

function current(secure: NonNullable<ConnectOptions["tls"]>): tls.ConnectionOptions {
  try {
    return typeof secure === "function" ? secure() : secure;
  } catch (cause) {
    throw new UnavailableError("unavailable", `cannot get the TLS options: ${String(cause)}`, { cause });
  }
}
