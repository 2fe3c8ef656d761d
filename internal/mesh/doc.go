// Package mesh connects the nodes of a cluster. It finds them, keeps one
// authenticated link to each, and carries messages and calls over those links.
//
// Invariants:
//   - A peer is up exactly while this node has a link to it. Gossip only
//     suggests addresses to try.
//   - Nothing reaches a handler from a node that has not proved that it holds
//     a cluster key, or that belongs to another cluster.
//   - A connection is plain only if both nodes see loopback at both its ends,
//     and neither has EncryptLoopback. Gossip packets are always encrypted.
//   - A link outlives a change of keys only if a new handshake would succeed,
//     and a connection from Dial never outlives its link.
//   - A lane delivers in order and without gaps for as long as its link lives.
//     Nothing is resent on the next link, which has a new epoch.
//   - One peer's handlers and callbacks run one at a time, and those of a link
//     end before those of its successor begin.
//   - Sending never blocks. Every lane is bounded, and none can starve another.
//
// We assume that nobody reads or alters traffic on loopback, and that keys are
// too long to guess: whoever answers a dial, or sees a packet, can test guesses.
//
// It is not for import outside Flotilla, and may change in any release.
package mesh
