package replica

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/store"
)

// fsm is a replica's state machine, as the library sees it.
type fsm struct{ *replica }

func (f fsm) Apply(log *raft.Log) any {
	var entry proto.Entry
	if err := proto.Unpack(log.Data, &entry); err != nil {
		f.quarantine(fmt.Errorf("decode log entry %d: %w", log.Index, err))
		return nil
	}
	// Its leader lost office and regained it with the entry still on its way.
	stale := entry.Term != log.Term
	l := f.leader.Load()
	awaited := !stale && l != nil && l.Term() == log.Term
	var outcome state.Outcome
	applied := f.advance(log.Index, len(log.Data), func() (err error) {
		if stale {
			return nil
		}
		if awaited && len(entry.Deliveries) > 0 {
			l.Committed()
		}
		if outcome, err = f.machine.Apply(&entry); err == nil && entry.Digest && log.Index > f.recovered {
			hash, err := f.machine.Digest()
			f.digests.record(log.Index, hash, err)
			if damage, ok := errors.AsType[*state.Damage](err); ok {
				f.noteDamage(damage)
			}
		}
		return err
	})
	if applied && awaited {
		f.host.totals.deadLetters.Add(uint64(outcome.DeadLetters))
		l.Applied(log.Index, outcome)
	}
	return nil
}

// StoreConfiguration implements raft.ConfigurationStore.
func (f fsm) StoreConfiguration(index uint64, config raft.Configuration) {
	f.advance(index, 0, func() error {
		f.applied.ConfigIndex, f.applied.Config = index, raft.EncodeConfiguration(config)
		return nil
	})
}

// advance applies the entry at index, and moves the position in the same step:
// a checkpoint can never label one entry's state with another's index.
func (r *replica) advance(index uint64, size int, apply func() error) (applied bool) {
	if err := r.log.WaitDurable(index); err != nil {
		r.quarantine(fmt.Errorf("sync log entry %d: %w", index, err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.quarantined() || index <= r.applied.Index {
		return false
	}
	if err := apply(); err != nil {
		r.quarantine(fmt.Errorf("apply log entry %d: %w", index, err))
		return false
	}
	r.applied.Index = index
	r.appliedIndex.Store(index)
	r.applied.Term, _ = r.log.Term(index)
	r.checkpointer.noteApplied(size)
	r.noteContents()
	r.flushSoon()
	return true
}

func (r *replica) position() store.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.applied
}

var errOwnCheckpoints = errors.New("a stream writes and installs its checkpoints outside the Raft library")

func (fsm) Snapshot() (raft.FSMSnapshot, error) { return nil, errOwnCheckpoints }

func (fsm) Restore(io.ReadCloser) error { return errOwnCheckpoints }
