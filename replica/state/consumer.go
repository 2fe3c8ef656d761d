package state

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/tidwall/btree"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
)

// A consumer sees each live message that its filters match in one of five ways:
// ahead (at or after Next), in the backlog, pending, exhausted, or finished.
type consumer struct {
	consumerHead

	backlog   roaring64.Bitmap           // before Next, but never delivered
	pending   btree.Map[uint64, attempt] // delivered, and not acknowledged
	exhausted roaring64.Bitmap           // unacknowledged after MaxDeliver deliveries
	unread    uint64                     // ahead or in the backlog

	// These follow from the fields above.
	ready       btree.Set[uint64] // pending, and due for another delivery
	redelivered int               // pending, and delivered more than once
	searchFrom  uint64            // nothing ahead lies before it; only saves time
	configBytes int
	stirred     bool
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
}

// attempt is the state of a pending message.
type attempt struct {
	first    uint64 // the consumer sequence of its first delivery
	count    uint64
	deadline int64 // or due, once that has passed
}

// possibleCount rules out a count that is zero, or could wrap to it: it picks a backoff.
func possibleCount(count uint64) bool { return count > 0 && proto.Plausible(count, 0) }

// notice counts a new message, unless the consumer starts after it.
func (c *consumer) notice(seq uint64) bool {
	if seq < c.Next {
		return false
	}
	if c.unread == 0 {
		c.searchFrom = seq
	}
	c.unread++
	return true
}

func (c *consumer) needs(seq uint64) bool {
	_, pending := c.pending.Get(seq)
	return pending || seq >= c.Next || c.backlog.Contains(seq) || c.exhausted.Contains(seq)
}

func (m *Machine) addConsumer(head consumerHead) *consumer {
	c := &consumer{consumerHead: head}
	m.position(c)
	m.recount(c)
	m.register(c)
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
		if last, ok := m.store.Last(c.Config.Filters); ok {
			c.Next = last.Seq
		}
	case proto.StartLastPerSubject:
		for s := range m.store.Subjects(c.Config.Filters) {
			c.backlog.Add(s.LastSeq)
		}
	case proto.StartNew:
	}
	c.LastSeq = c.Next - 1
	if !c.backlog.IsEmpty() {
		c.LastSeq = c.backlog.Minimum() - 1
	}
}

func (m *Machine) recount(c *consumer) {
	c.unread = m.store.Count(c.Next, c.Config.Filters) + c.backlog.GetCardinality()
	c.searchFrom = 0
}

func (m *Machine) register(c *consumer) {
	m.consumers[c.Config.Name], c.configBytes = c, len(proto.Encode(&c.Config))
	for _, pattern := range c.Config.Filters.Patterns() {
		m.byFilter.Add(pattern, c)
	}
	m.stir(c)
}

func (m *Machine) unregister(c *consumer) {
	delete(m.consumers, c.Config.Name)
	for _, pattern := range c.Config.Filters.Patterns() {
		m.byFilter.Remove(pattern, c)
	}
}

// dropConsumer returns the filter of the messages that may now be unneeded.
func (m *Machine) dropConsumer(c *consumer) subject.Filter {
	m.untrackAll(c)
	m.unregister(c)
	m.outcome.Dropped = append(m.outcome.Dropped, c.Config.Name)
	return c.Config.Filters
}

// refilter restores a consumer's invariants after its filters have changed.
func (m *Machine) refilter(c *consumer) {
	tracked := append(append(c.pending.Keys(), c.backlog.ToArray()...), c.exhausted.ToArray()...)
	for _, seq := range tracked {
		if ref, _ := m.store.Ref(seq); !c.Config.Filters.Match(ref.Subject) {
			c.backlog.Remove(seq)
			m.untrack(c, seq)
		}
	}
	// No other consumer could ever take the jobs that this one has passed.
	if m.config.Retention == proto.RetainWorkQueue {
		for ref := range m.store.Scan(0, c.Config.Filters) {
			if ref.Seq >= c.Next {
				break
			}
			if !c.needs(ref.Seq) {
				c.backlog.Add(ref.Seq)
			}
		}
	}
	m.recount(c)
}
