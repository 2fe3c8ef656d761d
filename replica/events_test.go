package replica

import (
	"slices"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/wire"
)

// eventLog is a watcher of every node.
type eventLog struct {
	mu  sync.Mutex
	all []announced
}

type announced struct {
	lead *proto.Lead
	*proto.Event
}

func (l *eventLog) add(lead *proto.Lead, e *proto.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, announced{lead, e})
}

func (l *eventLog) where(wanted func(announced) bool) []announced {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.all), func(a announced) bool { return !wanted(a) })
}

func (l *eventLog) of(kind proto.EventKind) []announced {
	return l.where(func(a announced) bool { return a.Kind == kind })
}

// awaitEvent returns the nth of a kind, from 1.
func (c *cluster) awaitEvent(kind proto.EventKind, nth int) announced {
	c.t.Helper()
	c.await("an event", func() bool { return len(c.events.of(kind)) >= nth })
	return c.events.of(kind)[nth-1]
}

func TestANewLeadersWatchersLearnWhatThereIsToDo(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.addWorker(func(config *proto.ConsumerConfig) { config.DeliverTo, config.DeadLetter = "inbox", "dead" })
	seq := c.publish("job")
	c.wantDelivery(c.pull(proto.Pull{Batch: 1, Push: true}), seq)
	c.judge(proto.Terminate, seq)
	old, before := c.awaitEvent(proto.LettersWaiting, 1).lead, c.query(wire.Query{MailFrom: 1}).Mail

	leader, _ := c.leader()
	c.powerOff(leader)
	receive(t, old.Context.Done())
	var kinds []proto.EventKind
	c.await("the next term", func() bool {
		kinds = nil
		for _, e := range c.events.where(func(a announced) bool { return a.lead.Context.Err() == nil && a.lead.Name == "S" }) {
			kinds = append(kinds, e.Kind)
		}
		return len(kinds) >= 3
	})
	if !slices.Equal(kinds, []proto.EventKind{proto.LeadBegan, proto.LettersWaiting, proto.ConsumerFound}) {
		t.Errorf("the term began with %v", kinds)
	}
	// The target would otherwise take a letter that both leaders send for two.
	if after := c.query(wire.Query{MailFrom: 1}).Mail; after.Sender == "" || after.Sender != before.Sender || !slices.Equal(after.Letters, before.Letters) {
		t.Errorf("the mail was %+v, and is %+v", before, after)
	}
}

func TestAnEventIsAnnouncedOnlyOnceItIsCommitted(t *testing.T) {
	c := newCluster(t, "a", "b", "c")
	c.configure(func(config *proto.StreamConfig) { config.Republish = &proto.Republish{} })
	c.publish("committed")
	lead := c.awaitEvent(proto.MessageStored, 1).lead
	_, followers := c.leader()
	c.stall(followers...)
	c.startPublish("gateway", "in doubt")
	receive(t, lead.Context.Done())
	if stored := c.events.of(proto.MessageStored); len(stored) != 1 {
		t.Errorf("%d messages were announced; want the first alone, and by the leader alone", len(stored))
	}
}
