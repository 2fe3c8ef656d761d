import { Calls, checkTimeout } from "./call.js";
import { Cluster } from "./cluster.js";
import { QueueSource } from "./consumer.js";
import { asFailure, badRequest, clientClosed } from "./errors.js";
import { StreamSource } from "./follower.js";
import type { Payload } from "./frames.js";
import { Logins } from "./login.js";
import type {
  CallOptions,
  ConnectOptions,
  ConsumeOptions,
  ExchangeOptions,
  FollowOptions,
  PublishOptions,
  QueueOptions,
  StreamOptions,
  SubscribeOptions,
} from "./options.js";
import { bindingPayload, queuePayload, streamPayload, whole } from "./payloads.js";
import { Publisher } from "./publisher.js";
import { Requests } from "./requests.js";
import { RoamingSubscription, type Source } from "./subscription.js";
import type { Binding, ClusterNode, Confirmation, Delivery, Entry, Message, QueueLocation, Subscription } from "./types.js";
import { parseUrl } from "./url.js";
import { within } from "./waiting.js";

/**
 * Connects to a cluster, given melon://user:password@host1:5672,host2:5672, or melons:// for TLS.
 * It tries each host once, and learns the other nodes from the first that answers.
 */
export async function connect(url: string, options: ConnectOptions = {}): Promise<Client> {
  const { seeds, secure, credentials } = parseUrl(url);
  const { name = "flotilla-node", heartbeatMs = 1000, timeoutMs = 120_000, maxPendingBytes = 64 << 20 } = options;
  if (options.tls && !secure) {
    throw badRequest("the tls option is set, so the URL must start with melons://");
  }
  const settings = {
    name,
    heartbeatMs: whole("heartbeatMs", heartbeatMs),
    tls: secure ? (options.tls ?? {}) : undefined,
    logins: new Logins(options.credentials, credentials),
  };
  const cluster = new Cluster(seeds, settings, options);
  const calls = new Calls(checkTimeout(timeoutMs));
  const client = new Client(cluster, calls, whole("maxPendingBytes", maxPendingBytes, 1, Number.MAX_SAFE_INTEGER));

  const call = calls.start<Client>("connecting", { signal: options.signal });
  cluster.shared().then(
    () => call.succeed(client),
    (error: unknown) => call.fail(asFailure(error)),
  );
  try {
    return await call.promise;
  } catch (error) {
    await cluster.close();
    throw error;
  }
}

/** A client of one cluster. It keeps the process alive until it is closed. */
export class Client {
  readonly #cluster: Cluster;
  readonly #calls: Calls;
  readonly #requests: Requests;
  readonly #publisher: Publisher;
  readonly #subscriptions = new Set<Subscription<unknown>>();
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(cluster: Cluster, calls: Calls, maxPendingBytes: number) {
    this.#cluster = cluster;
    this.#calls = calls;
    this.#requests = new Requests(cluster, calls);
    this.#publisher = new Publisher(cluster, calls, maxPendingBytes);
  }

  /** Creates a classic queue. One that exists keeps its settings. */
  async declareQueue(name: string, options: QueueOptions = {}): Promise<void> {
    await this.#write("DECLAREQUEUE", queuePayload(name, options), options);
  }

  /** Creates a stream. One that exists keeps its settings. */
  async declareStream(name: string, options: StreamOptions = {}): Promise<void> {
    await this.#write("DECLAREQUEUE", streamPayload(name, options), options);
  }

  /** Creates an exchange. One that exists takes the new settings, and keeps its bindings. */
  async declareExchange(name: string, options: ExchangeOptions = {}): Promise<void> {
    await this.#write("DECLAREEXCHANGE", { exchange: name, type: options.type ?? "direct", durable: options.durable }, options);
  }

  async bind(binding: Binding, options: CallOptions = {}): Promise<void> {
    await this.#write("BINDQUEUE", bindingPayload(binding), options);
  }

  async unbind(binding: Binding, options: CallOptions = {}): Promise<void> {
    await this.#write("UNBINDQUEUE", bindingPayload(binding), options);
  }

  /**
   * Stores a message, and creates a classic queue for it if need be. Calls that are not awaited
   * one by one are pipelined, in the order in which they were made.
   */
  async publish(message: Message, options: PublishOptions = {}): Promise<Confirmation> {
    this.#checkOpen();
    return this.#publisher.publish(message, options);
  }

  /** Subscribes to a classic queue. */
  async consume(queue: string, options: ConsumeOptions = {}): Promise<Subscription<Delivery>> {
    return this.#subscribe(queue, new QueueSource(this.#requests, queue, options), options);
  }

  /** Subscribes to a stream. The members of a group share its partitions. */
  async follow(stream: string, options: FollowOptions = {}): Promise<Subscription<Entry>> {
    return this.#subscribe(stream, new StreamSource(this.#requests, stream, options), options);
  }

  /** Finds out what a queue or stream is, and which node leads it. */
  async locate(queue: string, options: CallOptions = {}): Promise<QueueLocation> {
    this.#checkOpen();
    return this.#requests.retry(`locating ${queue}`, options, () => this.#requests.locate(queue));
  }

  /** Returns the nodes that have a queue listener, as last heard of. */
  nodes(): ClusterNode[] {
    return this.#cluster.nodes.map((node) => ({ ...node }));
  }

  /**
   * Closes the subscriptions, waits for the calls under way, and disconnects. The calls that
   * outlast timeoutMs, by default 10 seconds, fail.
   */
  async close({ timeoutMs = 10_000 }: { timeoutMs?: number | undefined } = {}): Promise<void> {
    return (this.#closing ??= this.#close(checkTimeout(timeoutMs)));
  }

  async #close(timeoutMs: number): Promise<void> {
    const unsubscribed = Promise.all([...this.#subscriptions].map((subscription) => subscription.close()));
    await within(
      timeoutMs,
      unsubscribed.then(() => this.#calls.drained()),
    );
    this.#calls.close();
    this.#publisher.close();
    await this.#cluster.close();
    await unsubscribed;
  }

  #checkOpen(): void {
    if (this.#closing) {
      throw clientClosed();
    }
  }

  #write(type: string, payload: Payload, options: CallOptions): Promise<Payload> {
    this.#checkOpen();
    return this.#requests.write(type, payload, options);
  }

  async #subscribe<T>(queue: string, source: Source<T>, options: SubscribeOptions): Promise<Subscription<T>> {
    this.#checkOpen();
    const subscription = new RoamingSubscription(this.#requests, queue, source);
    await subscription.start(options);
    if (this.#closing) {
      await subscription.close();
      throw clientClosed();
    }
    this.#subscriptions.add(subscription);
    void subscription.finished.then(() => this.#subscriptions.delete(subscription));
    return subscription;
  }
}
