package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

var snapshotFormat = vfs.Format{Magic: "FLTMSNAP", Version: 1}

// snapshot is the payload of the snapshot file. Its Index is zero when there is none
// yet in its epoch.
type snapshot struct {
	Index       uint64    `cbor:"1,keyasint"`
	Term        uint64    `cbor:"2,keyasint"`
	ConfigIndex uint64    `cbor:"3,keyasint"`
	Config      proto.Raw `cbor:"4,keyasint"` // from raft.EncodeConfiguration
	State       proto.Raw `cbor:"5,keyasint"`
	Epoch       uint64    `cbor:"6,keyasint,omitempty"`
}

func readSnapshot(o Options) (snap snapshot, err error) {
	path := filepath.Join(o.Dir, snapshotFile)
	payload, err := snapshotFormat.With(o.Keys).Read(o.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return snap, nil
	} else if err != nil {
		return snap, err
	}
	if err := decode(path, payload, &snap); err != nil {
		return snap, err
	}
	if snap.Index != 0 && !isConfiguration(snap.Config) {
		return snap, vfs.Damaged(path, "its Raft configuration is malformed")
	}
	return snap, nil
}

// isConfiguration reports whether the library can decode b, which it shows by not panicking.
func isConfiguration(b []byte) (yes bool) {
	defer func() { yes = recover() == nil }()
	raft.DecodeConfiguration(b)
	return true
}

func (snap *snapshot) write(o Options) error {
	return snapshotFormat.With(o.Keys).Write(o.FS, filepath.Join(o.Dir, snapshotFile), proto.Encode(snap))
}

func (snap *snapshot) id() string { return strconv.FormatUint(snap.Index, 10) }

func (snap *snapshot) describe() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version:            raft.SnapshotVersionMax,
		ID:                 snap.id(),
		Index:              snap.Index,
		Term:               snap.Term,
		Configuration:      raft.DecodeConfiguration(snap.Config),
		ConfigurationIndex: snap.ConfigIndex,
		Size:               int64(len(snap.State)),
	}
}

// List implements raft.SnapshotStore. There is at most one snapshot.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.snapshot.Index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.snapshot.describe()}, nil
}

// Open implements raft.SnapshotStore.
func (s *Store) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if id != s.snapshot.id() {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced by %s", id, s.snapshot.id())
	}
	return s.snapshot.describe(), io.NopCloser(bytes.NewReader(s.snapshot.State)), nil
}

// Create implements raft.SnapshotStore.
func (s *Store) Create(_ raft.SnapshotVersion, index, term uint64, config raft.Configuration, configIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	snap := snapshot{Epoch: s.Epoch(), Index: index, Term: term, ConfigIndex: configIndex, Config: raft.EncodeConfiguration(config)}
	return &sink{store: s, snapshot: snap}, nil
}

// sink gathers a snapshot in memory, and stores it on Close.
type sink struct {
	store    *Store
	snapshot snapshot
}

func (k *sink) ID() string    { return k.snapshot.id() }
func (k *sink) Cancel() error { return nil }

func (k *sink) Write(b []byte) (int, error) {
	k.snapshot.State = append(k.snapshot.State, b...)
	return len(b), nil
}

func (k *sink) Close() error {
	s := k.store
	// The library stores a leader's snapshot before it restores it, which is too
	// late to keep the good one. A damaged one may come again whole; a newer one cannot.
	if _, err := state.Restore(k.snapshot.State); isNewer(err) {
		return s.write("take snapshot "+k.ID(), func() error { return err }, nil)
	} else if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	// The member's own snapshot can be overtaken by one that the leader installs.
	if k.snapshot.Index < s.snapshot.Index {
		return fmt.Errorf("snapshot %s is older than snapshot %s", k.ID(), s.snapshot.id())
	}
	if s.failure != nil {
		return s.failure
	}
	written := k.snapshot.write(s.options)
	if vfs.Exhausted(written) {
		return written // the log is intact, and the next attempt starts a new file
	}
	if err := s.writeLocked("store its snapshot", func() error { return written }, func() { s.snapshot = k.snapshot }); err != nil {
		return err
	}
	// The log may be emptied next. This mark then shows if the file goes missing.
	return s.markCommitted(k.snapshot.Index)
}
