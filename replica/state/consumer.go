package state

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// A consumer sees each live message that its filters match in one of these ways:
// hidden, ahead (at or after Next), in the backlog, waiting in a line, pending,
// exhausted, in the outbox, or finished.
type consumer struct {
	consumerHead
	backlog   seqSet                     // before Next, but never delivered
	lines     lines                      // if it keeps order
	pending   btree.Map[uint64, attempt] // delivered, and not acknowledged
	exhausted seqSet                     // unacknowledged after MaxDeliver deliveries
	unread    uint64                     // ahead, in the backlog or waiting in a line
	delayed   uint64                     // hidden, and awaited

	// These follow from the fields above. A pending message that is due for another
	// delivery is in one of the first four.
	ready               btree.Set[uint64]
	requeued            btree.Map[uint64, uint64] // by turn
	suspects, spent     btree.Set[uint64]
	lanes               *lanes                // nil until they are needed
	redelivered         int                   // pending, and delivered more than once
	searchFrom          uint64                // nothing ahead lies before it; only saves time
	shown               *proto.ConsumerConfig // a copy for events, which outlive the entry
	configBytes         int
	registered, stirred bool
}

// consumerHead is the part of a consumer that is saved as it is.
type consumerHead struct {
	Config proto.ConsumerConfig `cbor:"1,keyasint"`
	// ID and Revision are those of a durable consumer's assignment.
	ID       uint64 `cbor:"2,keyasint,omitempty"`
	Revision uint64 `cbor:"3,keyasint,omitempty"`
	Created  int64  `cbor:"4,keyasint"`

	Next         uint64 `cbor:"5,keyasint"`
	LastSeq      uint64 `cbor:"6,keyasint,omitempty"` // the highest delivered
	Deliveries   uint64 `cbor:"7,keyasint,omitempty"`
	LastDelivery int64  `cbor:"8,keyasint,omitempty"`
	LastAck      int64  `cbor:"9,keyasint,omitempty"`
	// From is where it started. It awaits no delayed message before that.
	From     uint64 `cbor:"10,keyasint,omitempty"`
	Requeues uint64 `cbor:"11,keyasint,omitempty"` // the last turn that was given out
}

// attempt is the state of a pending message.
type attempt struct {
	first    uint64 // the consumer sequence of its first delivery
	last     uint64 // and that of its latest
	count    uint64
	deadline int64 // or due, once that has passed

	holder proto.MemberKey
	// One that a member gave up goes to the tail: it takes its turn among the like,
	// after the messages up to behind.
	turn, behind uint64
	// A suspect may be what brings its members down. It goes to one that holds nothing
	// else, so that it cannot use up other messages' deliveries.
	suspect bool
	size    uint32 // that a member's delivery was billed at, in case it never arrives

	// These are for a leased queue. A spent message has no delivery left, but stays until
	// the next receive, as its last receiver may yet delete it.
	firstAt         int64
	spent, rehidden bool
}

// churnDegree keeps the nodes of a B-tree small, where what was added first is soon deleted.
// Each such deletion moves the rest of a node.
const churnDegree = 8

func newConsumer(head consumerHead) *consumer {
	return &consumer{consumerHead: head, pending: *btree.NewMap[uint64, attempt](churnDegree)}
}

// due counts the pending messages that are ready for another delivery.
func (c *consumer) due() int {
	return c.ready.Len() + c.requeued.Len() + c.suspects.Len() + c.spent.Len()
}

// possibleCount rules out a count that is zero, or could wrap to it: it picks a backoff.
func possibleCount(count uint64) bool { return count > 0 && proto.Plausible(count, 0) }

func (c *consumer) countAhead(seq uint64) {
	if c.unread == 0 || seq < c.searchFrom {
		c.searchFrom = seq
	}
	c.unread++
}

func (m *Machine) needs(c *consumer, seq uint64) bool {
	_, pending := c.pending.Get(seq)
	if m.hides(c, seq) {
		return pending || m.awaits(c, seq)
	}
	return pending || seq >= c.Next || c.backlog.Contains(seq) || c.lines.has(seq) || c.exhausted.Contains(seq)
}

// deliveriesOf counts the deliveries of a message that is not finished.
func (c *consumer) deliveriesOf(seq uint64) uint64 {
	if c.exhausted.Contains(seq) {
		return c.Config.MaxDeliver
	}
	a, _ := c.pending.Get(seq)
	return a.count
}

func (m *Machine) addConsumer(head consumerHead) *consumer {
	c := newConsumer(head)
	m.position(c)
	m.recount(c)
	m.register(c)
	m.announceFor(c, proto.Event{Kind: proto.ConsumerCreated})
	return c
}

// position applies a new consumer's start policy.
func (m *Machine) position(c *consumer) {
	totals := m.store.Totals()
	c.Next = totals.LastSeq + 1
	switch c.Config.Start {
	case proto.StartAll:
		c.Next = max(totals.FirstSeq, 1)
	case proto.StartAtSeq:
		c.Next = max(totals.FirstSeq, c.Config.StartSeq)
	case proto.StartAtTime:
		c.Next = m.store.SeqAtTime(c.Config.StartTime)
	case proto.StartLast:
		last, _ := m.store.Last(c.Config.Filters)
		c.Next = max(last.Seq, totals.FirstSeq, 1)
	case proto.StartLastPerSubject:
		for s := range m.store.Subjects(c.Config.Filters) {
			if !m.hides(c, s.LastSeq) {
				c.backlog.Add(s.LastSeq)
			}
		}
	case proto.StartNew:
	}
	// One without acks that starts at a sequence is how a client resumes. It has no
	// other way to ask for the delayed messages that it had passed.
	resumes := c.Config.Start == proto.StartAtSeq && c.Config.Ack == proto.AckNone && c.Next <= totals.LastSeq+1
	if !resumes && c.Config.Start != proto.StartLastPerSubject {
		c.From = c.Next
	}
	c.LastSeq = c.Next - 1
	if !c.backlog.IsEmpty() {
		c.LastSeq = c.backlog.Minimum() - 1
	}
}

func (m *Machine) recount(c *consumer) {
	filter := c.Config.Filters
	c.unread = m.store.Count(c.Next, filter) + c.backlog.count() + uint64(c.lines.waiting())
	c.searchFrom, c.lanes = 0, nil
	if !c.Config.Relay {
		c.unread -= m.countWithin(&m.hidden, c.Next, filter)
		m.setDelayed(c, m.countWithin(&m.delays.seqs, c.From, filter))
	}
}

func (m *Machine) register(c *consumer) {
	m.consumers[c.Config.Name], c.shown, c.configBytes = c, new(c.Config), len(proto.Encode(&c.Config))
	c.registered = true
	m.usage.configBytes += c.configBytes
	for _, pattern := range c.Config.Filters.Patterns() {
		m.byFilter.Add(pattern, c)
	}
	if m.paused(c) {
		m.pauses.Set(deadline{at: c.Config.PauseUntil, consumer: c})
	}
	if c.Config.Relay {
		m.usage.relays++
	}
	m.stir(c)
}

func (m *Machine) unregister(c *consumer) {
	delete(m.consumers, c.Config.Name)
	c.registered, c.lanes = false, nil
	m.usage.configBytes -= c.configBytes
	for _, pattern := range c.Config.Filters.Patterns() {
		m.byFilter.Remove(pattern, c)
	}
	m.pauses.Delete(deadline{at: c.Config.PauseUntil, consumer: c})
	if c.Config.Relay {
		m.usage.relays--
	}
}

func (m *Machine) paused(c *consumer) bool { return c.Config.PauseUntil > m.now }

func (m *Machine) endPauses() {
	for d, ok := m.pauses.Min(); ok && d.at <= m.now; d, ok = m.pauses.Min() {
		m.pauses.PopMin()
		m.stir(d.consumer)
	}
}

// dropConsumer returns the filter of the messages that may now be unneeded.
func (m *Machine) dropConsumer(c *consumer) subject.Filter {
	m.untrackAll(c)
	m.dismissMembers(c)
	m.unregister(c)
	m.outcome.Dropped = append(m.outcome.Dropped, c.Config.Name)
	m.announceFor(c, proto.Event{Kind: proto.ConsumerDropped})
	return c.Config.Filters
}

// refilter restores a consumer's invariants after its filters have changed.
func (m *Machine) refilter(c *consumer) {
	tracked := slices.Concat(c.pending.Keys(), c.backlog.ToArray(), c.exhausted.ToArray(), slices.Sorted(maps.Keys(c.lines.keyOf)))
	for _, seq := range tracked {
		if ref, _ := m.store.Ref(seq); !c.Config.Filters.Match(ref.Subject) {
			c.backlog.Remove(seq)
			m.untrack(c, seq)
			m.leaveLine(c, seq)
		}
	}
	// No other consumer could ever take the jobs that this one has passed.
	if m.config.Retention == proto.RetainWorkQueue {
		for ref := range m.store.Scan(0, c.Config.Filters) {
			if ref.Seq >= c.Next {
				break
			}
			if !m.needs(c, ref.Seq) && !m.hides(c, ref.Seq) && !m.outbox.holds(ref.Seq) {
				c.backlog.Add(ref.Seq)
			}
		}
	}
	m.recount(c)
}
