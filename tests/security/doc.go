// Package security tests tenants, credentials, TLS, limits and encryption from outside:
// real processes, and the clients that users have.
//
// Invariants:
//   - A test knows only what a user or an operator could: the protocols, the
//     settings, the logs and the data directory.
//   - Every refusal that a test expects has a counterpart that is allowed, so that a
//     broken set-up cannot pass for a guard.
//
// It is not for import outside Flotilla, and may change in any release.
package security
