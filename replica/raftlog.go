package replica

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/mesh/raftnet"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/wal"
)

// foundingEntries is the log that a new member starts with. Only founders
// bootstrap, all with the same list; a later member that did could win a
// majority of its own.
func foundingEntries(a *proto.Assignment, member proto.MemberID) []wal.Entry {
	if !slices.Contains(a.Founders, member) {
		return nil
	}
	var config raft.Configuration
	for _, m := range a.Founders {
		config.Servers = append(config.Servers, raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(m), Address: raft.ServerAddress(m)})
	}
	return []wal.Entry{{Index: 1, Term: 1, Kind: uint8(raft.LogConfiguration), Data: raft.EncodeConfiguration(config)}}
}

// placeholder stands for the last entry of a checkpoint that came from the
// leader. It is never sent: that would take the entry before it.
func placeholder(at store.Position) wal.Entry {
	return wal.Entry{Index: at.Index, Term: at.Term, Kind: uint8(raft.LogNoop)}
}

// abandon ends a goroutine of the library's, which would otherwise panic and
// take every stream on the node with it.
func (r *replica) abandon(err error) {
	r.quarantine(err)
	runtime.Goexit()
}

// logStore is a replica's part of the WAL, as the library sees it.
type logStore struct{ *replica }

// logMetrics is the library's goroutine that would wake each leader every ten
// seconds, to set a metric that nobody reads.
const logMetrics = "github.com/hashicorp/raft.emitLogStoreMetrics"

// FirstIndex ends the logMetrics goroutine, which no setting turns off. It answers any other caller.
func (s logStore) FirstIndex() (uint64, error) {
	if calledFrom(logMetrics) {
		runtime.Goexit()
	}
	first, _ := s.log.Bounds()
	return first, nil
}

// calledFrom reports whether a function is among the nearest callers.
func calledFrom(function string) bool {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for {
		if frame, more := frames.Next(); frame.Function == function || !more {
			return frame.Function == function
		}
	}
}

func (s logStore) LastIndex() (uint64, error) {
	_, last := s.log.Bounds()
	return last, nil
}

func (s logStore) GetLog(index uint64, into *raft.Log) error {
	e, err := s.log.Entry(index)
	if errors.Is(err, wal.ErrNoEntry) {
		return raft.ErrLogNotFound
	} else if errors.Is(err, vfs.ErrDamaged) {
		if s.noteDamagedEntry(index, err); !s.quarantined() {
			return raft.ErrLogNotFound // a follower that needs it gets a checkpoint
		}
	}
	if err != nil {
		s.abandon(fmt.Errorf("read log entry %d: %w", index, err))
	}
	s.checkType(index, raft.LogType(e.Kind))
	*into = raft.Log{Index: e.Index, Term: e.Term, Type: raft.LogType(e.Kind), Data: e.Data}
	return nil
}

func (s logStore) checkType(index uint64, t raft.LogType) {
	if t != raft.LogCommand && t != raft.LogNoop && t != raft.LogConfiguration {
		s.abandon(fmt.Errorf("log entry %d was %w: type %d", index, proto.ErrNewerFormat, t))
	}
}

func (s logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs returns before a command's sync, so that a leader's disk works while
// its followers' do. The library then counts this member too early, so whatever
// would act on that waits for the sync itself: Apply, a follower's reply, and
// the commit index that followers are sent.
//
// That is not enough for other entries. A leader's no-op commits all that earlier
// terms left, which is durable already; and the library acts on a configuration.
func (s logStore) StoreLogs(logs []*raft.Log) error {
	entries := make([]wal.Entry, len(logs))
	var mustSync uint64
	for i, log := range logs {
		s.checkType(log.Index, log.Type)
		entries[i] = wal.Entry{Index: log.Index, Term: log.Term, Kind: uint8(log.Type), Data: log.Data}
		if log.Type != raft.LogCommand {
			mustSync = log.Index
		}
	}
	err := s.log.Append(entries...)
	if err == nil && mustSync > 0 {
		err = s.log.WaitDurable(mustSync)
	}
	return s.reopenOn(err)
}

// DeleteRange only ever drops a suffix, since the library takes no snapshots.
func (s logStore) DeleteRange(from, to uint64) error {
	if _, last := s.log.Bounds(); to != last || from <= s.position().Index {
		s.abandon(fmt.Errorf("refused to drop log entries %d to %d, which are not an unapplied suffix", from, to))
	}
	return s.reopenOn(s.log.TruncateFrom(from))
}

// reopenOn discards the library's idea of the last entry, which a failed write may have made wrong.
func (s logStore) reopenOn(err error) error {
	if err != nil {
		s.reopen(s.instance.Load())
	}
	return err
}

// IsMonotonic implements raft.MonotonicLogStore: the log can have no gaps.
func (logStore) IsMonotonic() bool { return true }

// stableStore keeps a failed write of the term from reaching the library.
type stableStore struct {
	*raftnet.StableStore
	replica *replica
}

func (s stableStore) SetUint64(key []byte, value uint64) error {
	if err := s.StableStore.SetUint64(key, value); err != nil {
		s.replica.abandon(fmt.Errorf("save the term: %w", err))
	}
	return nil
}
