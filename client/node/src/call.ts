import {
  asFailure,
  badRequest,
  clientClosed,
  type FlotillaError,
  ignore,
  OutcomeUnknownError,
  RefusedError,
  ThrottledError,
  UnavailableError,
} from "./errors.js";
import type { CallOptions } from "./options.js";
import { Backoff, Bell, Deferred, maxTimerMs, onAbort } from "./waiting.js";

/** One call of the application's, over all its tries. It keeps track of whether any may have taken effect. */
export class Call<T> {
  ended = false;

  readonly #result = new Deferred<T>();
  readonly #release: () => void;
  readonly #bell = new Bell();
  /** A write is on the wire. */
  #sent = false;
  /** A write was answered with outcome_unknown, or not at all. */
  #inDoubt = false;
  #lastFailure: FlotillaError | undefined;

  constructor(
    private readonly what: string,
    signal: AbortSignal | undefined,
    timeoutMs: number,
  ) {
    const abort = () => this.#giveUp("was aborted", signal?.reason);
    const timer = timeoutMs <= maxTimerMs ? setTimeout(() => this.#giveUp(`timed out after ${timeoutMs} ms`), timeoutMs) : undefined;
    const unlisten = onAbort(signal, abort);
    this.#release = () => {
      clearTimeout(timer);
      unlisten();
    };
    if (signal?.aborted) {
      abort();
    }
  }

  get promise(): Promise<T> {
    return this.#result.promise;
  }

  /** Notes that a try which changes something is on its way. */
  sending(): void {
    this.#sent = true;
  }

  succeed(value: T): void {
    this.#end();
    this.#result.resolve(value);
  }

  /** Notes that a try failed, ends the call if that is final, and says whether to try again. */
  failed(error: FlotillaError): boolean {
    this.#inDoubt ||= this.#sent && error instanceof OutcomeUnknownError;
    this.#sent = false;
    this.#lastFailure = error;
    if (error instanceof RefusedError) {
      this.fail(error);
    }
    return !this.ended;
  }

  /** Ends the call. A refusal of the last try says nothing about an earlier one. */
  fail(error: FlotillaError): void {
    this.#end();
    if ((this.#sent || this.#inDoubt) && !(error instanceof OutcomeUnknownError)) {
      const message = `${this.what} may have taken effect: ${error.message}`;
      error = new OutcomeUnknownError("outcome_unknown", message, { cause: error.cause ?? error });
    }
    this.#result.reject(error);
  }

  /** Makes tries until one succeeds or the call ends. */
  async retry(attempt: () => Promise<T>, report: (error: FlotillaError) => void): Promise<void> {
    const backoff = new Backoff();
    while (!this.ended) {
      try {
        this.succeed(await attempt());
      } catch (caught) {
        const error = asFailure(caught);
        if (this.failed(error)) {
          report(error);
          await this.#bell.wait(pauseAfter(error, backoff));
        }
      }
    }
  }

  #giveUp(how: string, reason?: unknown): void {
    const last = this.#lastFailure;
    const code = last instanceof UnavailableError ? last.code : "unavailable";
    const message = `${this.what} ${how}${last ? `; its last try failed: ${last.message}` : ""}`;
    this.fail(new UnavailableError(code, message, { cause: reason ?? last }));
  }

  #end(): void {
    this.ended = true;
    this.#release();
    this.#bell.ring();
  }
}

export function pauseAfter(error: FlotillaError, backoff: Backoff): number {
  // A timer may fire a millisecond early, and an early publish is throttled again.
  return error instanceof ThrottledError && error.retryAfterMs > 0 ? error.retryAfterMs + 2 : backoff.next();
}

export function checkTimeout(timeoutMs: number): number {
  if (!(timeoutMs >= 0)) {
    throw badRequest(`timeoutMs must be a number that is not negative, not ${timeoutMs}`);
  }
  return timeoutMs;
}

/** A client's calls that have not ended. */
export class Calls {
  readonly #open = new Set<Pick<Call<unknown>, "promise" | "fail">>();
  #closed = false;

  constructor(private readonly timeoutMs: number) {}

  start<T>(what: string, { signal, timeoutMs = this.timeoutMs }: CallOptions): Call<T> {
    if (this.#closed) {
      throw clientClosed();
    }
    const call = new Call<T>(what, signal, checkTimeout(timeoutMs));
    const forget = () => this.#open.delete(call);
    this.#open.add(call);
    call.promise.then(forget, forget);
    return call;
  }

  /** Resolves once there are none. */
  async drained(): Promise<void> {
    while (this.#open.size > 0) {
      await Promise.all([...this.#open].map(({ promise }) => promise.catch(ignore)));
    }
  }

  close(): void {
    this.#closed = true;
    this.#open.forEach((call) => call.fail(clientClosed()));
  }
}
