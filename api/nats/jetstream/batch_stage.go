package jetstream

import (
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// Bounds on the atomic batches that are not yet committed.
const (
	sessionBatches    = 50
	sessionBatchBytes = 64 << 20
	nodeBatchBytes    = 256 << 20
	// stagedOverhead is what a message counts beyond its own bytes, which bounds their number.
	stagedOverhead = 512
	// batchSilence ends a batch that has had no message for that long.
	batchSilence = 10 * time.Second
)

// stage holds one session's atomic batches until they are committed. Nothing of a
// batch reaches its stream before that, so a change of leader does not disturb it,
// and the loss of this node or of the connection leaves no trace.
type stage struct {
	node      budget
	abandoned func(stream, id, reason string) // must not block

	mu    sync.Mutex
	open  map[batchKey]*batch
	bytes int
}

// batchKey has the stream's id, so that a batch does not carry over to another
// stream of the same name.
type batchKey struct {
	streamID   proto.StreamID
	stream, id string
}

type batch struct {
	run     []proto.Publish
	charge  int // to the budgets
	size    int
	expires time.Time
	timer   *time.Timer
}

// add takes the next part of a batch. If that is the commit, it returns the batch,
// which the caller must release. Any refusal ends the batch.
func (st *stage) add(key batchKey, part *batchPart) (complete *batch, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	b, fault := st.find(key, part.seq)
	if fault != nil {
		return nil, fault
	}
	if fault := st.extend(b, part); fault != nil {
		st.abandon(key, abandonReasons[fault])
		return nil, fault
	}
	if part.commits {
		return st.remove(key), nil
	}
	b.expires = time.Now().Add(batchSilence)
	b.timer.Reset(batchSilence)
	return nil, nil
}

// find opens the batch for its first message.
func (st *stage) find(key batchKey, seq uint64) (*batch, *apiError) {
	switch b := st.open[key]; {
	case b != nil:
		return b, nil
	case seq > proto.MaxAtomicMessages:
		return nil, errBatchTooLong
	case seq != 1:
		return nil, errBatchIncomplete
	case len(st.open) == sessionBatches:
		return nil, errTooManyBatches
	}
	if st.open == nil {
		st.open = map[batchKey]*batch{}
	}
	st.open[key] = &batch{timer: time.AfterFunc(batchSilence, func() { st.expire(key) })}
	return st.open[key], nil
}

func (st *stage) extend(b *batch, part *batchPart) *apiError {
	size := part.message.Size()
	charge := size + stagedOverhead
	switch {
	case part.fault != nil:
		return part.fault
	case part.seq != uint64(len(b.run))+1:
		return errBatchIncomplete
	case len(b.run) == proto.MaxAtomicMessages:
		return errBatchTooLong
	case b.size+size > proto.MaxAtomicBytes:
		return errBatchTooHeavy
	case st.bytes+charge > sessionBatchBytes || !st.node.takeBytes(charge):
		return errTooManyBatches
	}
	b.run, b.charge = append(b.run, proto.Publish{Message: part.message}), b.charge+charge
	b.size, st.bytes = b.size+size, st.bytes+charge
	return nil
}

func (st *stage) expire(key batchKey) {
	st.mu.Lock()
	defer st.mu.Unlock()
	// A message may have got in between the timer and the lock.
	if b := st.open[key]; b != nil && !time.Now().Before(b.expires) {
		st.abandon(key, "timeout")
	}
}

// abandon drops a batch, and says so if there is a reason to give.
func (st *stage) abandon(key batchKey, reason string) {
	st.refund(st.remove(key))
	if reason != "" {
		st.abandoned(key.stream, key.id, reason)
	}
}

func (st *stage) remove(key batchKey) *batch {
	b := st.open[key]
	b.timer.Stop()
	delete(st.open, key)
	return b
}

func (st *stage) refund(b *batch) {
	st.bytes -= b.charge
	st.node.giveBytes(b.charge)
}

// release gives back the room of a batch that add returned.
func (st *stage) release(b *batch) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.refund(b)
}

// close abandons every batch.
func (st *stage) close() {
	st.mu.Lock()
	defer st.mu.Unlock()
	for key := range st.open {
		st.abandon(key, abandonReasons[errBatchIncomplete])
	}
}
