// Package conformance holds one suite of scenarios, which drives the Go SDK and the
// TypeScript SDK against real nodes.
//
// Invariants:
//   - A scenario does not know which SDK it drives.
//   - A driver only translates. It never retries, so it cannot hide an error.
//   - Each SDK exports exactly what its api.txt lists, and no line ever leaves that file.
//   - The TypeScript SDK is installed from the tarball that npm pack makes.
//
// It is not for import outside Flotilla, and may change in any release.
package conformance
