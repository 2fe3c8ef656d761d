package mesh

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flotillamq/flotilla/proto"
)

const (
	// batchBytes bounds one write, and so how long a ping or a high lane waits.
	batchBytes = 256 << 10
	// laneShare is the part of each batch that a lane gets even while higher
	// ones have more than enough to fill it.
	laneShare = 32 << 10

	// sharedFrom messages in one write show that the link has many senders.
	sharedFrom = 3

	maxPendingCalls = 1 << 18
	// maxAnswerBacklog ends a link whose peer keeps calling but does not read.
	// Answers cannot be refused, so nothing else would bound them.
	maxAnswerBacklog = 512 << 20
)

var laneLimits = [laneCount]int{
	LaneControl: 16 << 20,
	LaneRaft:    64 << 20,
	LaneStream:  64 << 20,
	LaneCore:    32 << 20,
}

// crowdedAt is the backlog at which senders that can wait should do so. The
// rest of the lane is left to those that cannot.
func crowdedAt(lane Lane) int { return laneLimits[lane] / 4 }

var errAnswerBacklog = errors.New("the peer does not read the answers to its calls")

// outbox holds what a link has yet to write, and the calls that await answers.
type outbox struct {
	closed  atomic.Bool // set under mu
	crowded [laneCount]atomic.Bool

	mu       sync.Mutex
	ready    sync.Cond // the writer waits on it
	lanes    [laneCount]byteQueue
	relief   [laneCount]chan struct{} // not nil while the lane is crowded
	ping     vitals
	pingDue  bool
	news     *news
	proof    []byte
	calls    map[uint64]func([]byte, error)
	lastCall uint64
	added    int  // messages, since the last write
	shared   bool // that one had sharedFrom of them
}

func (o *outbox) init() {
	o.ready.L = &o.mu
	o.calls = make(map[uint64]func([]byte, error))
}

func bodySize(parts [][]byte) (int, error) {
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	if size > maxBodyBytes {
		return 0, fmt.Errorf("%w: %d bytes, where the limit is %d", ErrTooLarge, size, maxBodyBytes)
	}
	return size, nil
}

// request queues a call if there is a done, and otherwise a send. It keeps
// parts of keepFrom bytes or more, and copies the rest.
func (o *outbox) request(s Service, done func([]byte, error), parts [][]byte, keepFrom int) (call uint64, err error) {
	s.mustBeValid()
	size, err := bodySize(parts)
	if err != nil {
		return 0, err
	}
	head := messageHead{kind: kindSend, size: size, service: s.Name}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed.Load() {
		return 0, ErrDown
	}
	if queued := o.lanes[s.Lane].size; queued > 0 && queued+size > laneLimits[s.Lane] {
		return 0, ErrBusy
	}
	if done != nil {
		if len(o.calls) >= maxPendingCalls {
			return 0, ErrBusy
		}
		o.lastCall++
		o.calls[o.lastCall] = done
		head.kind, head.call = kindCall, o.lastCall
	}
	o.enqueue(s.Lane, head, parts, keepFrom)
	return head.call, nil
}

// answer queues a reply or a failure, even on a full lane. An error must end the link.
func (o *outbox) answer(lane Lane, head messageHead, parts [][]byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lanes[lane].size > maxAnswerBacklog {
		return errAnswerBacklog
	}
	if !o.closed.Load() {
		o.enqueue(lane, head, parts, copyBelow)
	}
	return nil
}

func (o *outbox) enqueue(lane Lane, head messageHead, parts [][]byte, keepFrom int) {
	q := &o.lanes[lane]
	o.added++
	var room [messageHeadBytes + 50]byte // enough for any ordinary name
	q.copyIn(head.appendTo(room[:0]))
	for _, p := range parts {
		if len(p) < keepFrom {
			q.copyIn(p)
		} else {
			q.keep(p)
		}
	}
	if q.size >= crowdedAt(lane) && o.relief[lane] == nil {
		o.relief[lane] = make(chan struct{})
		o.crowded[lane].Store(true)
	}
	o.ready.Signal()
}

// awaitedRelief returns a channel that is closed when the lane is no longer
// crowded, or nil if it is not crowded now.
func (o *outbox) awaitedRelief(lane Lane) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.relief[lane]
}

func (o *outbox) relieve(lane Lane) {
	if o.relief[lane] != nil {
		o.crowded[lane].Store(false)
		close(o.relief[lane])
		o.relief[lane] = nil
	}
}

func (o *outbox) setPing(v vitals) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ping, o.pingDue = v, true
	o.ready.Signal()
}

func (o *outbox) setProof(proof []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.proof = proof
	o.ready.Signal()
}

func (o *outbox) setNews(n news) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.news != nil && n.Neighbours == nil {
		n.Neighbours = o.news.Neighbours
	}
	o.news = &n
	o.ready.Signal()
}

// next recycles b, waits for something to write, and fills b with it.
// It returns false once the outbox is closed.
func (o *outbox) next(b *batch) bool {
	b.reset()
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.closed.Load() {
		o.takeSignals(b)
		o.takeLanes(b)
		if len(b.pieces) > 0 {
			o.shared, o.added = o.added >= sharedFrom, 0
			return true
		}
		if o.ready.Wait(); o.shared {
			// The first sender wakes the writer ahead of the rest, who could share its system call.
			o.mu.Unlock()
			runtime.Gosched()
			o.mu.Lock()
		}
	}
	return false
}

func (o *outbox) takeSignals(b *batch) {
	if o.pingDue {
		b.addHeads(appendPing(b.heads, o.ping))
		o.pingDue = false
	}
	if o.proof != nil {
		b.addHeads(append(appendFrameHead(b.heads, frameProof, len(o.proof)), o.proof...))
		o.proof = nil
	}
	if o.news != nil {
		payload := proto.Encode(o.news)
		b.addHeads(appendFrameHead(b.heads, frameNews, len(payload)))
		b.pieces = append(b.pieces, payload)
		o.news = nil
	}
}

// takeLanes sets every lane's share aside, and gives the rest of the batch to
// the highest lanes that can use it.
func (o *outbox) takeLanes(b *batch) {
	spare := batchBytes
	for lane := range laneCount {
		spare -= min(o.lanes[lane].size, laneShare)
	}
	for lane := range laneCount {
		q := &o.lanes[lane]
		if q.size == 0 {
			continue
		}
		n := min(q.size, laneShare+spare)
		spare -= max(n-laneShare, 0)
		b.addHeads(appendFrameHead(b.heads, uint8(lane), n))
		q.take(n, b)
		if q.size < crowdedAt(lane) {
			o.relieve(lane)
		}
	}
}

// claim ends a pending call, and returns its callback: nil if it has ended already.
func (o *outbox) claim(call uint64) func([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	done := o.calls[call]
	delete(o.calls, call)
	return done
}

// claimAll ends every pending call, and returns their callbacks, oldest first.
func (o *outbox) claimAll() []func([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	callbacks := make([]func([]byte, error), 0, len(o.calls))
	for _, call := range slices.Sorted(maps.Keys(o.calls)) {
		callbacks = append(callbacks, o.calls[call])
	}
	o.calls = nil
	return callbacks
}

// close drops what is queued, and reports whether it was the first to do so.
func (o *outbox) close() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed.Swap(true) {
		return false
	}
	for lane := range laneCount {
		o.lanes[lane] = byteQueue{}
		o.relieve(lane)
	}
	o.ready.Signal()
	return true
}
