package relay

import (
	"sync"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// refusalLife keeps each of a page's letters from trying in turn to create the same queue.
const refusalLife = time.Second

// refusals has the recent failures to create a queue, by its name.
type refusals struct {
	sync.Mutex
	byQueue map[string]*proto.Error
	until   time.Time
}

// provide creates the queue that a subject leads into. A dead-letter queue is durable,
// unless its source is a queue that is not.
func (o *outbox) provide(letter *proto.Letter, subject string) (*proto.Assignment, *proto.Error) {
	queue, ok := proto.QueueAt(subject)
	own := o.streams.StreamByID(o.lead.Stream)
	// A leased queue's client expects to create its dead-letter queue, and of its own kind.
	if !ok || own == nil || own.Config.Leased() != nil && letter.Reason.Dead() {
		return nil, proto.Errorf(proto.CodeStreamNotFound, "no stream captures %.200q", subject)
	}
	r := &o.refusals
	r.Lock()
	defer r.Unlock()
	if time.Now().After(r.until) {
		r.byQueue = map[string]*proto.Error{}
	}
	if err := r.byQueue[queue]; err != nil {
		return nil, err
	}
	spec := proto.QueueSpec{Name: queue}
	spec.Durable = letter.Reason.Dead() && (own.Config.Queue == nil || own.Config.Queue.Durable)
	target, err := o.reach(own).ProvideQueue(o.ctx, spec)
	if err != nil {
		r.byQueue[queue], r.until = proto.Errorf(proto.CodeOf(err), "cannot create queue %q: %v", queue, err), time.Now().Add(refusalLife)
	}
	return target, r.byQueue[queue]
}
