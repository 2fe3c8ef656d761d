// Package queues tests queues, exchanges and stream queues from outside: with raw
// MelonMQ frames, over HTTP, and through the Go SDK.
//
// Invariants:
//   - Tests run in parallel on one cluster of three processes. Each keeps to queues
//     that are named after it, and harms no node.
//   - A test that kills nodes has a second cluster to itself for as long as it runs.
//
// It is not for import outside Flotilla, and may change in any release.
package queues
