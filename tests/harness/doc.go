// Package harness runs clusters of real processes, of Flotilla or of
// nats-server, for tests and for the benchmark.
//
// Invariants:
//   - Every listener is on loopback, at a port that no other harness on the
//     machine is given, even while the node that uses it is down.
//   - A process never outlives the T that started it, nor, on Linux, the
//     program that did.
//   - Waiting is for a condition. Patience bounds it only so that a hang
//     becomes a failure.
//   - A node that exits unasked, panics or reports a data race fails its T.
//
// It is not for import outside Flotilla, and may change in any release.
package harness
