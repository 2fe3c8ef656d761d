package compat

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flotillamq/flotilla/tests/harness"
)

func TestMessagesReachEveryNodeInOrder(t *testing.T) {
	a := newApp(t)
	publisher := a.producer.Conn()
	var inboxes []*inbox
	for node, pattern := range []string{"x.y", "*.y", ">"} {
		conn := connect(t, node)
		inboxes = append(inboxes, subscribe(t, conn, a.subject(pattern)))
		awaitInterest(t, conn, publisher)
	}
	const count = 500
	for i := range count {
		check(t, publisher.Publish(a.subject("x.y"), []byte(strconv.Itoa(i))))
	}
	for _, in := range inboxes {
		for i := range count {
			equal(t, "subject", in.wantBody(strconv.Itoa(i)).Subject, a.subject("x.y"))
		}
	}
}

func TestRequestWithHeadersAndALargeBody(t *testing.T) {
	a := newApp(t)
	responder, requester := a.worker.Conn(), a.producer.Conn()
	sub, err := responder.Subscribe(a.name, func(m *nats.Msg) { _ = m.RespondMsg(&nats.Msg{Header: m.Header, Data: m.Data}) })
	check(t, err)
	awaitInterest(t, responder, requester)

	request := &nats.Msg{Subject: a.name, Header: nats.Header{"Key": {"1", "2"}, "lower": {"x"}}, Data: bytes.Repeat([]byte("0123456789"), 100_000)}
	answer, err := requester.RequestMsg(request, patience)
	check(t, err)
	equal(t, "header", answer.Header, request.Header)
	equal(t, "an intact body", bytes.Equal(answer.Data, request.Data), true)

	check(t, sub.Unsubscribe())
	awaitInterest(t, responder, requester)
	_, err = requester.Request(a.name, nil, patience)
	wantError(t, err, nats.ErrNoResponders)
}

func TestQueueGroupsShareMessagesAcrossNodes(t *testing.T) {
	a := newApp(t)
	publisher := a.producer.Conn()
	const count = 300
	// nats-server prefers members on the publisher's node, so that has none.
	shared, alone := &inbox{t: t, messages: make(chan *nats.Msg, 2*count)}, &inbox{t: t, messages: make(chan *nats.Msg, count)}
	join := func(conn *nats.Conn, queue string, in *inbox) {
		var err error
		in.sub, err = conn.ChanQueueSubscribe(a.name, queue, in.messages)
		check(t, err)
		awaitInterest(t, conn, publisher)
	}
	join(a.admin.Conn(), "shared", shared)
	join(a.worker.Conn(), "shared", shared)
	join(a.worker.Conn(), "alone", alone)
	for i := range count {
		check(t, publisher.Publish(a.name, []byte(strconv.Itoa(i))))
	}
	bodies, members := map[string]bool{}, map[*nats.Subscription]bool{}
	for i := range count {
		alone.wantBody(strconv.Itoa(i))
		m := shared.next()
		bodies[string(m.Data)], members[m.Sub] = true, true
	}
	equal(t, "distinct messages", len(bodies), count)
	equal(t, "members that got some", len(members), 2)
}

func TestNoEcho(t *testing.T) {
	a := newApp(t)
	quiet, other := connect(t, 0, nats.NoEcho()), a.worker.Conn()
	own, others := subscribe(t, quiet, a.name), subscribe(t, other, a.name)
	awaitInterest(t, quiet, other)
	awaitInterest(t, other, quiet)
	check(t, quiet.Publish(a.name, []byte("own")))
	others.wantBody("own")
	check(t, other.Publish(a.name, []byte("foreign")))
	own.wantBody("foreign")
}

func TestAutoUnsubscribe(t *testing.T) {
	a := newApp(t)
	subscriber, publisher := dial(t, 0), a.worker.Conn()
	subscriber.exchange("SUB "+a.name+" 1\r\nUNSUB 1 2\r\nSUB "+a.subject("end")+" 2\r\n", "")
	awaitInterest(t, a.admin.Conn(), publisher)
	for _, subject := range []string{a.name, a.name, a.name, a.subject("end")} {
		check(t, publisher.Publish(subject, nil))
	}
	message := "MSG " + a.name + " 1 0\r\n\r\n"
	subscriber.expect(message + message + "MSG " + a.subject("end") + " 2 0\r\n\r\n")
}

func TestClientsDiscoverEveryNode(t *testing.T) {
	conn := newApp(t).admin.Conn()
	var want []string
	for _, n := range cluster.Nodes {
		want = append(want, n.URL())
	}
	slices.Sort(want)
	harness.Await(t, "connect_urls", func() error { return differ(slices.Sorted(slices.Values(conn.Servers())), want) })
}
