package compat

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
)

// pusher is a durable push consumer, whose subject no stream captures by default.
type pusher struct {
	jetstream.PushConsumer
	app     *app
	config  jetstream.ConsumerConfig
	subject string
}

func (a *app) pusher(config jetstream.ConsumerConfig) *pusher {
	a.t.Helper()
	if config.Durable = "push"; config.DeliverSubject == "" {
		config.DeliverSubject = "to." + a.name
	}
	created, err := a.admin.CreatePushConsumer(a.t.Context(), a.name, config)
	check(a.t, err)
	afterCreate()
	return &pusher{created, a, config, config.DeliverSubject}
}

func (p *pusher) info() *jetstream.ConsumerInfo {
	p.app.t.Helper()
	info, err := p.Info(p.app.t.Context())
	check(p.app.t, err)
	return info
}

func (p *pusher) awaitBound(want bool) {
	p.app.t.Helper()
	harness.Await(p.app.t, "push_bound", func() error { return differ(p.info().PushBound, want) })
}

func (in *inbox) wantDelivery(seq, consumerSeq, count uint64) *nats.Msg {
	in.t.Helper()
	m := in.next()
	meta, err := m.Metadata()
	check(in.t, err)
	equal(in.t, "sequence, consumer sequence and count",
		[]uint64{meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumDelivered}, []uint64{seq, consumerSeq, count})
	return m
}

func TestPushFollowsALiteralSubscriberOnAnyNode(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("first")
	onlooker := a.listen("to." + a.name + ".*")
	p := a.pusher(jetstream.ConsumerConfig{DeliverSubject: "to." + a.name + ".x", AckWait: time.Hour})
	time.Sleep(moment) // in which nothing may happen
	equal(t, "deliveries to a wildcard", p.info().Delivered.Consumer, 0)
	equal(t, "bound by a wildcard", p.info().PushBound, false)

	for node := range 3 {
		seq := uint64(node + 1)
		in := subscribe(t, connect(t, node), p.subject)
		m := in.wantDelivery(seq, seq, 1)
		equal(t, "the subject is the stream's", strings.HasPrefix(m.Subject, a.subject("")), true)
		onlooker.wantDelivery(seq, seq, 1)
		check(t, m.AckSync())
		p.awaitBound(true)
		equal(t, "waiting pulls", p.info().NumWaiting, 0)
		check(t, in.sub.Unsubscribe())
		p.awaitBound(false)
		time.Sleep(moment) // the leader's node hears of it by itself, and gives no sign
		a.publish("next")
	}
}

func TestPushRedeliversAndKeepsToMaxAckPending(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b", "c")
	p := a.pusher(jetstream.ConsumerConfig{MaxAckPending: 2, AckWait: time.Hour})
	in := subscribe(t, a.worker.Conn(), p.subject)
	first := in.wantDelivery(1, 1, 1)
	check(t, in.wantDelivery(2, 2, 1).Nak())
	in.wantDelivery(2, 3, 2)
	check(t, first.Ack())
	in.wantDelivery(3, 4, 1)

	ask(t, a.worker.Conn(), "$JS.API.CONSUMER.MSG.NEXT."+a.name+".push", "1").wantStatus("409 Consumer is push based")
}

func TestPushToAQueueGroup(t *testing.T) {
	const total = 200
	a := withStream(t, jetstream.StreamConfig{})
	p := a.pusher(jetstream.ConsumerConfig{DeliverGroup: "workers", AckWait: time.Hour})
	outsider, err := a.admin.Conn().QueueSubscribeSync(p.subject, "others")
	check(t, err)
	a.publish("a")
	time.Sleep(moment) // in which nothing may happen
	equal(t, "deliveries to another group", p.info().Delivered.Consumer, 0)
	check(t, outsider.Unsubscribe())

	type taken struct {
		node int
		seq  uint64
	}
	got := make(chan taken, 2*total)
	for node := range 3 {
		conn := connect(t, node)
		_, err := conn.QueueSubscribe(p.subject, "workers", func(m *nats.Msg) {
			if meta, err := m.Metadata(); err == nil {
				got <- taken{node, meta.Sequence.Stream}
			}
		})
		check(t, err)
		for _, other := range []jetstream.JetStream{a.admin, a.producer, a.worker} {
			awaitInterest(t, conn, other.Conn())
		}
	}
	for range total - 1 {
		check(t, a.producer.Conn().Publish(a.subject("a"), nil))
	}
	nodes, seqs := map[int]bool{}, map[uint64]bool{}
	for range total {
		one := receive(t, got)
		nodes[one.node], seqs[one.seq] = true, true
	}
	equal(t, "distinct messages", len(seqs), total)
	if system == harness.Flotilla { // nats-server prefers the leader's own clients
		equal(t, "members that got some", len(nodes), 3)
	}
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for a %T", v)
	}
	return v
}

func TestPushHeartbeats(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("skipped", "a")
	p := a.pusher(jetstream.ConsumerConfig{FilterSubject: a.subject("a"), IdleHeartbeat: moment, AckWait: time.Hour})
	in := subscribe(t, a.worker.Conn(), p.subject)
	for in.next().Reply == "" { // a slow machine may beat before it delivers
		continue
	}
	for range 2 {
		beat := in.wantStatus("100 Idle Heartbeat")
		equal(t, "position", []string{beat.Get("Nats-Last-Consumer"), beat.Get("Nats-Last-Stream")}, []string{"1", "2"})
	}
}

func TestPushFlowControl(t *testing.T) {
	const total, size = 128, 64 << 10
	a := withStream(t, jetstream.StreamConfig{})
	a.fill(total, size)
	p := a.pusher(jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, FlowControl: true, IdleHeartbeat: moment})
	in := subscribe(t, a.worker.Conn(), p.subject)

	delivered, request := 0, ""
	for beats := 0; beats < 2; {
		switch m := in.next(); {
		case len(m.Data) > 0:
			delivered, beats = delivered+1, 0
		case m.Header.Get("Description") == "FlowControl Request":
			equal(t, "an earlier request", request, "")
			request = m.Reply
		case request != "":
			equal(t, "the stall", m.Header.Get("Nats-Consumer-Stalled"), request)
			equal(t, "the position", m.Header.Get("Nats-Last-Consumer"), strconv.Itoa(delivered))
			beats++
		}
	}
	if !strings.HasPrefix(request, "$JS.FC."+a.name+".push.") || delivered*size > 3<<20 {
		t.Fatalf("stalled after %d messages, on %q", delivered, request)
	}

	answerers := []*nats.Conn{a.admin.Conn(), a.producer.Conn(), a.worker.Conn()}
	check(t, answerers[0].Publish(request, nil))
	for answers := 1; delivered < total; {
		if m := in.next(); len(m.Data) > 0 {
			delivered++
		} else if reply := m.Reply + m.Header.Get("Nats-Consumer-Stalled"); reply != "" {
			check(t, answerers[answers%3].Publish(reply, nil))
			answers++
		}
	}
}

func TestPushMovesToAnotherSubject(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	p := a.pusher(jetstream.ConsumerConfig{AckWait: time.Hour})
	before := subscribe(t, a.worker.Conn(), p.subject)
	a.publish("a")
	check(t, before.wantDelivery(1, 1, 1).AckSync())
	check(t, before.sub.Unsubscribe())
	p.awaitBound(false)

	p.config.DeliverSubject += ".new"
	harness.Await(t, "the update", func() error {
		_, err := a.admin.UpdatePushConsumer(t.Context(), a.name, p.config)
		return err
	})
	after := subscribe(t, a.worker.Conn(), p.config.DeliverSubject)
	a.publish("b")
	after.wantDelivery(2, 2, 1)
}

func TestAnEphemeralPushConsumerLastsAsLongAsItsSubscriber(t *testing.T) {
	const threshold = time.Second
	a := withStream(t, jetstream.StreamConfig{})
	in := subscribe(t, a.admin.Conn(), nats.NewInbox())
	created, err := a.admin.CreatePushConsumer(t.Context(), a.name, jetstream.ConsumerConfig{
		DeliverSubject: in.sub.Subject, InactiveThreshold: threshold, AckPolicy: jetstream.AckNonePolicy,
	})
	check(t, err)
	time.Sleep(threshold + 2*moment) // in which it must not go
	a.publish("a")
	in.wantBody("a")
	check(t, in.sub.Unsubscribe())
	harness.Await(t, "the consumer to go", func() error {
		_, err := created.Info(t.Context())
		return differ(fmt.Sprint(err), jetstream.ErrConsumerNotFound.Error())
	})
}

func TestPushConsume(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a", "b")
	got := make(chan jetstream.Msg, 2)
	consuming, err := a.pusher(jetstream.ConsumerConfig{HeadersOnly: true}).Consume(func(m jetstream.Msg) { got <- m })
	check(t, err)
	defer consuming.Stop()
	for _, suffix := range []string{"a", "b"} {
		m := receive(t, got)
		equal(t, "subject, body and size", []string{m.Subject(), string(m.Data()), m.Headers().Get("Nats-Msg-Size")}, []string{a.subject(suffix), "", "1"})
	}
}

// other creates a second stream, on subjects of its own.
func (a *app) other(config jetstream.StreamConfig) jetstream.Stream {
	a.t.Helper()
	config.Name, config.Replicas = a.name+"_other", 3
	stream, err := a.admin.CreateStream(a.t.Context(), config)
	check(a.t, err)
	afterCreate()
	return stream
}

func awaitMessage(t *testing.T, stream jetstream.Stream, seq uint64) (m *jetstream.RawStreamMsg) {
	t.Helper()
	harness.Await(t, "the message to be stored", func() (err error) {
		m, err = stream.GetMsg(t.Context(), seq)
		return err
	})
	return m
}

func TestAStreamIsASubscriberOfAPushConsumer(t *testing.T) {
	a := withStream(t, jetstream.StreamConfig{})
	a.publish("a")
	p := a.pusher(jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy})
	m := awaitMessage(t, a.other(jetstream.StreamConfig{Subjects: []string{p.subject}}), 1)
	equal(t, "subject and body", []string{m.Subject, string(m.Data)}, []string{a.subject("a"), "a"})
}

func TestRepublish(t *testing.T) {
	a := newApp(t)
	config := jetstream.StreamConfig{RePublish: &jetstream.RePublish{Source: a.subject("*"), Destination: "re." + a.name + ".{{wildcard(1)}}"}}
	a.createStream(config)
	capturer := a.other(jetstream.StreamConfig{Subjects: []string{"re." + a.name + ".b"}})
	in := a.listen("re." + a.name + ".>")

	a.publish("a", "not.matched")
	_, err := a.producer.PublishMsg(t.Context(), &nats.Msg{Subject: a.subject("a"), Data: []byte("again"), Header: nats.Header{"K": {"v"}}})
	check(t, err)
	a.publish("b")
	equal(t, "no previous message", in.wantBody("a").Header.Get("Nats-Last-Sequence"), "0")
	m := in.wantBody("again")
	equal(t, "subject and reply", []string{m.Subject, m.Reply}, []string{"re." + a.name + ".a", ""})
	equal(t, "header", m.Header, nats.Header{
		"K": {"v"}, "Nats-Stream": {a.name}, "Nats-Subject": {a.subject("a")}, "Nats-Sequence": {"3"}, "Nats-Last-Sequence": {"1"},
		"Nats-Time-Stamp": {awaitMessage(t, a.stream, 3).Time.UTC().Format(time.RFC3339Nano)},
	})
	in.wantBody("b")
	equal(t, "the captured message's origin", awaitMessage(t, capturer, 1).Header.Get("Nats-Sequence"), "4")

	config.RePublish.HeadersOnly = true
	_, err = a.admin.UpdateStream(t.Context(), a.streamConfig(config))
	check(t, err)
	afterCreate()
	a.publish("sized")
	equal(t, "size", in.wantBody("").Header.Get("Nats-Msg-Size"), "5")
}

func TestAMessageDoesNotGoRoundBetweenStreams(t *testing.T) {
	onlyFlotilla(t)
	a := newApp(t)
	there := "there." + a.name
	a.createStream(jetstream.StreamConfig{RePublish: &jetstream.RePublish{Source: a.subject(">"), Destination: there + ".>"}})
	other := a.other(jetstream.StreamConfig{Subjects: []string{there + ".>"}, RePublish: &jetstream.RePublish{Source: there + ".>", Destination: a.subject("back.>")}})
	in := a.listen(a.subject("back.>"))
	a.publish("a")
	equal(t, "the streams that it has been through", in.wantBody("a").Header.Values("Nats-Stream"), []string{a.name, other.CachedInfo().Config.Name})

	// One that has not been there follows the same way, and would be behind it.
	_, err := a.producer.Publish(t.Context(), there+".b", []byte("b"))
	check(t, err)
	equal(t, "the second message", string(awaitMessage(t, a.stream, 2).Data), "b")
}

func TestADeliveryDoesNotGoRoundBetweenStreams(t *testing.T) {
	onlyFlotilla(t)
	a := newApp(t)
	there, back := "there."+a.name, a.subject("back")
	a.createStream(jetstream.StreamConfig{})
	a.listen(back) // the stream takes it by a wildcard, which starts no consumer
	other := a.other(jetstream.StreamConfig{Subjects: []string{there}})
	for stream, to := range map[jetstream.Stream]string{a.stream: there, other: back} {
		_, err := stream.CreatePushConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "on", DeliverSubject: to, AckPolicy: jetstream.AckNonePolicy})
		check(t, err)
	}
	a.publish("a")
	equal(t, "the way that it came", awaitMessage(t, other, 1).Header.Values("Flotilla-Via"), []string{a.name})

	// One that has not been there follows the same way, and would be behind it.
	_, err := a.producer.Publish(t.Context(), there, []byte("b"))
	check(t, err)
	equal(t, "the second message", string(awaitMessage(t, a.stream, 2).Data), "b")
}
