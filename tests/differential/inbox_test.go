package differential

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// inbox is a subscription that shows statuses as they are.
type inbox struct {
	side     *side
	step     string
	sub      *nats.Subscription
	messages chan *nats.Msg
	// impatient bounds all the waits together, or heartbeats would keep a loop going for ever.
	impatient <-chan time.Time
}

func (s *side) subscribe(conn *nats.Conn, step, subject, queue string) *inbox {
	s.t.Helper()
	in := &inbox{side: s, step: step, messages: make(chan *nats.Msg, 4096), impatient: time.After(2 * *patience)}
	var err error
	in.sub, err = conn.ChanQueueSubscribe(s.expand(subject), queue, in.messages)
	s.check(err)
	return in
}

// listen subscribes on another node than the one that takes the requests.
func (s *side) listen(subject string) *inbox {
	s.t.Helper()
	in := s.subscribe(s.far, "receive on "+subject, subject, "")
	s.spread()
	return in
}

// open sends a request that may have many answers.
func (s *side) open(subject, body string, header ...string) *inbox {
	s.t.Helper()
	in := s.subscribe(s.conn, describe(strings.TrimPrefix(subject, "$JS.API."), body, header...), nats.NewInbox(), "")
	m := s.message(subject, body, header...)
	m.Reply = in.sub.Subject
	s.check(s.conn.PublishMsg(m))
	return in
}

func (in *inbox) close() {
	in.side.t.Helper()
	in.side.check(in.sub.Unsubscribe())
}

// next returns a message without recording it.
func (in *inbox) next() *nats.Msg {
	in.side.t.Helper()
	select {
	case m := <-in.messages:
		return m
	case <-in.impatient:
		in.side.check(fmt.Errorf("gave up waiting: %s", in.step))
		return nil
	}
}

func isStatus(m *nats.Msg) bool { return m.Header.Get("Status") != "" }

// collect returns up to count messages. A status is the last, and is among them.
func (in *inbox) collect(count int) (messages []*nats.Msg) {
	in.side.t.Helper()
	for len(messages) < count && (len(messages) == 0 || !isStatus(messages[len(messages)-1])) {
		messages = append(messages, in.next())
	}
	return messages
}

// take records what collect returns.
func (in *inbox) take(count int) []*nats.Msg {
	in.side.t.Helper()
	messages := in.collect(count)
	in.side.note(in.step, showAll(messages))
	return messages
}

// untilStatus is a count for take that only a status ends.
const untilStatus = 1 << 20

func showAll(messages []*nats.Msg) (all []shown) {
	for _, m := range messages {
		all = append(all, show(m))
	}
	return all
}

func (s *side) pull(consumer, body string) *inbox {
	s.t.Helper()
	return s.open("$JS.API.CONSUMER.MSG.NEXT.~."+consumer, body)
}

// fetch records the next messages of a consumer, and waits for them all.
func (s *side) fetch(consumer string, count int) []*nats.Msg {
	s.t.Helper()
	s.converge()
	in := s.pull(consumer, fmt.Sprintf(`{"batch":%d}`, count))
	defer in.close()
	messages := in.take(count)
	if last := messages[len(messages)-1]; isStatus(last) {
		s.t.Fatalf("%s ended with %v", in.step, last.Header)
	}
	return messages
}

// drain records a consumer's information, and the messages that it says are pending.
func (s *side) drain(consumer string) []*nats.Msg {
	s.t.Helper()
	if pending := s.consumerInfo(consumer).number("num_pending"); pending > 0 {
		return s.fetch(consumer, pending)
	}
	return nil
}

// starve records a pull that should get nothing before it expires.
func (s *side) starve(consumer string) {
	s.t.Helper()
	s.pull(consumer, `{"batch":1,"expires":100000000}`).take(1)
}

// answer records the confirmation of a verdict, such as "+ACK", on each message.
func (s *side) answer(verdict string, messages ...*nats.Msg) {
	s.t.Helper()
	for _, m := range messages {
		s.note(describe(m.Reply, verdict), s.ask(s.conn, m.Reply, verdict))
	}
}
