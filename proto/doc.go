// Package proto holds the types that cross package, node and release
// boundaries, and their encodings. It does no I/O and knows no wire protocol.
//
// Invariants:
//   - A field's tag is permanent. New fields are optional and take new tags.
//   - Stored data is decoded strictly: an unknown field is an error, because
//     skipping it would let replicas of different releases drift apart.
//   - Times are nanoseconds since the Unix epoch. A limit of zero is no limit.
//
// It is not for import outside Flotilla, and may change in any release.
package proto
