// Package natswire parses what NATS clients send and encodes what a server
// answers: frames, header blocks and the handshake's JSON.
//
// Invariants:
//   - The frames that a Reader yields do not depend on how its input is split.
//   - A Reader keeps at most 64 KiB of its own. It borrows the room for a larger
//     frame, after checking the declared size, and returns it before it reads on.
//   - Text from elsewhere cannot break out of an error line or a header block.
//
// It is not for import outside Flotilla, and may change in any release.
package natswire
