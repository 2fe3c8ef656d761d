// Package natswire parses what NATS clients send and encodes what a server
// answers: frames, header blocks and the handshake's JSON.
//
// Invariants:
//   - The frames that a Reader yields do not depend on how its input is split.
//   - A Reader buffers at most one frame and one read's worth of input, and
//     checks a frame's declared size before it makes room for it.
//   - Text from elsewhere cannot break out of an error line or a header block.
//
// It is not for import outside Flotilla, and may change in any release.
package natswire
