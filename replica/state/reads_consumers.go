package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/flotillamq/flotilla/proto"
)

// ConsumerNames returns every consumer's name, in order.
func (m *Machine) ConsumerNames() []string { return slices.Sorted(maps.Keys(m.consumers)) }

// ListedConsumers is ConsumerNames without the relays.
func (m *Machine) ListedConsumers() []string {
	return slices.DeleteFunc(m.ConsumerNames(), func(name string) bool { return m.consumers[name].Config.Relay })
}

// Delivered returns how far a consumer has delivered, and whether there is one.
func (m *Machine) Delivered(name string) (proto.Position, bool) {
	c := m.consumers[name]
	if c == nil {
		return proto.Position{}, false
	}
	return proto.Position{Consumer: c.Deliveries, Stream: c.LastSeq, Time: c.LastDelivery}, true
}

// ConsumerConfig returns nil if there is no such consumer. The result must not be modified.
func (m *Machine) ConsumerConfig(name string) *proto.ConsumerConfig {
	if c := m.consumers[name]; c != nil {
		return c.shown
	}
	return nil
}

// ConsumerInfo describes a consumer, but for its group and its waiting pulls.
// It returns nil if there is none.
func (m *Machine) ConsumerInfo(name string) *proto.ConsumerInfo {
	c := m.consumers[name]
	if c == nil {
		return nil
	}
	delivered, _ := m.Delivered(name)
	dead := int(m.outbox.of(name).count())
	return &proto.ConsumerInfo{
		Config: c.Config, Created: c.Created, Delivered: delivered, AckFloor: m.ackFloor(c),
		AckPending: c.pending.Len() + dead, Redelivered: c.redelivered, Pending: c.unread, Delayed: c.delayed, DeadLetters: dead,
	}
}

// ackFloor is the place up to which nothing awaits a delivery, a verdict or the outbox.
func (m *Machine) ackFloor(c *consumer) proto.Position {
	floor := proto.Position{Consumer: c.Deliveries, Stream: c.LastSeq, Time: c.LastAck}
	below := func(seq uint64) { floor.Stream = min(floor.Stream, seq-1) }
	for _, set := range [...]*seqSet{&c.backlog, m.outbox.of(c.Config.Name)} {
		if !set.IsEmpty() {
			below(set.Minimum())
		}
	}
	for seq := range c.lines.keyOf {
		below(seq)
	}
	if c.delayed > 0 {
		for seq := range m.within(&m.delays.seqs, c.From, c.Config.Filters) {
			below(seq)
			break
		}
	}
	// The lowest need not have gone out first: it may have been delayed, or in line.
	c.pending.Scan(func(seq uint64, a attempt) bool {
		floor.Consumer = min(floor.Consumer, a.first-1)
		below(seq)
		return true
	})
	if floor.Consumer == 0 && c.Deliveries > 0 && c.From > 0 {
		below(c.From) // until the first ack, it stays where the consumer started
	}
	return floor
}

// Perishable is a consumer with an idle limit.
type Perishable struct {
	Name string
	ID   uint64 // of its assignment; zero if it is ephemeral
	// BusyUntil is its last sign of life in the log, or a later ack deadline: a
	// worker that is still within its time has not gone away.
	BusyUntil int64
}

// Perishables yields the consumers that have an idle limit, in no fixed order.
func (m *Machine) Perishables() iter.Seq[Perishable] {
	return func(yield func(Perishable) bool) {
		for name, c := range m.consumers {
			if c.Config.IdleLimit == 0 || m.restoring {
				continue
			}
			p := Perishable{Name: name, ID: c.ID, BusyUntil: max(c.lastActive(), c.Config.PauseUntil, m.restored)}
			c.pending.Scan(func(_ uint64, a attempt) bool {
				if a.deadline != never {
					p.BusyUntil = max(p.BusyUntil, a.deadline)
				}
				return true
			})
			if !yield(p) {
				return
			}
		}
	}
}
