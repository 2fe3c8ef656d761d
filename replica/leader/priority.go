package leader

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

// pin is the client that gets all of a consumer's messages. The zero pin is none.
type pin struct {
	id, group      string
	since, renewed time.Time
}

// checkPriority refuses a pull that does not fit the consumer's policy, and takes
// one from the pinned client as a sign of life.
func (q *queue) checkPriority(p *proto.Pull, c *proto.ConsumerConfig, now time.Time) *proto.PullEnd {
	var misfit string
	switch {
	case p.MinPending+p.MinAckPending > 0 && c.Priority != proto.PriorityOverflow:
		misfit = "Not a Overflow Priority consumer"
	case p.Pin != "" && c.Priority != proto.PriorityPinned:
		misfit = "Not a Pinned Client Priority consumer"
	case c.Priority == proto.PriorityNone:
		return nil
	case p.Group == "":
		misfit = "Priority Group missing"
	case !slices.Contains(c.Groups, p.Group):
		misfit = "Invalid Priority Group"
	case p.Pin == "":
		return nil
	case p.Pin != q.pin.id:
		return &proto.PullEnd{Reason: proto.EndWrongPin}
	default:
		q.pin.renewed = now
		return nil
	}
	return &proto.PullEnd{Reason: proto.EndBadRequest, Err: proto.Errorf(proto.CodeBadRequest, "%s", misfit)}
}

// next returns the pull whose turn it is, or nil.
func (r *round) next() (chosen *pull) {
	for p := range r.waiters() {
		switch {
		case !r.eligible(p):
		case r.config.Priority != proto.PriorityRanked:
			return p
		case chosen == nil || p.Rank < chosen.Rank:
			chosen = p
		}
	}
	return chosen
}

func (r *round) eligible(p *pull) bool {
	switch {
	case !p.hasRoom() || !r.wantsMore(p):
		return false
	case r.config.Priority == proto.PriorityPinned:
		return p.Pin == r.pin.id
	case r.config.Priority != proto.PriorityOverflow || p.MinPending+p.MinAckPending == 0:
		return true
	}
	unread, pending := r.cursor.Load()
	return p.MinPending > 0 && unread >= p.MinPending || p.MinAckPending > 0 && pending >= p.MinAckPending
}

// pinFor shows the pin in a delivery, and returns its id: a new one if there is none yet.
func (r *round) pinFor(d *proto.Delivery) (id string) {
	if r.config.Priority != proto.PriorityPinned {
		return ""
	}
	if id = r.pin.id; id == "" {
		id = proto.RandomID()
	}
	jsrules.ShowPin(&d.Message, id)
	return id
}

// pinTo follows pinFor, once the delivery is sure to go to the pull.
func (l *Leader) pinTo(r *round, p *pull, id string) {
	if id == r.pin.id {
		return
	}
	r.pin, p.Pin = pin{id: id, group: p.Group, since: r.now, renewed: r.now}, id
	l.lapsePin(r.queue, r.config, r.now)
	l.announce(proto.Event{Kind: proto.ClientPinned, Consumer: r.config, Group: p.Group, Detail: id})
}

// lapsePin unpins a client that has been silent too long, or else sees to it that
// the queue is looked at when it will have been.
func (l *Leader) lapsePin(q *queue, c *proto.ConsumerConfig, now time.Time) {
	switch lapses := q.pin.renewed.Add(c.PinTTL); {
	case q.pin.id == "":
	case c.Priority != proto.PriorityPinned:
		l.unpin(q, c, "admin")
	case c.PinTTL == 0:
	case passed(lapses, now):
		l.unpin(q, c, "timeout")
	default:
		l.pulls.rest(q, lapses)
	}
}

func (l *Leader) unpin(q *queue, c *proto.ConsumerConfig, why string) {
	for p := range q.waiters() {
		if p.Pin != "" {
			l.endPull(p, proto.PullEnd{Reason: proto.EndUnpinned})
		}
	}
	l.announce(proto.Event{Kind: proto.ClientUnpinned, Consumer: c, Group: q.pin.group, Detail: why})
	q.pin = pin{}
	l.pulls.activate(q.consumer)
}

func (l *Leader) unpinOnRequest(c *proto.ConsumerConfig, request *proto.Unpin) error {
	switch q := l.pulls.queues[request.Consumer]; {
	case c == nil:
		return proto.ConsumerNotFound(request.Consumer)
	case !slices.Contains(c.Groups, request.Group):
		return proto.Errorf(proto.CodeUnknownGroup, "consumer %q has no priority group %.100q", c.Name, request.Group)
	case q != nil && q.pin.id != "":
		l.unpin(q, c, "admin")
	}
	return nil
}

// describePins has one pin stand for all of a consumer's groups.
func describePins(c *proto.ConsumerConfig, q *queue) (pins []proto.Pin) {
	for _, group := range c.Groups {
		described := proto.Pin{Group: group}
		if q != nil && q.pin.group == group {
			described.ID, described.Since = q.pin.id, q.pin.since.UnixNano()
		}
		pins = append(pins, described)
	}
	return pins
}
