package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/flotillamq/flotilla/client/admin"
	"github.com/flotillamq/flotilla/internal/load"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/lab"
)

const sqsTenant = "bench"

var (
	sqsSendShare   = metric{label: "SQS send by tens ÷ 64 waiting publishers", unit: lab.Ratio}
	sqsSendMetrics = slices.Concat(
		costed(rate("SQS send, singly")), costed(rate("SQS send, by tens")), costed(rate("64 waiting publishers, beside SQS")),
		[]metric{sqsSendShare}, footprintOf("SQS send, all three ways"),
	)
	sqsReceiveMetrics = slices.Concat(
		costed(rate("SQS receive and delete, singly")), costed(rate("SQS receive and delete, by tens")),
		footprintOf("SQS receive and delete, both ways"),
	)
)

// sender is one way for 64 clients to send, each awaiting its reply.
type sender struct {
	clients []load.Publisher
	// wantStored also lets the followers catch up, so that the next sender does not pay for this one.
	wantStored func(messages int)

	stored int
	timed  cost
}

func (s *sender) run(t *trial, plan load.Plan) cost {
	spent := t.costOf(func() load.Result { return t.drive(load.Wait, plan, s.clients...) })
	s.stored += spent.messages
	s.wantStored(s.stored)
	return spent
}

// sqsSend compares the SQS port with the NATS port, on one cluster. The order of the turns
// is symmetric, so that drift falls on all.
func sqsSend(t *trial) []float64 {
	c := t.newSQSClient()
	singly, byTens, nats := sqsSender(t, c, 1), sqsSender(t, c, load.MaxBatch), natsSender(t)
	for _, s := range []*sender{singly, byTens, nats} {
		s.run(t, lasting(t.WarmUp))
	}
	for _, s := range []*sender{singly, nats, byTens, byTens, nats, singly} {
		s.timed.add(s.run(t, lasting(t.Duration/2)))
	}
	return slices.Concat(singly.timed.figures(), byTens.timed.figures(), nats.timed.figures(),
		[]float64{byTens.timed.rate() / nats.timed.rate()}, t.footprint(singly.stored+byTens.stored+nats.stored))
}

func natsSender(t *trial) *sender {
	entrance := t.entrance(t.createStream(streamName))
	s := &sender{wantStored: func(messages int) { t.wantSequence(streamName, messages, messages) }}
	for range manyClients {
		s.clients = append(s.clients, newPublisher(entrance, streamName, messageSize))
	}
	return s
}

func sqsSender(t *trial, c *load.SQSClient, batch int) *sender {
	q := t.createSQSQueue(c, fmt.Sprintf("send-%d", batch))
	return &sender{clients: many(q.Publisher(batch, messageSize)), wantStored: func(messages int) { q.wantStored(t, messages, messages) }}
}

func many[C any](client C) []C { return slices.Repeat([]C{client}, manyClients) }

// sqsReceive times the clients through a backlog, until every delete is confirmed.
func sqsReceive(t *trial) (values []float64) {
	c, sent := t.newSQSClient(), 0
	for _, batch := range []int{1, load.MaxBatch} {
		q, stored := t.createSQSQueue(c, fmt.Sprintf("receive-%d", batch)), 0
		pass := func(requests int) cost {
			messages := t.drive(load.Wait, totalling(requests*batch), many(q.Publisher(load.MaxBatch, messageSize))...).Messages
			stored += messages
			q.wantStored(t, stored, messages)
			spent := t.costOf(func() load.Result { return t.work(messages, many(q.Consumer(batch))...) })
			q.wantStored(t, stored, 0)
			return spent
		}
		// Either size of batch takes the same number of requests.
		pass(backlog(t.WarmUp / load.MaxBatch))
		values = append(values, pass(backlog(t.Duration/load.MaxBatch)).figures()...)
		sent += stored
	}
	return append(values, t.footprint(sent)...)
}

// newSQSClient makes a tenant, so that the nodes have every signature to verify.
func (t *trial) newSQSClient() *load.SQSClient {
	var account admin.Credentials
	t.Cluster.Nodes[0].MustCall(http.MethodPost, "/v1/tenants", map[string]string{"name": sqsTenant}, &account)
	c := load.NewSQSClient(account.AccessKey, account.SecretKey, nil)
	t.Cleanup(c.Close)
	return c
}

// sqsQueue is a queue as seen through its entrance.
type sqsQueue struct {
	load.SQSQueue
	name     string
	entrance *harness.Node
}

func (t *trial) createSQSQueue(c *load.SQSClient, name string) *sqsQueue {
	created, err := c.CreateQueue(t.Ctx, t.Cluster.Nodes[0].SQSURL(), name)
	t.Must(err, "create a queue")
	q := &sqsQueue{name: name}
	q.entrance = t.entrance(q.wantStored(t, 0, 0))
	q.SQSQueue = created.At(q.entrance.SQSURL())
	return q
}

// wantStored fails the run unless the queue has stored and still holds that many messages,
// with every replica current. It returns the leader.
func (q *sqsQueue) wantStored(t *trial, stored, held int) (leader *harness.Node) {
	harness.Await(t, "the replicas of "+q.name+" to hold what was confirmed", func() error {
		var s admin.Stream
		if err := t.Cluster.Nodes[0].HTTP(http.MethodGet, "/v1/streams/"+proto.QueueStream(q.name)+"?tenant="+sqsTenant, &s); err != nil {
			return err
		}
		current := 0
		for _, r := range s.Replicas {
			if r.Current {
				current++
			}
		}
		if leader = t.Cluster.Node(s.Leader); leader == nil || current != replicas {
			return fmt.Errorf("the replicas are %+v", s.Replicas)
		}
		if int(s.LastSeq) != stored || int(s.Messages) != held {
			return fmt.Errorf("it stored %d and holds %d, want %d and %d", s.LastSeq, s.Messages, stored, held)
		}
		return nil
	})
	return leader
}
