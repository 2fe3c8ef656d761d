// Package queue is the front door for MelonMQ's TCP protocol and its HELLO extensions.
//
// Each connection has three goroutines. The reader decodes requests and keeps ahead of
// the executor, so that it sees a client leave while a publish waits for room. The
// executor hands them to the engine in order: publishes, verdicts and commits without
// awaiting the outcome, and the rest once all before them are answered. The writer
// empties the outbox, which anyone may add to without blocking.
//
// Invariants:
//   - Every frame gets one reply, and replies leave in the order of their requests.
//   - A delivery follows its subscription's reply, and waits for no later one.
//   - A client that did not open with HELLO sees none of the extensions' frame types.
//   - A connection's session changes only before its first command, so nothing of one
//     tenant is ever beside another's. Only the reader changes it.
//   - A verdict that was read reaches the engine before its subscription closes.
//   - Requests and unsent deliveries are bounded, for each connection and for all together.
//     No tenant can use up the latter bounds for the others.
//   - The engine calls in with its own locks held, so it is never called under ours.
//   - Serve returns only after every goroutine that it started has.
//
// It is not for import outside Flotilla, and may change in any release.
package queue
