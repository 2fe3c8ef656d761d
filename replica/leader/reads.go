package leader

import (
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/replica/state"
	"github.com/flotillamq/flotilla/replica/wire"
)

// maxReadWait bounds the wait for an assignment to reach this node.
const maxReadWait = 4 * time.Second

var errBehindMeta = proto.Errorf(proto.CodeUnavailable, "the stream's leader has not yet received the latest configuration")

// read is a query, or a pull for a consumer that seemed not to exist.
type read struct {
	wire.Call
	arrived time.Time
}

func (l *Leader) boardReads(f *flight, revision uint64, now time.Time) {
	l.reads = slices.DeleteFunc(l.reads, func(r read) bool {
		switch {
		case revision > 0 && (r.Query == nil || r.Query.MinRevision <= revision):
			f.reads = append(f.reads, r)
			f.entry.Digest = f.entry.Digest || r.Query != nil && r.Query.Digest
		case passed(r.arrived.Add(maxReadWait), now):
			l.answer(r.Call, &wire.Answer{Err: errBehindMeta})
		default:
			return false
		}
		return true
	})
}

// serveRead runs once the entry at index has proved that l still leads.
func (l *Leader) serveRead(r read, index uint64, now time.Time) {
	if r.Pull != nil {
		if !l.admitPull(r.Call, now) {
			l.answer(r.Call, &wire.Answer{Err: proto.ConsumerNotFound(r.Pull.Consumer)})
		}
		return
	}
	// Answers are never dropped, so they must not be made faster than they leave.
	if link := l.mesh.Link(r.Node); link != nil && link.Crowded(wire.Requests.Lane) && mayBeLarge(r.Query) {
		l.answer(r.Call, &wire.Answer{Err: errBusy})
		return
	}
	a := &wire.Answer{Index: index}
	var err error
	sound := l.view(func(m *state.Machine) {
		err = l.query(m, r.Query, a)
		l.notice(err)
	})
	if !sound {
		err = wire.ErrNotLeader
	}
	if err != nil {
		a = &wire.Answer{Err: proto.AsError(err)}
	}
	l.answer(r.Call, a)
}

func mayBeLarge(q *wire.Query) bool {
	return q.Lookup != nil || q.Scan != nil || q.MailFrom != 0 || q.Consumers != nil || q.Info != nil && *q.Info != proto.InfoOptions{}
}

func (l *Leader) query(m *state.Machine, q *wire.Query, a *wire.Answer) (err error) {
	switch {
	case q.Info != nil:
		a.Stream = m.Info(*q.Info)
		a.Stream.Group = l.describe()
	case q.Queue:
		a.Queue, err = m.QueueState()
	case q.Reading:
		a.Reading = m.Reading()
	case q.Lookup != nil:
		a.Message, err = m.Lookup(*q.Lookup)
	case q.Scan != nil:
		a.Run, err = m.Scan(*q.Scan)
	case q.MailFrom != 0:
		a.Mail, err = l.mail(m, q.MailFrom)
	case q.Unpin != nil:
		err = l.unpinOnRequest(m.ConsumerConfig(q.Unpin.Consumer), q.Unpin)
	case q.Admit != nil:
		_, err = m.Admit(q.Admit)
	case q.Consumers != nil:
		names, group := m.ListedConsumers(), l.describe()
		a.Total = len(names)
		for _, name := range state.Page(names, q.Consumers.Offset, q.Consumers.Limit) {
			a.Consumers = append(a.Consumers, l.completeInfo(m.ConsumerInfo(name), group))
		}
	case q.Consumer != "":
		info := m.ConsumerInfo(q.Consumer)
		if info == nil {
			return proto.ConsumerNotFound(q.Consumer)
		}
		a.Consumers = append(a.Consumers, l.completeInfo(info, l.describe()))
	}
	return err
}

// mail fails only if no letter can be read, so that a damaged one holds up no other.
func (l *Leader) mail(m *state.Machine, from uint64) (*proto.Mail, error) {
	mail, err := m.Mail(from)
	if err != nil && len(mail.Letters) == 0 {
		return nil, err
	}
	l.notice(err)
	mail.Sender = l.group.Sender()
	return mail, nil
}

func (l *Leader) describe() proto.GroupInfo {
	group := l.group.Describe(l.lastIndex)
	group.LeaderSince = l.since
	return group
}

// completeInfo adds what only the leader knows.
func (l *Leader) completeInfo(info *proto.ConsumerInfo, group proto.GroupInfo) *proto.ConsumerInfo {
	info.Group = group
	q := l.pulls.queues[info.Config.Name]
	if q != nil {
		info.Waiting = q.waiting.Len()
	}
	info.Pins = describePins(&info.Config, q)
	return info
}
