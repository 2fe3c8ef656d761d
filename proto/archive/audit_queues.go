package archive

import (
	"errors"
	"fmt"

	"github.com/flotillamq/flotilla/proto"
)

// partitionAudit checks the offsets and groups of a stream queue. That of any other
// stream has no partitions.
type partitionAudit struct {
	bySubject map[string]int
	next      []uint64 // after each partition's last message, until the tail has come
	groups    int
	lastGroup string
}

func newPartitionAudit(c *proto.StreamConfig) *partitionAudit {
	a := &partitionAudit{bySubject: map[string]int{}}
	if c.Queue != nil {
		a.next = make([]uint64, c.Queue.Partitions)
	}
	for i := range a.next {
		a.bySubject[proto.PartitionSubject(proto.QueueName(c.Name), i)] = i
	}
	return a
}

func (a *partitionAudit) addMessage(m *proto.Stored) error {
	partition, found := a.bySubject[m.Message.Subject]
	switch {
	case found && m.Message.Ordinal > a.next[partition]:
		a.next[partition] = m.Message.Ordinal
	case found:
		return fmt.Errorf("message %d has no offset, or one that is out of order", m.Seq)
	case len(a.next) > 0 && !m.Retired: // what is on its way to another queue is in none
		return fmt.Errorf("message %d is in none of its partitions", m.Seq)
	}
	return nil
}

func (a *partitionAudit) addOffsets(offsets []uint64) error {
	if len(offsets) != len(a.next) {
		return fmt.Errorf("its tail has %d offsets for %d partitions", len(offsets), len(a.next))
	}
	for i, next := range offsets {
		if next < a.next[i] || !proto.Plausible(next, 0) {
			return fmt.Errorf("the next offset of partition %d does not follow its messages", i)
		}
		a.next[i] = next
	}
	return nil
}

func (a *partitionAudit) addGroup(g *proto.GroupPosition) error {
	switch a.groups++; {
	case len(a.next) == 0:
		return errors.New("it has the position of a group, but is no stream queue")
	case g.Name <= a.lastGroup:
		return fmt.Errorf("group %.100q has no name, is repeated, or is out of order", g.Name)
	case a.groups > proto.MaxQueueGroups:
		return fmt.Errorf("it has more than %d groups", proto.MaxQueueGroups)
	}
	a.lastGroup = g.Name
	for partition, next := range g.Committed {
		if partition < 0 || partition >= len(a.next) || next > a.next[partition] {
			return fmt.Errorf("group %.100q has an impossible position", g.Name)
		}
	}
	return nil
}

func (a *audit) addExchange(e *Exchange) error {
	if err := a.endStream(); err != nil {
		return err
	}
	a.current = nil
	switch err := e.Exchange.Validate(); {
	case err != nil:
		return fmt.Errorf("exchange %.300q: %w", e.Exchange.Name, err)
	case len(a.exchanges) == proto.MaxExchanges || len(e.Exchange.Bindings) > proto.MaxExchangeBindings:
		return errors.New("it has more exchanges, or bindings of one, than a cluster can")
	case !a.claim(name{"exchange", e.Tenant, proto.FoldRouting(e.Exchange.Name)}):
		return fmt.Errorf("it holds exchange %q twice", e.Exchange.Name)
	}
	a.exchanges = append(a.exchanges, proto.RestoredExchange{Tenant: e.Tenant, Name: e.Exchange.Name, Kind: e.Exchange.Kind, Bindings: len(e.Exchange.Bindings)})
	return nil
}
