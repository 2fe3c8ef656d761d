package meta

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/internal/wake"
	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
)

const (
	defaultSnapshotBytes = 8 << 20
	// entryOverhead is charged for each entry, so that a log of barriers alone is
	// compacted after a few thousand.
	entryOverhead = 2 << 10
)

var errReplaying = errors.New("the log has not yet been replayed up to the state")

// machine is the raft.FSM around the state. It outlives Raft instances, each of
// which replays the log from the snapshot on, so it skips what it has applied.
type machine struct {
	announce func(visible bool)
	fail     func(error)

	snapshotBytes int64
	backlog       atomic.Int64  // log bytes since the last snapshot
	snapshotDue   chan struct{} // poked while backlog is over snapshotBytes

	mu       sync.RWMutex
	state    *state.State
	replayed uint64 // the last index that the current instance has handed over
	halted   error  // set by what could not be applied; nothing after it is
	watches  map[string][]*watch
}

// watch waits for the outcome of a request. The library's futures would not do:
// they exist only on the leader, and can hang at shutdown.
type watch struct {
	done    chan struct{}
	outcome state.Outcome // set before done is closed
}

func newMachine(snapshotBytes int64, announce func(visible bool), fail func(error)) *machine {
	return &machine{
		announce:      announce,
		fail:          fail,
		snapshotBytes: cmp.Or(snapshotBytes, defaultSnapshotBytes),
		snapshotDue:   make(chan struct{}, 1),
		state:         state.New(),
		watches:       map[string][]*watch{},
	}
}

// replay returns the state after a snapshot, if there is one, and the entries that follow it.
func replay(snapshot []byte, entries []*raft.Log) (_ *state.State, err error) {
	m := newMachine(0, nil, nil)
	if len(snapshot) > 0 {
		if m.state, err = state.Restore(snapshot); err != nil {
			return nil, err
		}
	}
	for _, entry := range entries {
		if err := m.applyLocked(entry); err != nil {
			return nil, err
		}
	}
	return m.state, nil
}

// rewind prepares for a new instance.
func (m *machine) rewind() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replayed = 0
	m.backlog.Store(0)
}

// read runs f, which must be brief, on the state.
func (m *machine) read(f func(*state.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	f(m.state)
}

func (m *machine) revision() (index uint64) {
	m.read(func(s *state.State) { index = s.Revision() })
	return index
}

func (m *machine) applied() (index uint64) {
	m.read(func(s *state.State) { index = s.Applied() })
	return index
}

// change runs f under the lock, and then tells the group what came of it.
func (m *machine) change(f func() error) error {
	m.mu.Lock()
	before := m.state.Revision()
	if m.halted == nil {
		m.halted = f()
	}
	halted, visible := m.halted, m.state.Revision() != before
	m.mu.Unlock()
	if halted != nil {
		m.fail(halted)
	}
	m.announce(visible)
	return halted
}

// Apply implements raft.FSM. Outcomes go to watches, and failures to m.fail.
func (m *machine) Apply(entry *raft.Log) any {
	err := m.change(func() error {
		m.replayed = entry.Index
		return m.applyLocked(entry)
	})
	if err == nil && m.backlog.Add(int64(len(entry.Data))+entryOverhead) >= m.snapshotBytes {
		wake.Poke(m.snapshotDue)
	}
	return nil
}

// StoreConfiguration implements raft.ConfigurationStore.
func (m *machine) StoreConfiguration(index uint64, c raft.Configuration) {
	m.Apply(&raft.Log{Index: index, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(c)})
}

func (m *machine) applyLocked(entry *raft.Log) error {
	switch {
	case entry.Index <= m.state.Applied():
	case entry.Type == raft.LogConfiguration:
		m.state.Configure(votersOf(entry.Index, raft.DecodeConfiguration(entry.Data)))
	case entry.Type == raft.LogCommand:
		e, err := state.DecodeEntry(entry.Data)
		if err == nil {
			err = m.state.CheckEntry(e)
		}
		if err != nil {
			return fmt.Errorf("cannot apply entry %d of the meta log: %w", entry.Index, err)
		}
		m.complete(e.Request, m.state.Apply(entry.Index, e))
	}
	return nil
}

func votersOf(index uint64, c raft.Configuration) state.Voters {
	v := state.Voters{Index: index}
	for _, server := range c.Servers {
		if server.Suffrage == raft.Voter {
			v.Voting = append(v.Voting, proto.MemberID(server.ID))
		} else {
			v.NonVoting = append(v.NonVoting, proto.MemberID(server.ID))
		}
	}
	return v
}

// watch starts to wait for the next copy of a request to be applied. The caller
// calls stop when it no longer cares.
func (m *machine) watch(request string) (w *watch, stop func()) {
	w = &watch{done: make(chan struct{})}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches[request] = append(m.watches[request], w)
	return w, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watches[request] = slices.DeleteFunc(m.watches[request], func(other *watch) bool { return other == w })
		if len(m.watches[request]) == 0 {
			delete(m.watches, request)
		}
	}
}

func (m *machine) complete(request string, outcome state.Outcome) {
	for _, w := range m.watches[request] {
		w.outcome = outcome
		close(w.done)
	}
	delete(m.watches, request)
}

// Snapshot implements raft.FSM. The library labels a snapshot with the last
// index that it handed over, so the state must be at exactly that index.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.halted != nil {
		return nil, m.halted
	}
	if m.replayed < m.state.Applied() {
		return nil, errReplaying
	}
	return capture{m.state.Snapshot()}, nil
}

// Restore implements raft.FSM, for a snapshot that the leader has sent.
func (m *machine) Restore(source io.ReadCloser) error {
	encoded, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	restored, err := state.Restore(encoded)
	return m.change(func() error {
		if err != nil {
			return fmt.Errorf("cannot install the leader's snapshot: %w", err)
		}
		m.state, m.replayed = restored, restored.Applied()
		for request := range m.watches {
			if outcome, found := restored.Recall(request); found {
				m.complete(request, outcome)
			}
		}
		return nil
	})
}

// capture is a raft.FSMSnapshot.
type capture struct{ snapshot *state.Snapshot }

// Persist leaves it to the library to close or to cancel the sink.
func (c capture) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(c.snapshot.Encode())
	return err
}

func (capture) Release() {}
