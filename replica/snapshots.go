package replica

import (
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/store"
)

// snapshots shows a replica's checkpoints to the library, which asks at two
// moments: as it starts, and when a follower needs entries that the log has lost.
type snapshots struct {
	replica *replica
	// opening is where the state machine stood when the instance was made. The
	// library is told to resume from there, so a reopened one replays nothing.
	opening store.Position
	started sync.Once
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	// Later, only the id is read: Open says which checkpoint is the latest.
	list := []*raft.SnapshotMeta{{ID: "latest"}}
	s.started.Do(func() {
		if list = nil; s.opening.Index > 0 {
			list = append(list, snapshotMeta(s.opening))
		}
	})
	return list, nil
}

func (s *snapshots) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	r := s.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.checkpointer.index == 0 {
		return nil, nil, errors.New("the stream has no checkpoint")
	}
	e := &export{Export: r.store.Export()}
	releaseLog := r.checkpointer.hold(e.Position().Index)
	e.release = sync.OnceFunc(func() {
		e.Export.Close()
		releaseLog()
	})
	return snapshotMeta(e.Position()), e, nil
}

func (*snapshots) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errOwnCheckpoints
}

func snapshotMeta(at store.Position) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: "latest", Index: at.Index, Term: at.Term,
		Configuration: raft.DecodeConfiguration(at.Config), ConfigurationIndex: at.ConfigIndex,
	}
}

// export passes through the library, as a snapshot's data, to our transport.
type export struct {
	*store.Export
	release func() // its files, and the log after it
}

func (*export) Read([]byte) (int, error) { return 0, errOwnCheckpoints }

func (e *export) Close() error {
	e.release()
	return nil
}
