// Package nats is the front door for NATS clients. It owns their connections
// and subscriptions, and shows every publish to packages jetstream and monitor.
//
// Each connection has two goroutines. The reader acts on frames in order, and
// blocks only when a stream, a restore or the tenant's rates push back, or a large
// frame must wait for memory. The writer empties the outbox, which anyone may add to without
// blocking.
//
// Invariants:
//   - A client does nothing before it has a Session, and nothing but through that.
//   - Nothing is queued for a client once its session's end has been noticed.
//   - No tenant can take all of a budget that the node's connections share.
//   - Bad input, or a client that stops reading, ends only its own connection.
//   - A connection's unsent bytes, subscriptions and input buffer are bounded, and
//     so are those of all connections together.
//   - A client that reads its deliveries is slowed for the node's sake, not cut off.
//   - Between the first INFO and the first PONG, no further INFO is sent.
//   - A lame duck that stops answers what it has read, within a bound.
//   - Serve returns only after every goroutine that it started has.
//
// It is not for import outside Flotilla, and may change in any release.
package nats
