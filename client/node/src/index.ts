/**
 * Queues, exchanges and partitioned streams on a Flotilla cluster.
 *
 * Invariants:
 *   - A call fails with exactly one of RefusedError, UnavailableError and OutcomeUnknownError.
 *   - Once a try may have taken effect, its call can only succeed or end with OutcomeUnknownError.
 *   - Publishes to one destination are on one connection at a time, which keeps their order.
 *   - A closed Client holds no socket and no timer.
 *
 * @packageDocumentation
 */
export { connect, type Client } from "./client.js";
export { FlotillaError, OutcomeUnknownError, RefusedError, UnavailableError } from "./errors.js";
export type * from "./options.js";
export { deriveId } from "./payloads.js";
export type * from "./types.js";
