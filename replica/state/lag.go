package state

import "github.com/flotillamq/flotilla/proto"

// Lags returns, in no fixed order, how far behind the durable consumers are, and a stream
// queue's groups. It reads no message.
func (m *Machine) Lags() (lags []proto.ConsumerLag) {
	for name, c := range m.consumers {
		if c.Config.Durable && !c.Config.Relay {
			lags = append(lags, proto.ConsumerLag{Stream: m.config.Name, Consumer: name, Lag: c.unread, Unacked: uint64(c.pending.Len())})
		}
	}
	for name, g := range m.groups {
		var lag uint64
		for i, p := range m.partitions {
			position, committed := g.Committed[i]
			if !committed && i < len(g.Start) {
				position = g.Start[i] // it will never read what is before that
			}
			// Retention may have removed entries that the group had yet to commit.
			lag += min(p.next-min(position, p.next), m.store.SubjectCount(p.filter[0]))
		}
		lags = append(lags, proto.ConsumerLag{Stream: m.config.Name, Consumer: name, Lag: lag})
	}
	return lags
}

// DeadLetters counts those that wait in the outbox.
func (m *Machine) DeadLetters() int { return m.outbox.byNumber.Len() - int(m.outbox.of("").count()) }
