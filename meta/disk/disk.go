// Package disk stores one member of the meta group: its Raft log and vote in a
// Bolt database, and its snapshot in a file.
//
// Invariants:
//   - Open verifies everything, and reads are then served from memory. Raft
//     panics when a read fails, and here none can.
//   - Every value in the database carries a checksum, since Bolt has none.
//   - The database has one key, or none, for as long as its file exists, free pages included.
//   - Damage that a write meets is mended from memory.
//   - The log is contiguous, and continues the snapshot.
//   - The log's end is noted apart from it, so a log that has lost entries is refused.
//   - The snapshot's index never falls, and only one that can be restored is stored.
//   - The log, the vote and the snapshot are of one epoch, and change it as one.
//   - After a write fails, so does every later one: until Resume if it found no room,
//     and otherwise for good. A snapshot for which there is no room is only put off.
//
// Bolt maps its file into memory, so that file alone bypasses vfs.FS.
//
// It is not for import outside Flotilla, and may change in any release.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
)

const (
	databaseFile = "raft.db"
	snapshotFile = "snapshot"
	// temporarySuffix is that of a file which is to replace another.
	temporarySuffix = ".tmp"
)

// Options says where a Store lives.
type Options struct {
	FS  vfs.FS
	Dir string
	// Keys encrypts new files with its current key, if it has one, and opens the others.
	Keys *seal.Ring
	// OnFailure is told of the write that fails for good, or with ErrPaused. It must not block.
	OnFailure func(error)
	// OnRepair, if set, is told of damage that a write has met and mended. It must not block.
	OnRepair func(error)
}

// Vote is the term and the last vote, which are stored as one value.
type Vote struct {
	Term      uint64 `cbor:"1,keyasint,omitempty"`
	VoteTerm  uint64 `cbor:"2,keyasint,omitempty"`
	Candidate string `cbor:"3,keyasint,omitempty"`
}

// Store is a raft.LogStore and a raft.SnapshotStore. It is safe for concurrent use.
type Store struct {
	options Options
	db      *database

	// writing orders the writes. It is held during I/O, which mu never is.
	writing sync.Mutex
	failure error

	writeBegan atomic.Pointer[time.Time] // nil between writes
	broken     atomic.Bool

	mu sync.RWMutex // changing the contents takes both locks
	contents
}

// contents is what the files hold.
type contents struct {
	entries   []*raft.Log
	vote      Vote
	committed uint64
	snapshot  snapshot
}

// Exists reports whether dir holds any file of a Store.
func Exists(dir string) bool {
	_, dbErr := os.Stat(filepath.Join(dir, databaseFile))
	_, snapshotErr := os.Stat(filepath.Join(dir, snapshotFile))
	return dbErr == nil || snapshotErr == nil
}

// Create makes a Store, in place of any in the directory. A founder gives its
// log's first entries, which must be of term 1.
func Create(o Options, first []*raft.Log) (*Store, error) {
	if err := o.FS.RemoveAll(filepath.Join(o.Dir, snapshotFile)); err != nil {
		return nil, err
	}
	s := &Store{options: o, contents: contents{entries: first, vote: Vote{Term: 1}}}
	var err error
	if s.db, err = createDatabase(filepath.Join(o.Dir, databaseFile), o.Keys, &s.contents); err != nil {
		return nil, err
	}
	if err := o.FS.SyncDir(o.Dir); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Open loads a Store. Whatever is missing or altered is vfs.ErrDamaged, but a
// key that is missing is seal.ErrKey.
func Open(o Options) (*Store, error) {
	path := filepath.Join(o.Dir, databaseFile)
	if err := checkPages(path); errors.Is(err, fs.ErrNotExist) {
		return nil, vfs.Damaged(path, "it is missing")
	} else if err != nil {
		return nil, err
	}
	s := &Store{options: o}
	err := guardPages(path, func() (err error) {
		if s.db, err = openDatabase(path, o.Keys); err != nil {
			return err
		}
		return s.load()
	})
	if err != nil {
		if s.db != nil {
			s.db.abandon()
		}
		return nil, err
	}
	return s, nil
}

func (s *Store) load() (err error) {
	// A file may have been replaced with no sync since. A power cut would then bring
	// back the old one, without the votes and entries that are about to be written.
	if err := s.options.FS.SyncDir(s.options.Dir); err != nil {
		return err
	}
	var noted position
	var vote storedVote
	if err := errors.Join(s.db.get(keyVote, &vote), s.db.get(keyCommitted, &s.committed), s.db.get(keyLast, &noted)); err != nil {
		return err
	}
	if s.entries, err = s.db.entries(); err != nil {
		return err
	}
	if s.snapshot, err = readSnapshot(s.options); err != nil {
		return err
	}
	switch s.vote = vote.Vote; {
	case vote.Epoch > s.snapshot.Epoch:
		return vfs.Damaged(s.options.Dir, "the log is of epoch %d, but the snapshot is missing or older", vote.Epoch)
	case vote.Epoch < s.snapshot.Epoch:
		return s.clearDatabase()
	}
	return s.checkLog(noted)
}

// checkLog verifies the log against its noted end and the snapshot, and finishes what a crash interrupted.
func (s *Store) checkLog(noted position) error {
	first, last := s.bounds()
	if noted.Index != 0 && !s.logHas(noted.Index, noted.Term) {
		return vfs.Damaged(s.db.path, "its log has lost entry %d of term %d, and ends at %d", noted.Index, noted.Term, last)
	}
	if first > s.snapshot.Index+1 {
		return vfs.Damaged(s.options.Dir, "the log starts at entry %d, but the snapshot is missing or ends at %d", first, s.snapshot.Index)
	}
	if held := max(last, s.snapshot.Index); s.committed > held {
		return vfs.Damaged(s.options.Dir, "entry %d was committed, but the log and the snapshot end at %d", s.committed, held)
	}
	// A crash can come between installing a snapshot and clearing the log that it
	// replaces. Such a log would be taken for the snapshot's continuation.
	if first != 0 && first <= s.snapshot.Index && !s.logHas(s.snapshot.Index, s.snapshot.Term) {
		s.entries = nil
		return s.db.truncate(first, last, position{})
	}
	// A crash can leave the note behind the log, all of which may be acknowledged now.
	if end := endOf(s.entries); end != noted {
		return s.db.put(keyLast, end)
	}
	return nil
}

// Close releases the database.
func (s *Store) Close() error { return s.db.close() }

// Vote returns the term and the last vote.
func (s *Store) Vote() Vote {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.vote
}

// SetVote stores the term and the vote in one durable write, if they changed.
func (s *Store) SetVote(v Vote) error {
	if v == s.Vote() {
		return nil
	}
	return s.write("store its vote", func() error { return s.db.put(keyVote, storedVote{v, s.snapshot.Epoch}) }, func() { s.vote = v })
}

// MarkCommitted notes durably that the log is committed up to index, so that
// after a restart Committed can replay it without a leader's word.
func (s *Store) MarkCommitted(index uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.markCommitted(index)
}

func (s *Store) markCommitted(index uint64) error {
	// An index beyond the log is from the map of an earlier epoch.
	if _, last := s.bounds(); index <= s.committed || index > max(last, s.snapshot.Index) {
		return nil
	}
	return s.writeLocked("note its commit index",
		func() error { return s.db.put(keyCommitted, index) },
		func() { s.committed = index })
}

// Committed returns the snapshot, or nil, and the entries after it that are
// known to be committed. They must not be modified.
func (s *Store) Committed() (snapshot []byte, entries []*raft.Log) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.upTo(s.committed)
}

// Everything is Committed with the rest of the log.
func (s *Store) Everything() (snapshot []byte, entries []*raft.Log) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.upTo(math.MaxUint64)
}

func (s *Store) upTo(index uint64) (snapshot []byte, entries []*raft.Log) {
	for _, e := range s.entries {
		if e.Index > s.snapshot.Index && e.Index <= index {
			entries = append(entries, e)
		}
	}
	return s.snapshot.State, entries
}

// write runs persist and, once that has succeeded, publish under s.mu.
func (s *Store) write(what string, persist func() error, publish func()) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.writeLocked(what, persist, publish)
}

func (s *Store) writeLocked(what string, persist func() error, publish func()) error {
	if s.failure != nil {
		return s.failure
	}
	s.writeBegan.Store(new(time.Now()))
	defer s.writeBegan.Store(nil)
	// Retrying is unsafe: after a failed sync, the next can succeed without the data.
	if err := s.attempt(persist); err != nil {
		s.stop(what, err)
		return s.failure
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	publish()
	return nil
}

func isNewer(err error) bool { return errors.Is(err, proto.ErrNewerFormat) }

// decode reads a value whose checksum has held.
func decode(path string, data []byte, v any) error {
	if err := proto.Decode(data, v); isNewer(err) {
		return fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return vfs.Damaged(path, "a value is malformed: %v", err)
	}
	return nil
}
