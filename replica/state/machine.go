// Package state is a stream's replicated state machine: its messages, its
// consumers, and what makes a resent write harmless.
//
// Invariants:
//   - Apply is deterministic. It reads no clock and never the meta group, and
//     the order of a map never shows in a result or in the state.
//   - A consumer tracks only live messages that its filters match. The timetables,
//     the sets and the outbox hold only live messages too.
//   - Apply reads no body but a counter's. What else depends on one, such as an
//     ordering key, is planned by the leader and travels in the entry.
//   - Whoever holds a delivery, or owns a partition, is a member of its group.
//   - A stream that is being restored delivers nothing, and takes no other write.
//   - What is billed is counted in the step that does it, so a failover neither loses nor doubles it.
//   - Save and Load round-trip: a loaded machine behaves as the saved one would.
//
// A Machine is not safe for concurrent use.
//
// It is not for import outside Flotilla, and may change in any release.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store"
)

// Machine is one replica's copy of a stream.
type Machine struct {
	store    *store.Store
	config   proto.StreamConfig
	version  uint32
	revision uint64 // of the last Definition; zero before the first
	now      int64
	// restoring follows from config, and restored is when it last ended.
	restoring bool
	restored  int64

	lastID   string // of the last message
	seen     dedup
	sessions sessions
	bounds   bounds
	usage    usage
	meter    meter

	delays, lives, schedules  *timetable // by NotBefore, by the end of TTL, by the next firing
	hidden, immortal, markers seqSet
	// These only save time: up to sparedTo, MaxAge can remove no message outside unspared.
	sparedTo uint64
	unspared seqSet

	outbox  outbox
	senders senders
	sources []proto.SourceState // one for each of config.Origins

	// These are for a queue.
	members    map[proto.MemberKey]*member
	partitions []partition
	groups     map[string]*group
	leasing    leasing
	closed     bool // it takes nothing more, and is about to be deleted

	consumers map[string]*consumer
	byFilter  subject.Tree[*consumer]
	deadlines *btree.BTreeG[deadline]
	pauses    *btree.BTreeG[deadline]

	// Scratch space for the entry being applied.
	outcome    Outcome
	stirred    []*consumer
	matches    []*consumer
	unreadable error
	lastRun    int // of publishes; only saves time
}

// Outcome is what applying an entry means for the leader.
type Outcome struct {
	Results []Result // one for each batch
	// Stirred consumers are new, changed, or may have something more to deliver.
	// They come in no fixed order.
	Stirred []string
	Dropped []string
	Events  []proto.Event
	// Posted means that the outbox has letters which it did not offer before.
	Posted bool
	// DeadLetters is how many of those are dead letters.
	DeadLetters int
	// Regrouped means that a queue's members have changed.
	Regrouped bool
}

// Result is a batch's result, or why it was not applied. It must not be modified.
type Result struct {
	Batch   *proto.BatchResult
	Refusal *proto.Error
}

// Apply executes a committed entry. After an error the machine is unusable, and
// the entry must not be skipped.
func (m *Machine) Apply(e *proto.Entry) (Outcome, error) {
	version := e.Version
	if e.Define != nil {
		version = max(version, e.Define.Version)
	}
	if version > m.bounds.version {
		return Outcome{}, fmt.Errorf("an entry was %w: semantics version %d", proto.ErrNewerFormat, version)
	}
	reached := m.deliveryBounds()
	err := cmp.Or(m.apply(e), m.unreadable)
	if reached&^m.deliveryBounds() != 0 {
		for _, c := range m.consumers {
			m.stir(c)
		}
	}
	m.store.FlushUnlessShort()
	// A failed store returns zero values, which explain any other error.
	if storeErr := m.store.Err(); storeErr != nil {
		err = storeErr
	}
	return m.takeOutcome(), err
}

func (m *Machine) apply(e *proto.Entry) error {
	elapsed := max(e.Time, m.now) - m.now
	m.now += elapsed
	m.meter.advance(e.Time-e.Ahead, m.bytes())
	// Deliveries come first: they were planned on the state before this entry.
	for _, d := range e.Deliveries {
		if err := m.deliver(d); err != nil {
			return err
		}
	}
	for _, f := range e.Firings {
		m.fire(f)
	}
	m.expireMessages()
	if !m.restoring {
		m.endDelays()
		m.expireDeliveries()
	}
	m.endPauses()
	m.expireIDs()
	m.expireReceives()
	m.sessions.age(elapsed)
	for _, name := range e.DropIdle {
		m.dropEphemeral(name)
	}
	for _, key := range e.Evict {
		m.evict(key)
	}
	if e.Define != nil {
		if slices.Contains(e.Define.Put, nil) {
			return errors.New("a definition has an empty consumer")
		}
		m.define(e.Define)
	}
	for i := range e.Batches {
		result, err := m.applyOnce(&e.Batches[i])
		if err != nil {
			return err
		}
		m.outcome.Results = append(m.outcome.Results, result)
	}
	m.advanceMove()
	return nil
}

func (m *Machine) applyOnce(b *proto.Batch) (Result, error) {
	if result, settled := m.sessions.lookUp(b); settled {
		return result, nil
	}
	if b.Number == 1 && len(m.sessions) >= m.bounds.sessions {
		return Result{Refusal: m.atLimit("gateway sessions", "retry in a few minutes")}, nil
	}
	result := new(proto.BatchResult)
	err := m.applyAcks(b.Acks, result)
	if err != nil {
		return Result{}, err
	}
	if result.Receipts, err = m.publishAll(b); err != nil {
		return Result{}, err
	}
	if b.Command != nil {
		m.execute(b.Command, result)
	} else if b.Refused != nil && b.Refused.Command {
		result.Err = b.Refused.Err
	}
	result.Crowded = m.crowded()
	m.sessions.record(b, result)
	return Result{Batch: result}, nil
}

func (m *Machine) execute(c *proto.Command, result *proto.BatchResult) {
	switch {
	case c.Restore != nil:
		result.Err = m.restore(c.Restore)
	case m.restoring:
		result.Err = m.config.Unfinished()
	case c.Purge != nil:
		result.Purged, result.Err = m.purge(c.Purge)
	case c.Remove != nil:
		result.Err = m.removeOnRequest(c.Remove)
	case c.PutEphemeral != nil:
		result.Consumer, result.Err = m.putEphemeral(*c.PutEphemeral)
	case c.Ingest != nil:
		result.Err = m.ingest(c.Ingest)
	case c.Posted != nil:
		m.posted(c.Posted)
	case len(c.Redrive) > 0:
		result.Redriven, result.Err = m.redrive(c.Redrive)
	case c.Join != nil:
		result.Err = m.join(c.Join)
	case c.Leave != nil:
		m.leave(c.Leave)
	case c.Clear != "":
		result.Purged, result.Err = m.clear(c.Clear, c.Cooldown)
	case c.Replay != nil:
		result.Replayed = m.replay(*c.Replay)
	case c.StartMove != nil:
		result.Move, result.Err = m.startMove(*c.StartMove)
	case c.CancelMove != "":
		result.Move, result.Err = m.cancelMove(c.CancelMove)
	case c.Unsend != nil:
		m.unsend(c.Unsend)
	case c.Touch:
		result.Err = m.touch()
	case c.CloseIfIdle > 0:
		result.Err = m.closeIfIdle(c.CloseIfIdle)
	case !m.dropEphemeral(c.DropEphemeral):
		result.Err = proto.ConsumerNotFound(c.DropEphemeral)
	}
}

func (m *Machine) stir(c *consumer) {
	if !c.stirred {
		c.stirred = true
		m.stirred = append(m.stirred, c)
	}
}

func (m *Machine) announce(e proto.Event) { m.outcome.Events = append(m.outcome.Events, e) }

func (m *Machine) announceFor(c *consumer, e proto.Event) {
	if e.Consumer = c.shown; !c.Config.Relay {
		m.announce(e)
	}
}

func (m *Machine) takeOutcome() Outcome {
	outcome := m.outcome
	outcome.Stirred = slices.Grow(outcome.Stirred, len(m.stirred))
	for _, c := range m.stirred {
		c.stirred = false
		if c.registered {
			outcome.Stirred = append(outcome.Stirred, c.Config.Name)
		}
	}
	clear(m.stirred)
	m.outcome, m.stirred = Outcome{}, m.stirred[:0]
	return outcome
}

// interestedIn returns the consumers whose filters match, in no fixed order.
// The slice is valid until the next call.
func (m *Machine) interestedIn(subj string) []*consumer {
	if len(m.consumers) == 0 {
		return nil
	}
	m.matches = m.byFilter.AppendMatches(m.matches[:0], subj)
	return m.matches
}

// Now is the stream's clock: the latest time of any entry.
func (m *Machine) Now() int64 { return m.now }

// Version is the semantics version under which the next entry applies. It starts
// at 1 and rises only by a Definition, so at the same entry on every replica.
func (m *Machine) Version() uint32 { return m.version }

// Revision is that of the assignment which the stream has caught up with.
func (m *Machine) Revision() uint64 { return m.revision }

// NextDue returns the earliest time at which an entry would find something due.
func (m *Machine) NextDue() (due int64, ok bool) {
	due = min(m.nextByAge().at, m.nextByTTL().at)
	if !m.restoring {
		due = min(due, m.delays.first().at, earliest(m.deadlines))
	}
	if m.firing() {
		due = min(due, m.schedules.first().at)
	}
	due = min(due, earliest(m.pauses), m.nextMoveAt())
	// Ids expire with any entry. This only frees an idle stream's memory.
	if len(m.seen.queue) > 0 {
		due = min(due, after(m.seen.newest, m.config.DuplicateWindow))
	}
	return due, due != never
}
