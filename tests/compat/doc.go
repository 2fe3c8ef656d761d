// Package compat tests Flotilla from outside, with unmodified NATS clients:
// nats.go's two JetStream APIs, the nats CLI and raw sockets.
//
// Invariants:
//   - All tests share one cluster of three processes, and run in parallel. Each
//     keeps to streams and subjects that are named after it, and harms no node.
//   - The expectations are nats-server's. With TEST_COMPAT_SYSTEM=nats the same
//     tests run against it, less those that call onlyFlotilla.
//
// It is not for import outside Flotilla, and may change in any release.
package compat
