// Package cluster tests Flotilla from outside: real processes, real signals and
// the unmodified nats.go client. Tests of failing disks run it under package faults.
//
// Invariants:
//   - A test knows only what a user or an operator could: the protocols, the
//     logs and the data directory.
//   - A request is retried only where the test is about a client that retries.
//     Elsewhere the first error fails the test.
//
// It is not for import outside Flotilla, and may change in any release.
package cluster
