package state_test

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/jsrules"
)

const never = int64(math.MaxInt64)

// soonest returns the first of the messages that are due earliest.
func (m *model) soonest(due func(proto.Stored) int64) (seq uint64, at int64) {
	at = never
	for _, s := range m.messages {
		if due(s) < at && !m.config.Sealed {
			seq, at = s.Seq, due(s)
		}
	}
	return seq, at
}

func (m *model) endOfTTL(s proto.Stored) int64 {
	if s.Message.TTL <= 0 || m.outlived[s.Seq] {
		return never
	}
	return later(s.Time, s.Message.TTL)
}

func (m *model) endOfAge(s proto.Stored) int64 {
	if m.config.MaxAge == 0 || s.Message.TTL == proto.Forever || m.inOutbox(s.Seq) {
		return never
	}
	return later(s.Time, m.config.MaxAge)
}

func (m *model) expireMessages() {
	for seq, at := m.soonest(m.endOfTTL); at <= m.now; seq, at = m.soonest(m.endOfTTL) {
		m.outlived[seq] = true
		for _, c := range m.consumers {
			if c.config.DeadLetter != "" && c.duties[seq] != nil && !m.find(seq).Message.Marker {
				m.bury(c, seq, proto.Expired)
			}
		}
		m.retire(seq, m.expire)
	}
	for seq, at := m.soonest(m.endOfAge); at <= m.now; seq, at = m.soonest(m.endOfAge) {
		m.expire(seq)
	}
}

func (m *model) expire(seq uint64) bool {
	gone := m.find(seq).Message
	m.remove(seq)
	emptied := !slices.ContainsFunc(m.messages, func(s proto.Stored) bool { return s.Message.Subject == gone.Subject })
	if emptied && m.config.MarkerTTL > 0 && !gone.Marker && m.closed() == "" {
		m.store(proto.Publish{Message: jsrules.Marker(gone.Subject, m.config.MarkerTTL)}, m.last.Seq+1, m.now)
	}
	return true
}

func (m *model) endDelays() {
	for seq := range m.delayed {
		if m.find(seq).Message.NotBefore > m.now {
			continue
		}
		delete(m.delayed, seq)
		for _, c := range m.consumers {
			if d := c.duties[seq]; d != nil && d.phase == notDue {
				*d = duty{latecomer: true}
			}
		}
	}
}

func (m *model) expireDeliveries() {
	for _, c := range m.consumers {
		for seq, d := range c.duties {
			if d.phase == out && d.deadline <= m.now {
				d.phase = overdue
			}
			switch {
			case d.phase != overdue || c.config.MaxDeliver == 0 || uint64(len(d.sentAs)) < c.config.MaxDeliver:
			case c.config.DeadLetter != "":
				m.bury(c, seq, proto.OutOfDeliveries)
			default:
				d.phase = givenUp
			}
		}
	}
}

func (m *model) expireIDs() {
	maps.DeleteFunc(m.ids, func(_ string, s proto.Stored) bool { return later(s.Time, m.config.DuplicateWindow) <= m.now })
}

func (m *model) dueSchedules(now int64) map[uint64]int64 {
	due := maps.Clone(m.schedules)
	maps.DeleteFunc(due, func(_ uint64, at int64) bool { return at > now || m.config.Sealed || !m.config.AllowSchedules })
	return due
}

// fire tries again later if a schedule's only publish is refused.
func (m *model) fire(f proto.Firing) {
	if m.schedules[f.Seq] != f.Due {
		return
	}
	delete(m.schedules, f.Seq)
	if f.Publish != nil && m.publish(*f.Publish, false).Err != nil && f.Next == 0 {
		f.Next = later(m.now, 5*time.Second)
	}
	if f.Next == 0 {
		m.retire(f.Seq, m.remove)
	} else {
		m.schedules[f.Seq] = max(f.Next, m.now+1)
	}
	m.tidy()
}

func (m *model) paused() map[string]bool {
	paused := map[string]bool{}
	for name, c := range m.consumers {
		paused[name] = c.config.PauseUntil > m.now
	}
	return paused
}

// nextDue is when time next changes anything, or the last id expires.
func (m *model) nextDue() int64 {
	_, byTTL := m.soonest(m.endOfTTL)
	_, byAge := m.soonest(m.endOfAge)
	times, lastID := append(slices.Collect(maps.Values(m.dueSchedules(never))), byTTL, byAge), int64(0)
	for _, s := range m.ids {
		lastID = max(lastID, later(s.Time, m.config.DuplicateWindow))
	}
	if lastID > 0 {
		times = append(times, lastID)
	}
	for seq := range m.delayed {
		times = append(times, m.find(seq).Message.NotBefore)
	}
	for _, c := range m.consumers {
		if c.config.PauseUntil > m.now {
			times = append(times, c.config.PauseUntil)
		}
		for _, seq := range c.inPhase(out) {
			times = append(times, c.duties[seq].deadline)
		}
	}
	return slices.Min(times)
}
