/** The failure of a call. Its class says what became of the call, and its code says why. */
export abstract class FlotillaError extends Error {
  /**
   * Such as "queue_not_found". Its spelling is permanent. A client that is kept out gets "unauthenticated",
   * "revoked", "forbidden", "suspended" or "over_quota", and one that is held back "throttled".
   */
  readonly code: string;

  constructor(code: string, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** Nothing was done, and the same call would fail again. */
export class RefusedError extends FlotillaError {
  override readonly name = "RefusedError";
}

/** Nothing was done, and a later call may succeed. */
export class UnavailableError extends FlotillaError {
  override readonly name = "UnavailableError";
}

/** The call may or may not have taken effect. */
export class OutcomeUnknownError extends FlotillaError {
  override readonly name = "OutcomeUnknownError";
}

/** @internal A node's word that a queue is full, or a rate limit is reached. */
export class ThrottledError extends UnavailableError {
  constructor(
    message: string,
    readonly retryAfterMs: number,
  ) {
    super("throttled", message);
  }
}

/** @internal Returns the error for a node's ERROR or CANCELLED frame. */
export function answered(payload: { code?: unknown; message?: unknown; retryAfterMs?: unknown }): FlotillaError {
  const code = typeof payload.code === "string" ? payload.code : "internal";
  const message = typeof payload.message === "string" ? payload.message : code;
  switch (code) {
    case "throttled":
      return new ThrottledError(message, typeof payload.retryAfterMs === "number" ? payload.retryAfterMs : 0);
    case "unavailable":
    case "busy":
    case "redirect":
    case "not_ready":
      return new UnavailableError(code, message);
    case "outcome_unknown":
      return new OutcomeUnknownError(code, message);
    default:
      return new RefusedError(code, message);
  }
}

/** @internal */
export function badRequest(message: string): RefusedError {
  return new RefusedError("bad_request", message);
}

/** @internal */
export function clientClosed(): RefusedError {
  return new RefusedError("closed", "the client is closed");
}

/** @internal Types what a catch clause caught. Anything foreign came before a request was written. */
export function asFailure(caught: unknown): FlotillaError {
  return caught instanceof FlotillaError ? caught : new RefusedError("internal", String(caught), { cause: caught });
}

/** @internal For a failure that somebody else hears of, or that costs nothing. */
export function ignore(): undefined {
  return undefined;
}
