// Package drive uses a cluster as its clients and operators do, and checks what
// they are told. It serves the tests that run real processes.
//
// Invariants:
//   - It knows only what a user could: the unmodified nats.go client, and HTTP.
//   - Only a Load's clients, ReadAll and the functions named Await try again.
//     Elsewhere the first error fails the test.
//
// It is not for import outside Flotilla, and may change in any release.
package drive
