// Package store keeps one stream's messages on disk, in segments of checksummed
// records. Writes are never synced as they happen: a checkpoint makes them
// durable, and the owner replays its log from the last one after a restart.
//
// Invariants:
//   - Answers depend on the messages alone, never on how they fall into
//     segments or on what is cached, so that replicas agree.
//   - Open yields exactly the last durable checkpoint, or an error.
//   - Segments only grow at the end. Any other change makes a new file, and a
//     file stays while the store, a checkpoint or an export names it.
//   - Bytes that fail their checksum are never served or sent.
//   - Memory follows the live subjects, the segments and the removed records.
//     Whatever is kept for each message lives in the Cache, but for the
//     newest page of them.
//   - A failed write or sync is never retried. The store stops, and says why
//     through Err. Nor does a restart build on one: Open drops all that lies past
//     the manifest, and Receive writes again any such segment that it keeps.
//   - Encryption shows in no answer, no count and no transfer. A segment keeps its
//     key for life, and takes appends only while that is the current one.
//   - A missing key is seal.ErrKey, never damage, and is met before anything is changed.
//   - Damage that is met in a segment is noted until that segment has gone.
//
// Beyond what package vfs assumes, we assume that a torn append leaves the
// synced bytes before it alone, and that a sync reports a failure to write back
// data that went through another descriptor, as Linux does.
//
// It is not for import outside Flotilla, and may change in any release.
package store
