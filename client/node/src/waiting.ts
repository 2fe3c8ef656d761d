import { ignore } from "./errors.js";

/** setTimeout fires at once when given more. */
export const maxTimerMs = 2 ** 31 - 1;

/** A promise that is settled from outside. */
export class Deferred<T> {
  resolve: (value: T) => void = ignore;
  reject: (error: Error) => void = ignore;
  readonly promise = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

/** Wakes one waiter, who checks its condition before each wait. A ring with no waiter is lost. */
export class Bell {
  ring: () => void = ignore;

  /** Resolves at the next ring, or after ms. */
  wait(ms = Infinity): Promise<void> {
    return new Promise((resolve) => {
      const timer = ms <= maxTimerMs ? setTimeout(resolve, ms) : undefined;
      this.ring = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}

/** Waits for some work to end, however it ends, but for no longer than ms. */
export async function within(ms: number, work: Promise<unknown>): Promise<void> {
  const bell = new Bell();
  const waited = bell.wait(ms);
  work.then(bell.ring, bell.ring);
  await waited;
}

/** Pauses that double up to a limit. They are jittered, so that clients do not return all at once. */
export class Backoff {
  #failures = 0;

  constructor(
    private readonly firstMs = 20,
    private readonly longestMs = 1000,
  ) {}

  next(): number {
    const ceiling = Math.min(this.firstMs * 2 ** this.#failures++, this.longestMs);
    return (ceiling * (1 + Math.random())) / 2;
  }

  reset(): void {
    this.#failures = 0;
  }
}

const abortListeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls listener when the signal aborts, and returns a function that cancels that. All calls share
 * one listener on the signal itself, since Node.js warns of a leak at the eleventh.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) {
    return ignore;
  }
  const listeners = abortListeners.get(signal) ?? new Set();
  if (!abortListeners.has(signal)) {
    abortListeners.set(signal, listeners);
    signal.addEventListener("abort", () => listeners.forEach((each) => each()), { once: true });
  }
  listeners.add(listener);
  return () => listeners.delete(listener);
}
