// Package meta runs a node's member of the meta group: the Raft group that holds
// the cluster's peers, its stream and consumer assignments, and its exchanges. Every
// node has the whole map, and a reconciler makes the node's replicas match it.
//
// The map and its entries are in package state, the files in package disk, and
// the agreement that starts a cluster in package founding.
//
// Invariants:
//   - The local map holds only committed entries. It never goes back while the
//     node runs, nor, after a restart, behind what the reconciler has acted on.
//     Only damage, or an operator's Recover, empties or replaces it.
//   - Local reads need no leader, so streams keep working without one.
//   - A write acts at most once. proto.CodeUnavailable means that it did not act,
//     and proto.CodeOutcomeUnknown that it may have.
//   - No answer rests on a lease: CatchUp waits for an entry proposed after it.
//   - A replica's files go only once its stream is deleted, or has settled without it.
//   - The voters change one at a time, the leader last. A removed node keeps its
//     vote until the rest can do without it, and then stops with ErrRemoved.
//   - A member whose files are damaged never votes again. Its node rejoins as a new
//     member, founds no cluster, and leaves its replicas alone until it has caught up.
//   - Members of different epochs exchange no entries or votes, and the older gives way.
//     What a recovery lost is never taken for a deletion or a move.
//   - A member with a full disk sits out until there is room. One that cannot write for
//     another cause, or cannot understand a committed entry, stops and says why. It
//     skips nothing, and the process lives on.
//
// It is not for import outside Flotilla, and may change in any release.
package meta
