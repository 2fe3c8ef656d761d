package history

import (
	"cmp"
	"maps"
	"slices"
)

// ledger is what clients saw at each sequence of a stream. A work queue forgets
// what is acknowledged, so deliveries count as well as readings.
type ledger map[uint64]Content

func (l ledger) seqs() []uint64 { return slices.Sorted(maps.Keys(l)) }

// stored reports whether the cluster said that this very attempt was stored.
func (p Publish) stored() bool { return p.Outcome == Done && !p.Duplicate }

func (s *Stream) check(v *verdict, dead []DeadLetter) {
	seen := s.compileLedger(v)
	s.checkReadings(v, seen)
	s.checkAcknowledged(v, seen)
	s.checkOrigins(v, seen)
	s.checkRealTimeOrder(v, seen)
	s.checkConnectionOrder(v)
	s.checkConsumer(v, seen, dead)
}

func (s *Stream) compileLedger(v *verdict) ledger {
	seen := ledger{}
	enter := func(node string, m Message) {
		if other, ok := seen[m.Seq]; !ok {
			seen[m.Seq] = m.Content
		} else if other != m.Content {
			v.add(ErrForked, "%s gave %+v of %s, where another saw %+v", node, m, s.Name, other)
		}
	}
	for _, r := range s.Readings {
		for _, m := range r.Messages {
			enter(r.Node, m)
		}
	}
	for _, d := range s.Deliveries {
		enter(d.Node, d.Message)
	}
	return seen
}

// checkReadings holds each node to the whole stream, in order and without gaps.
func (s *Stream) checkReadings(v *verdict, seen ledger) {
	if len(s.Readings) == 0 {
		v.add(ErrInconclusive, "%s was not read at the end", s.Name)
		return
	}
	last := s.Base
	for seq := range seen {
		last = max(last, seq)
	}
	for _, r := range s.Readings {
		switch {
		case r.LastSeq != s.Readings[0].LastSeq:
			v.add(ErrForked, "%s ends at %d through %s, and at %d through %s", s.Name, r.LastSeq, r.Node, s.Readings[0].LastSeq, s.Readings[0].Node)
		case r.LastSeq < last:
			v.add(ErrLost, "%s ends at %d through %s, but once reached %d", s.Name, r.LastSeq, r.Node, last)
		case !slices.IsSortedFunc(r.Messages, func(a, b Message) int { return cmp.Compare(a.Seq, b.Seq) }):
			v.add(ErrReordered, "in %s, as read through %s", s.Name, r.Node)
		case !s.WorkQueue && uint64(len(r.Messages)) != r.LastSeq-s.Base:
			v.add(ErrLost, "%s has %d messages from %d to %d through %s", s.Name, len(r.Messages), s.Base+1, r.LastSeq, r.Node)
		}
	}
	for seq := s.Base + 1; seq <= s.Readings[0].LastSeq; seq++ {
		if _, ok := seen[seq]; !ok {
			v.add(ErrLost, "nobody saw message %d of %s", seq, s.Name)
		}
	}
}

func (s *Stream) checkAcknowledged(v *verdict, seen ledger) {
	for _, p := range s.Publishes {
		found := seen[p.Seq]
		if p.Outcome == Done && found.ID != p.ID || p.stored() && found != p.Content {
			v.add(ErrLost, "%s has %+v in place of %+v", s.Name, found, p)
		}
	}
}

// checkOrigins traces each message to an attempt that may have stored it there.
func (s *Stream) checkOrigins(v *verdict, seen ledger) {
	attempts := groupBy(s.Publishes, func(p Publish) Content { return p.Content })
	places := map[string]uint64{}
	for _, seq := range seen.seqs() {
		content := seen[seq]
		if first, ok := places[content.ID]; ok {
			v.add(ErrDuplicated, "%s has id %s at %d and at %d", s.Name, content.ID, first, seq)
		}
		places[content.ID] = seq
		switch origin := attempts[content]; {
		case len(origin) == 0:
			v.add(ErrInvented, "%s has %+v at %d", s.Name, content, seq)
		case origin[0].Outcome == Refused:
			v.add(ErrInvented, "%s has %+v at %d", s.Name, origin[0], seq)
		case origin[0].Duplicate:
			v.add(ErrDuplicated, "message %d of %s was called a duplicate: %+v", seq, s.Name, origin[0])
		}
	}
}

// checkRealTimeOrder finds a message that precedes one which was acknowledged
// before it was sent.
func (s *Stream) checkRealTimeOrder(v *verdict, seen ledger) {
	attempts := groupBy(s.Publishes, func(p Publish) Content { return p.Content })
	answers := groupBy(s.Publishes, func(p Publish) uint64 { return p.Seq })
	var latest Publish // the last to be sent, of the messages so far
	for _, seq := range seen.seqs() {
		for _, p := range answers[seq] {
			if p.Outcome == Done && p.Return < latest.Call {
				v.add(ErrReordered, "%s has %+v after %+v, which was sent later", s.Name, p, latest)
			}
		}
		if origin := attempts[seen[seq]]; len(origin) > 0 && origin[0].Call > latest.Call {
			latest = origin[0]
		}
	}
}

// checkConnectionOrder holds pipelined publishes to the order of their sending.
// One that was given up on may land behind its successors, and is exempt.
func (s *Stream) checkConnectionOrder(v *verdict) {
	type connection struct {
		client string
		number int
	}
	sent := slices.SortedStableFunc(slices.Values(s.Publishes), func(a, b Publish) int { return cmp.Compare(a.Call, b.Call) })
	previous := map[connection]Publish{}
	for _, p := range sent {
		if !p.stored() {
			continue
		}
		on := connection{p.Client, p.Connection}
		if p.Seq < previous[on].Seq {
			v.add(ErrReordered, "in %s, %+v overtook %+v", s.Name, p, previous[on])
		}
		previous[on] = p
	}
}
