// Package wal is a node's one write-ahead log. Every Raft group keeps its
// entries and its vote here, so that one sync commits all their writes.
//
// A change takes its place on disk, and takes effect in memory, in one step
// under one lock. Four goroutines do the rest: the writer commits batches, the
// witness notes how far they reach, the keeper prepares and releases segments,
// and the cleaner copies forward what pins an old segment. A Log has no goroutine
// and no timer.
//
// Invariants:
//   - Recovery gives the state after some prefix of the changes, and that prefix
//     holds every change that was reported durable.
//   - A batch is written only once the one before it is synced. So only the last
//     can be torn, and a bad batch with a successor is damage.
//   - A change is accepted only into space that its file owns already, so a full
//     disk refuses changes but never fails a batch.
//   - Segments are released oldest first, so a record never outlives the later
//     one that cancels it. A copy is therefore just the same record again.
//   - A failed write or sync of a batch is never retried.
//   - Damage that is met while the WAL is open harms only the logs whose entries
//     it hits, and its segment is then released whatever the budget.
//   - A file is under one key, or none, for as long as it exists. Checksums cover
//     what is on disk, so a missing key is never taken for damage.
//
// We assume that syncs are honest, that writing a sector cannot harm another,
// and that overwriting takes no new space, which is untrue of copy-on-write file
// systems. Damage that runs to the end of the chain looks like a torn write until
// the witness has noted the batch: a tenth of a second after writes pause, every
// second while they do not, and at Close.
//
// It is not for import outside Flotilla, and may change in any release.
package wal
