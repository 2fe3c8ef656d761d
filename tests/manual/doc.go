// Package manual tests the project's Markdown: that its links lead somewhere, and that
// its quick starts, read from the pages themselves, work against a real flotilla dev.
//
// Invariants:
//   - A quick start is changed only in its ports, so that it reaches the test's own cluster.
//   - Its programs get no proxy, profile or credentials from the machine.
//
// It is not for import outside Flotilla, and may change in any release.
package manual
