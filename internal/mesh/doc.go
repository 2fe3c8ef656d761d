// Package mesh connects the nodes of a cluster. It finds them, keeps one
// authenticated link to each, and carries messages and calls over those links.
//
// Invariants:
//   - A peer is up exactly while this node has a link to it. Gossip only
//     suggests addresses to try.
//   - Nothing reaches a handler from a node that has not proved that it holds
//     the cluster key, or that belongs to another cluster.
//   - A lane delivers in order and without gaps for as long as its link lives.
//     Nothing is resent on the next link, which has a new epoch.
//   - One peer's handlers and callbacks run one at a time, and those of a link
//     end before those of its successor begin.
//   - Sending never blocks. Every lane is bounded, and none can starve another.
//
// Links are authenticated when they open, but are not encrypted: we assume a
// network on which nobody reads or alters established connections.
//
// It is not for import outside Flotilla, and may change in any release.
package mesh
