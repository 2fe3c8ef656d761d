// Package differential compares Flotilla with nats-server. Each scenario drives
// real clients against three nodes of one and then of the other, and records
// what they are told. The two records must agree in every field.
//
// Invariants:
//   - Only what cannot agree is left out of a record: the time, and the names
//     of nodes, inboxes and other things that a server or a client makes up.
//   - Any other mismatch fails, unless the list in intended_test.go explains it.
//     Every entry there must occur, and docs/nats.md shows that list.
//   - nats-server's reads and subscriptions may lag behind its writes, so it is
//     given time to catch up. Flotilla is not.
//
// A whole run also checks that every subject of the API was used. These flags
// follow the package's name in go test:
//
//	-seeds 100   run that many random sequences of each kind
//	-seed 7      run only that one
//	-self        compare nats-server with itself, to test a new scenario
//	-records     log what Flotilla was seen to do; needs -v
//	-patience 5s give up on an answer after that long; nats-server may lag by a quarter of it
//	-write       rewrite the table in docs/nats.md
//
// It is not for import outside Flotilla, and may change in any release.
package differential
