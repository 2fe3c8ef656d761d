// Package leader is the work of a stream's leader, for one term: it packs what
// arrives into log entries, answers reads, and serves pulls.
//
// Invariants:
//   - An entry is planned on the state that it will be applied to, and carries all that
//     arrived during the one before. Only a trailer, which has no plan, joins another in flight.
//   - The first entry is a barrier. Nothing is planned or answered before it.
//   - A read is answered after an entry proposed after its arrival is applied.
//   - A delivery that needs an ack is committed before it is sent.
//   - Pins, pacing and the places of readers are not in the log. A new leader starts without them.
//   - Every call is answered once, from an applied entry or when the term ends.
//     Nothing waits on one of the library's futures, which can hang.
//
// It is not for import outside Flotilla, and may change in any release.
package leader

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/flotillamq/flotilla/internal/mesh"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

// Group is the replica that a Leader leads.
type Group interface {
	// Propose appends an entry to the log. Its outcome arrives through
	// Leader.Applied, unless the term ends first.
	Propose(entry []byte)
	// View lends the state machine. After an error, what was read is void, and
	// the term is about to end.
	View(func(*state.Machine)) error
	// Assignment is the latest that this node knows, or nil.
	Assignment() *proto.Assignment
	// Describe measures the replicas' lag against a log index.
	Describe(index uint64) proto.GroupInfo
	// ReportDamage says whether the term will end, so that an intact replica can lead.
	ReportDamage(*state.Damage) (steppingAside bool)
	// Room says why no publish may be stored now, or returns nil.
	Room() *proto.Error
	// DropDurable asks, without waiting, for an idle consumer's assignment to be removed.
	DropDurable(name string, id uint64)
	// Sender names the stream in the postmarks of its letters.
	Sender() string
	// Announce passes an event on to the node's watchers.
	Announce(*proto.Event)
}

// Node is what the leaders on one node share.
type Node struct {
	Mesh *mesh.Mesh

	openBytes atomic.Int64
}

// Leader is one term of leadership. Its exported methods never block, but Run.
type Leader struct {
	term    uint64
	group   Group
	mesh    *mesh.Mesh
	inbox   *inbox
	reports chan report

	// The rest belongs to Run's goroutine.
	clock     clock
	since     int64 // when the term began, by the stream's clock
	batches   []wire.Call
	reads     []read
	pulls     pulls
	readers   readers
	roll      roll
	flight    *flight
	trailer   *flight // behind it
	trailers  int     // since the last plan
	proposed  uint64  // entries in this term
	lastIndex uint64  // of the last entry that followers must have to be current
	nudged    bool
	nextDue   time.Time // when the state machine has something to expire
	nextReap  time.Time // when to look for idle consumers
	quietAt   time.Time // when to tell followers of the last commit
	pause     pause
	announced bool // the watchers know of the term
	retiring  bool // the term is about to end
}

// report is how far the first entry in flight has got: it is committed, or applied too.
type report struct {
	applied bool
	index   uint64
	outcome state.Outcome
}

// maxReports is two for the flight and one for its trailer, so that sending one never blocks.
const maxReports = 3

// New returns a Leader that takes calls at once, and serves them when it runs.
func New(term uint64, group Group, node *Node) *Leader {
	return &Leader{
		term: term, group: group, mesh: node.Mesh,
		clock:   clock{wall: node.Mesh.Now},
		inbox:   newInbox(&node.openBytes),
		reports: make(chan report, maxReports),
		pulls:   newPulls(),
		readers: readers{all: map[*pull]*reader{}, handovers: map[groupPartition]handover{}},
	}
}

// Term is the Raft term that l leads.
func (l *Leader) Term() uint64 { return l.term }

// Committed says that the entry in flight, which has deliveries, is about to be applied. They
// can leave meanwhile.
func (l *Leader) Committed() { l.reports <- report{} }

// Applied hands over the outcome of the first entry in flight.
func (l *Leader) Applied(index uint64, outcome state.Outcome) {
	l.reports <- report{applied: true, index: index, outcome: outcome}
}

// Run leads until Resign.
func (l *Leader) Run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.inbox.closed:
			return
		case r := <-l.reports:
			if !r.applied {
				l.shipCommitted(time.Now())
				continue // all else waits for the state
			}
			l.land(r.index, &r.outcome)
		case <-l.inbox.wake:
		case <-timer.C:
		}
		now := time.Now()
		l.announceTerm()
		l.takeArrivals(now)
		l.tendPulls(now)
		if l.mayPropose() {
			l.proposeNext(now)
		} else if l.flight == nil && l.pause.quiet != nil {
			close(l.pause.quiet)
			l.pause.quiet = nil
		}
		if l.mayTrail() {
			l.proposeTrailer(now)
		}
		l.serveReaders(now)
		if next := l.nextWake(); next.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(next))
		}
	}
}

func (l *Leader) mayPropose() bool { return l.flight == nil && !l.retiring && !l.pause.on }

func (l *Leader) takeArrivals(now time.Time) {
	in := l.inbox.take()
	l.nudged = l.nudged || in.nudged
	if in.pause != nil {
		l.pause = *in.pause
	}
	for _, c := range in.credits {
		l.credit(c)
	}
	for _, call := range in.calls {
		switch {
		case call.Batch != nil:
			l.batches = append(l.batches, call)
			l.roll.hear(call.Batch)
		case call.Query != nil, call.Pull != nil && !l.admitPull(call, now):
			l.reads = append(l.reads, read{call, now})
		case call.Pull == nil:
			l.cancelPull(call)
		}
	}
	if in.linksChanged {
		l.dropOrphanedPulls()
	}
}

func (l *Leader) nextWake() time.Time {
	next := earliest(l.pulls.nextWake(), l.readers.wakeAt)
	if !l.mayPropose() {
		return next
	}
	if len(l.reads) > 0 {
		next = earliest(next, l.reads[0].arrived.Add(maxReadWait))
	}
	return earliest(earliest(earliest(next, l.nextDue), l.roll.next), earliest(l.nextReap, l.quietAt))
}

// earliest takes the zero time to mean never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func passed(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }

// view reports whether what f read can be used.
func (l *Leader) view(f func(*state.Machine)) bool {
	if l.group.View(f) != nil {
		l.retiring = true
	}
	return !l.retiring
}

// notice passes on damage that a read has met.
func (l *Leader) notice(err error) {
	if damage, ok := errors.AsType[*state.Damage](err); ok && l.group.ReportDamage(damage) {
		l.retiring = true
	}
}
