// Package queuewire encodes and decodes the queue protocol: MelonMQ's frames, and the
// extensions that a client gets by opening with HELLO. The server and the Go SDK share it.
//
// A frame is a little-endian uint32 length, then the JSON {type, corrId, payload}.
// encoding/json will not do for it: field names are case-sensitive, null is an error
// in most places, and every message passes through here twice.
//
// Invariants:
//   - Parse accepts only valid JSON in valid UTF-8, and no input makes it panic.
//   - A decoded payload shares no memory with its frame.
//   - Each payload lists its fields once, for both directions.
//
// It is not for import outside Flotilla, and may change in any release.
package queuewire
