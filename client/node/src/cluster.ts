import { Connection, type ConnectionObserver, type ConnectionSettings } from "./connection.js";
import { asFailure, clientClosed, type FlotillaError, ignore, RefusedError, ThrottledError, UnavailableError } from "./errors.js";
import { type Payload, text } from "./frames.js";
import type { ConnectOptions } from "./options.js";
import type { ClusterNode } from "./types.js";
import { Backoff } from "./waiting.js";

const maxLeaders = 10_000;
/** After each refusal in a row an address is left alone for this much longer. A refused login costs the node a password's hash and an audit record. */
const refusalPauseMs = 1000;
const maxRefusals = 5;

/** Keeps an address that failed from being dialled while there is another way. */
interface Penalty {
  backoff: Backoff;
  until: number;
}

/** An address's last word, which stands in for a dial until then. */
interface Refusal {
  error: FlotillaError;
  count: number;
  until: number;
}

/**
 * Knows the nodes and the queues' leaders, and owns every connection. Any node serves any request,
 * so all that it knows is only a hint: a leader that cannot be reached costs a hop, not an error.
 */
export class Cluster implements ConnectionObserver {
  nodes: readonly ClusterNode[] = [];

  readonly #seeds: readonly string[];
  readonly #seedsOnly: boolean;
  readonly #settings: ConnectionSettings;
  readonly #onRetry: ((error: FlotillaError) => void) | undefined;
  readonly #leaders = new Map<string, string>();
  readonly #penalties = new Map<string, Penalty>();
  readonly #refusals = new Map<string, Refusal>();
  /** Every connection that has a socket, with whom to tell if it is lost or cut off. */
  readonly #all = new Map<Connection, () => void>();
  /** The connections for publishes and requests, by node. */
  readonly #shared = new Map<string, Connection>();
  /** The nodes to which a shared connection is being made. */
  readonly #approaching = new Set<string>();
  #connecting: Promise<Connection> | undefined;
  /** The list of nodes is from one that is cut off, and takes the others for dead. */
  #blind = false;
  #closed = false;

  constructor(seeds: readonly string[], settings: ConnectionSettings, { seedsOnly = false, onRetry }: ConnectOptions) {
    this.#seedsOnly = seedsOnly;
    this.#seeds = seeds;
    this.#settings = settings;
    this.#onRetry = onRetry;
  }

  /** Returns the best shared connection that is open now. If that is not the leader's, it starts on that one. */
  best(queue?: string): Connection | undefined {
    const leader = queue === undefined ? undefined : this.#leaders.get(queue);
    const direct = leader === undefined ? undefined : this.#shared.get(leader);
    if (!direct && leader !== undefined) {
      this.#approach(leader);
    }
    const usual = direct ?? this.#shared.values().next().value;
    return usual && this.around(usual);
  }

  /** Returns the connection, or a shared one to another node if its own is cut off. For want of one, it starts on some. */
  around(connection: Connection): Connection {
    if (!connection.cutOff) {
      return connection;
    }
    const sound = [...this.#shared.values()].find((other) => other.node !== connection.node && !other.cutOff);
    if (!sound) {
      this.nodes.filter(({ name }) => name !== connection.node && !this.#shared.has(name)).forEach(({ name }) => this.#approach(name));
    }
    return sound ?? connection;
  }

  /** Returns the best shared connection. With none open, it tries each address once. */
  async shared(queue?: string): Promise<Connection> {
    return (
      this.best(queue) ??
      (this.#connecting ??= this.dialAny()
        .then((connection) => this.#share(connection))
        .finally(() => (this.#connecting = undefined)))
    );
  }

  /** Returns a node's address, if that is worth dialling now. */
  reachable(node: string): string | undefined {
    const known = this.#dialable().find(({ name }) => name === node);
    return known && (known.online || this.#blind) && this.#penalisedUntil(known.address) <= performance.now() ? known.address : undefined;
  }

  /** Returns a connection of the caller's own. onLost is called if its node leaves, goes or is cut off. */
  async dial(address: string, advertiser: string | undefined, onLost: () => void = ignore): Promise<Connection> {
    if (this.#closed) {
      throw clientClosed();
    }
    const refusal = this.#refusals.get(address);
    if (refusal && performance.now() < refusal.until) {
      throw refusal.error;
    }
    try {
      const connection = new Connection(address, this.#settings, this);
      this.#all.set(connection, onLost);
      void connection.closed.then(() => this.#all.delete(connection));
      // A seed may be a load balancer.
      await connection.open(this.#seeds.includes(address) ? undefined : advertiser);
      this.#penalties.delete(address);
      this.#refusals.delete(address);
      return connection;
    } catch (error) {
      this.#penalise(address);
      if (error instanceof RefusedError || error instanceof ThrottledError) {
        const count = Math.min((refusal?.count ?? 0) + 1, maxRefusals);
        this.#refusals.set(address, { error, count, until: performance.now() + count * refusalPauseMs });
      }
      throw asFailure(error);
    }
  }

  /** Is dial for the first address that answers, beginning with the given node's. */
  async dialAny(preferred?: string, onLost?: () => void): Promise<Connection> {
    const failures: FlotillaError[] = [];
    const { nodes } = this;
    for (const address of this.#candidates(preferred)) {
      try {
        return await this.dial(address, nodes.find((node) => node.address === address)?.name, onLost);
      } catch (error) {
        failures.push(asFailure(error));
      }
    }
    // One node's refusal is final for a new client. For one that has been let in, a node that is
    // down may yet take it, as when passwords are changed one node at a time. But a revocation is meant for all.
    const revocation = failures.find(({ code }) => code === "revoked");
    if (revocation) {
      throw revocation;
    }
    const refusals = failures.filter((failure) => failure instanceof RefusedError);
    if (refusals[0] && (this.nodes.length === 0 || refusals.length === failures.length)) {
      throw refusals[0];
    }
    const reasons = failures.map(({ message }) => message).join("; ");
    const code = failures.some((failure) => failure instanceof ThrottledError) ? "throttled" : "unavailable";
    throw new UnavailableError(code, `no node can be reached: ${reasons}`, { cause: failures[0] });
  }

  led(queue: string, node: string): void {
    if (this.#leaders.size >= maxLeaders && !this.#leaders.has(queue)) {
      this.#leaders.clear();
    }
    this.#leaders.set(queue, node);
  }

  /** Tells the application of a failure that is being dealt with. What its hook throws is not ours to catch. */
  report(error: FlotillaError): void {
    const hook = this.#onRetry;
    if (hook && !this.#closed) {
      queueMicrotask(() => hook(error));
    }
  }

  listed(connection: Connection, nodes: Payload[]): void {
    this.#blind = connection.cutOff;
    if (connection.cutOff) {
      this.#all.get(connection)?.();
    }
    this.nodes = nodes.map((node) => ({ name: text(node.name), address: text(node.address), online: node.online === true }));
    for (const address of this.#penalties.keys()) {
      if (!this.#seeds.includes(address) && !this.nodes.some((node) => node.address === address)) {
        this.#penalties.delete(address);
        this.#refusals.delete(address);
      }
    }
  }

  lost(connection: Connection, why: FlotillaError): void {
    this.#penalise(connection.address);
    this.report(why);
    if (this.#shared.get(connection.node) === connection) {
      this.#shared.delete(connection.node);
      connection.retire();
    }
    this.#all.get(connection)?.();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#shared.clear();
    const connections = [...this.#all.keys()];
    connections.forEach((connection) => connection.close());
    await Promise.all(connections.map(({ closed }) => closed));
  }

  #approach(node: string): void {
    const address = this.#approaching.has(node) ? undefined : this.reachable(node);
    if (address === undefined) {
      return;
    }
    this.#approaching.add(node);
    void this.dial(address, node)
      .then((connection) => this.#share(this.confirm(connection, node)))
      .catch((error: unknown) => this.report(asFailure(error)))
      .finally(() => this.#approaching.delete(node));
  }

  /** Checks that an address led to the node that advertises it, which behind a load balancer it may not. */
  confirm(connection: Connection, node: string): Connection {
    if (connection.node === node) {
      return connection;
    }
    connection.close();
    this.#penalise(connection.address, 30_000);
    throw connection.misled(node);
  }

  #share(connection: Connection): Connection {
    const existing = this.#shared.get(connection.node);
    if (existing || !connection.usable) {
      connection.close();
    } else {
      this.#shared.set(connection.node, connection);
    }
    return existing ?? connection;
  }

  /** The seeds stay candidates for good: every node's address may have changed. */
  #candidates(preferred: string | undefined): Set<string> {
    const offline = new Set(this.nodes.filter(({ online }) => !online).map(({ address }) => address));
    const addresses = [...this.#seeds, ...this.#dialable().map(({ address }) => address)].sort(
      (a, b) => Number(offline.has(a)) - Number(offline.has(b)) || this.#penalisedUntil(a) - this.#penalisedUntil(b),
    );
    const first = preferred === undefined ? undefined : this.reachable(preferred);
    return new Set(first === undefined ? addresses : [first, ...addresses]);
  }

  #dialable(): readonly ClusterNode[] {
    return this.#seedsOnly ? this.nodes.filter(({ address }) => this.#seeds.includes(address)) : this.nodes;
  }

  #penalisedUntil(address: string): number {
    return this.#penalties.get(address)?.until ?? 0;
  }

  #penalise(address: string, ms?: number): void {
    const backoff = this.#penalties.get(address)?.backoff ?? new Backoff(250, 5000);
    this.#penalties.set(address, { backoff, until: performance.now() + (ms ?? backoff.next()) });
  }
}
