package compat

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

func wantRemainder(t *testing.T, status nats.Header, messages, bytes int) {
	t.Helper()
	equal(t, "the remainder", []string{status.Get("Nats-Pending-Messages"), status.Get("Nats-Pending-Bytes")},
		[]string{strconv.Itoa(messages), strconv.Itoa(bytes)})
}

// fill publishes count messages of that size, a few megabytes at a time.
func (a *app) fill(count, size int) {
	a.t.Helper()
	body := make([]byte, size)
	for i := 1; i <= count; i++ {
		if i == count || i%(4<<20/size) == 0 {
			ack, err := a.producer.Publish(a.t.Context(), a.subject("a"), body)
			check(a.t, err)
			equal(a.t, "sequence", int(ack.Sequence), i)
		} else {
			check(a.t, a.producer.Conn().Publish(a.subject("a"), body))
		}
	}
}

func TestWaitingPullIsWoken(t *testing.T) {
	a, c := withConsumer(t, jetstream.ConsumerConfig{})
	waiting := c.pull("2")
	c.awaitWaiting(1)
	a.publish("a")
	waiting.wantBody("a")
	_, err := a.producer.PublishMsg(t.Context(), &nats.Msg{Subject: a.subject("b"), Header: nats.Header{"K": {"v"}}})
	check(t, err)
	m := waiting.next()
	equal(t, "subject and header", []string{m.Subject, m.Header.Get("K")}, []string{a.subject("b"), "v"})
	c.awaitWaiting(0)
}

func TestPullExpires(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{}, "a")
	start := time.Now()
	partial := c.pull(`{"batch":3,"max_bytes":1000,"expires":1000000000}`)
	size := partial.wantBody("a").Size()
	wantRemainder(t, partial.wantStatus("408 Request Timeout"), 2, 1000-size)
	wantElapsed(t, start, time.Second)
}

func TestNoWait(t *testing.T) {
	a, c := withConsumer(t, jetstream.ConsumerConfig{})
	c.pull(`{"batch":1,"no_wait":true}`).wantStatus("404 No Messages")
	c.pull(`{"batch":1,"no_wait":true,"expires":200000000}`).wantStatus("408 Request Timeout")
	a.publish("a", "b")
	c.wantProgress(progress{pending: 2})
	partial := c.pull(`{"batch":5,"no_wait":true}`)
	partial.wantBody("a")
	partial.wantBody("b")
	wantRemainder(t, partial.wantStatus("408 Request Timeout"), 3, 0)
}

func TestPullByBytes(t *testing.T) {
	onlyFlotilla(t) // nats-server lets these statuses overtake their messages
	_, c := withConsumer(t, jetstream.ConsumerConfig{}, "a", "b", "c", "d")
	wantRemainder(t, c.pull(`{"batch":2,"max_bytes":10}`).wantStatus("409 Message Size Exceeds MaxBytes"), 2, 10)

	counted := c.pull(`{"batch":1,"max_bytes":1000}`)
	size := counted.wantBody("a").Size()
	wantRemainder(t, counted.wantStatus("409 Batch Completed"), 0, 1000-size)

	short := c.pull(fmt.Sprintf(`{"batch":1000000,"max_bytes":%d}`, 2*size-1))
	short.wantBody("b")
	wantRemainder(t, short.wantStatus("409 Message Size Exceeds MaxBytes"), 999_999, size-1)
	c.pull(fmt.Sprintf(`{"batch":5,"max_bytes":%d}`, size)).wantBody("c")
}

func TestHeartbeats(t *testing.T) {
	_, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour}, "a", "b")
	c.answer("-NAK", c.fetch(1)...)
	c.fetch(1, 2)
	idle := c.pull(`{"batch":1,"expires":60000000000,"idle_heartbeat":100000000}`)
	for range 2 {
		status := idle.wantStatus("100 Idle Heartbeat")
		equal(t, "position", []string{status.Get("Nats-Last-Consumer"), status.Get("Nats-Last-Stream")}, []string{"3", "2"})
	}
}

func TestRefusedPulls(t *testing.T) {
	a, c := withConsumer(t, jetstream.ConsumerConfig{MaxWaiting: 1, MaxRequestBatch: 5, MaxRequestMaxBytes: 100, MaxRequestExpires: time.Minute})
	for body, status := range map[string]string{
		`{"batch":6}`:                           "409 Exceeded MaxRequestBatch of 5",
		`{"batch":1,"max_bytes":101}`:           "409 Exceeded MaxRequestMaxBytes of 100",
		`{"batch":1,"expires":120000000000}`:    "409 Exceeded MaxRequestExpires of 1m0s",
		`{"expires":1000,"idle_heartbeat":501}`: "400 Bad Request - heartbeat value too large",
	} {
		c.pull(body).wantStatus(status)
	}
	equal(t, "status of bad JSON", c.pull(`{"batch"`).next().Header.Get("Status"), "400")
	c.pull("1")
	c.awaitWaiting(1)
	c.pull("1").wantStatus("409 Exceeded MaxWaiting")

	ask(t, a.worker.Conn(), c.nextSubject()+"_missing", "").wantStatus("503")
	ask(t, a.worker.Conn(), "$JS.API.CONSUMER.MSG.NEXT."+a.name+"_missing.c", "").wantStatus("503")
}

func TestDeletionEndsWaitingPulls(t *testing.T) {
	for _, path := range []string{"CONSUMER.DELETE.%s.c", "STREAM.DELETE.%s"} {
		t.Run(path, func(t *testing.T) {
			a, c := withConsumer(t, jetstream.ConsumerConfig{})
			waiting := c.pull("1")
			c.awaitWaiting(1)
			check(t, a.call(fmt.Sprintf(path, a.name), ""))
			waiting.wantStatus("409 Consumer Deleted")
		})
	}
}

func TestAbandonedPullsTakeNothing(t *testing.T) {
	a, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour})
	unsubscribed, leaver := c.pull("1"), connect(t, 0)
	ask(t, leaver, c.nextSubject(), "1")
	c.awaitWaiting(2)
	check(t, unsubscribed.sub.Unsubscribe())
	leaver.Close()
	c.awaitWaiting(0)
	a.publish("a")
	equal(t, "deliveries", metadata(t, c.fetch(1)[0]).NumDelivered, 1)
}

func TestPullToAnInboxOnAnotherNode(t *testing.T) {
	a, c := withConsumer(t, jetstream.ConsumerConfig{}, "a")
	elsewhere := subscribe(t, a.admin.Conn(), nats.NewInbox())
	awaitInterest(t, a.admin.Conn(), a.worker.Conn())
	check(t, a.worker.Conn().PublishRequest(c.nextSubject(), elsewhere.sub.Subject, nil))
	equal(t, "subject", elsewhere.wantBody("a").Subject, a.subject("a"))
}

func TestPullsOfOneClientKeepTheOrder(t *testing.T) {
	const count = 200
	a, c := withConsumer(t, jetstream.ConsumerConfig{})
	shared := c.pull(strconv.Itoa(count / 2))
	check(t, a.worker.Conn().PublishRequest(c.nextSubject(), shared.sub.Subject, []byte(strconv.Itoa(count/2))))
	c.awaitWaiting(2)
	for i := range count {
		check(t, a.producer.Conn().Publish(a.subject("a"), []byte(strconv.Itoa(i))))
	}
	for i := range count {
		shared.wantBody(strconv.Itoa(i))
	}
}

func TestContinuousConsumption(t *testing.T) {
	const count = 1500
	for name, option := range map[string]jetstream.PullMessagesOpt{
		"messages": jetstream.PullMaxMessages(100),
		"bytes":    jetstream.PullMaxBytes(20_000),
	} {
		t.Run(name, func(t *testing.T) {
			a, c := withConsumer(t, jetstream.ConsumerConfig{AckWait: time.Hour})
			a.fill(count, 100)
			// With this expiry, a count that drifts stalls the test instead of healing.
			messages, err := c.Messages(option, jetstream.PullExpiry(time.Hour))
			check(t, err)
			defer messages.Stop()
			for seq := range uint64(count) {
				m, err := messages.Next(jetstream.NextMaxWait(patience))
				check(t, err)
				equal(t, "sequence", metadata(t, m).Sequence.Stream, seq+1)
				check(t, m.Ack())
			}
			harness.Await(t, "every ack", func() error { return c.hasProgress(progress{delivered: count, floor: count}) })
		})
	}
}

func TestOrderedConsumer(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b", "a")
	ordered, err := a.worker.OrderedConsumer(t.Context(), a.name, jetstream.OrderedConsumerConfig{FilterSubjects: []string{a.subject("a")}})
	check(t, err)
	afterCreate()
	messages, err := ordered.Messages()
	check(t, err)
	defer messages.Stop()
	for _, seq := range []uint64{1, 3} {
		m, err := messages.Next(jetstream.NextMaxWait(patience))
		check(t, err)
		equal(t, "sequence", metadata(t, m).Sequence.Stream, seq)
	}
}

func TestHugePullDoesNotMakeASlowConsumer(t *testing.T) {
	onlyFlotilla(t)
	const count, size = 90, 1_000_000 // more than a client may fall behind
	a := withStream(t, jetstream.StreamConfig{Replicas: 1})
	a.fill(count, size)
	c := a.consumer(jetstream.ConsumerConfig{Durable: "c", AckWait: time.Hour})
	s := dial(t, 2)
	s.send(fmt.Sprintf("SUB %s 1\r\nPUB %s %[1]s 2\r\n%[3]d\r\n", a.name, c.nextSubject(), count))

	// The client reads nothing until the stream has stopped sending.
	delivered := uint64(0)
	harness.Await(t, "deliveries to pause", func() error {
		before := delivered
		info, err := c.Info(t.Context())
		check(t, err)
		delivered = info.Delivered.Consumer
		return differ(delivered > 0 && delivered == before, true)
	})
	if delivered == count {
		t.Error("the stream did not wait for the client")
	}
	for range count {
		line, err := s.in.ReadString('\n')
		check(t, err)
		equal(t, "a message's line: "+line, strings.HasSuffix(line, fmt.Sprintf(" %d\r\n", size)), true)
		_, err = io.CopyN(io.Discard, s.in, int64(size+len("\r\n")))
		check(t, err)
	}
}
