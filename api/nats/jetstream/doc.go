// Package jetstream translates between JetStream's subjects, JSON and headers
// and the engine. It holds no stream state and decides no stream behaviour.
//
// Invariants:
//   - A feature that the engine lacks is refused by name. Its default value,
//     which clients send unasked, is accepted.
//   - A connection's work is done with its own rights, and in its own tenant. What tenants
//     share is only the node's budgets, of which each leaves the others a part.
//   - An answer is a core message to the reply subject, like any other.
//   - API requests run beside the connection's reader, and are bounded.
//   - A pull's messages and statuses leave in the engine's order, and only as
//     fast as the client reads. Pulls wait while the node holds too many messages.
//   - A backup or restore belongs to one connection, moves only as fast as its
//     slower side, and ends when its client leaves or falls silent.
//   - An atomic batch belongs to one connection, and reaches the engine whole or not at all.
//   - A failure never looks like an acknowledgement, whatever the client's options.
//
// It is not for import outside Flotilla, and may change in any release.
package jetstream
