package drive

import (
	"errors"
	"testing"
)

// sample is a correct history of three publishes, two of them consumed, for a
// test to spoil.
type sample struct {
	*History
	stored []Message
	reader subscriber
}

func newSample() *sample {
	s := &sample{History: NewHistory(), reader: subscriber{"reader", "S", "s.in.>"}}
	for _, m := range []Message{{"S", 1, "s.in.a", "one"}, {"S", 2, "s.in.b", "two"}, {"S", 3, "s.out", "three"}} {
		s.attempt(m.subject, m.body)
		s.acknowledge(m)
		s.stored = append(s.stored, m)
	}
	s.consume(s.stored[0], 1)
	s.consume(s.stored[1], 1)
	return s
}

func (s *sample) consume(m Message, count uint64) {
	s.deliver(delivery{s.reader, m, count, s.Now()})
	s.confirm(receipt{s.reader, m.seq})
}

// store adds a message whose publish was attempted, but never acknowledged.
func (s *sample) store(m Message) Message {
	s.attempt(m.subject, m.body)
	s.stored = append(s.stored, m)
	return m
}

func TestCheckerJudgesHistories(t *testing.T) {
	cases := []struct {
		name   string
		change func(*sample)
		want   error
	}{
		{"nothing wrong", func(*sample) {}, nil},
		{"unacknowledged and stored", func(s *sample) { s.store(Message{"S", 4, "s.out", "four"}) }, nil},
		{"unacknowledged and absent", func(s *sample) { s.attempt("s.out", "four") }, nil},
		{"redelivery asked for before the confirmation", func(s *sample) {
			m, asked := s.store(Message{"S", 4, "s.in.a", "four"}), s.Now()
			s.consume(m, 1)
			s.deliver(delivery{s.reader, m, 2, asked})
		}, nil},

		{"tail lost", func(s *sample) { s.stored = s.stored[:2] }, errLost},
		{"sequence acknowledged twice", func(s *sample) { s.acknowledge(Message{"S", 3, "s.out", "four"}) }, errLost},
		{"body changed", func(s *sample) { s.stored[2].body = "thr3e" }, errLost},
		{"stored in another stream", func(s *sample) { s.stored[2].stream, s.stored[2].seq = "T", 1 }, errLost},
		{"retry stored again", func(s *sample) { s.store(Message{"S", 4, "s.out", "three"}) }, errDuplicated},
		{"stored from nowhere", func(s *sample) { s.stored = append(s.stored, Message{"S", 4, "s.out", "?"}) }, errInvented},
		{"sequence skipped", func(s *sample) { s.store(Message{"S", 5, "s.out", "five"}) }, errGap},
		{"delivered past the filter", func(s *sample) { s.consume(s.stored[2], 1) }, errMisdelivered},
		{"delivered and then rolled back", func(s *sample) { s.consume(Message{"S", 4, "s.in.a", "four"}, 1) }, errMisdelivered},
		{"confirmed ack forgotten", func(s *sample) { s.consume(s.stored[0], 2) }, errCameBack},
		{"delivery forgotten", func(s *sample) {
			m := s.store(Message{"S", 4, "s.in.a", "four"})
			s.deliver(delivery{s.reader, m, 1, s.Now()})
			s.consume(m, 1)
		}, errRecounted},
		{"skipped by its consumer", func(s *sample) { s.store(Message{"S", 4, "s.in.a", "four"}) }, errUnconsumed},
	}
	for _, c := range cases {
		s := newSample()
		c.change(s)
		if got := s.check(s.stored, []subscriber{s.reader}); !errors.Is(got, c.want) {
			t.Errorf("%s: the checker says %v, want %v", c.name, got, c.want)
		}
	}
}
