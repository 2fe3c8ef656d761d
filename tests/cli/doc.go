// Package cli tests the flotilla binary's operator commands from outside, against
// one cluster of three real nodes.
//
// Invariants:
//   - Every command is given that cluster with --server.
//   - Tests run one at a time, and each leaves the cluster whole and without streams.
//
// It is not for import outside Flotilla, and may change in any release.
package cli
