package security

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/tests/harness"
)

// bill is the part of a tenant's usage that its clients can count too.
type bill struct {
	MessagesIn     int `json:"messages_in"`
	BytesIn        int `json:"bytes_in"`
	MessagesOut    int `json:"messages_out"`
	BytesOut       int `json:"bytes_out"`
	StreamsCreated int `json:"streams_created"`
	QueuesCreated  int `json:"queues_created"`
}

type usageReply struct {
	bill
	Incomplete    bool     `json:"incomplete"`
	SilentStreams []string `json:"silent_streams"`
	SilentNodes   []string `json:"silent_nodes"`
}

// customer is a tenant with a client of each protocol, all at one node, that counts what they do.
type customer struct {
	t        *testing.T
	node     *harness.Node
	token    string
	nats     *nats.Conn
	js       jetstream.JetStream
	queues   *client.Client
	sqs      *sqs.Client
	queueURL *string

	mu      sync.Mutex
	counted bill
}

func newCustomer(t *testing.T, n *harness.Node) *customer {
	var account struct {
		Key    string `json:"access_key"`
		Secret string `json:"secret_key"`
	}
	var credential struct {
		Secret string `json:"secret"`
	}
	n.MustCall(http.MethodPost, "/v1/tenants", map[string]any{"name": "acme"}, &account)
	n.MustCall(http.MethodPost, "/v1/tenants/acme/credentials", map[string]any{"name": "all", "role": "admin"}, &credential)
	c := &customer{t: t, node: n.As(credential.Secret), token: credential.Secret}
	c.nats = c.node.Connect()
	c.js = harness.JetStream(t, c.nats)
	var err error
	c.queues, err = client.Connect(t.Context(), "melon://"+n.QueueAddr, client.Options{Token: c.token, SeedsOnly: true})
	c.must(err)
	t.Cleanup(func() { _ = c.queues.Close(t.Context()) }) // its node may be gone
	c.sqs = sqs.New(sqs.Options{
		BaseEndpoint: new(n.SQSURL()), Region: "us-east-1", HTTPClient: n.HTTPClient(), Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: account.Key, SecretAccessKey: account.Secret}, nil
		}),
	})

	_, err = c.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "events", Subjects: []string{"events"}, Replicas: 3})
	c.must(err)
	c.must(c.queues.DeclareQueue(t.Context(), client.QueueConfig{Name: "jobs", Durable: true}))
	c.must(c.queues.DeclareStream(t.Context(), client.StreamConfig{Name: "log", Durable: true}))
	created, err := c.sqs.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("mail")})
	c.must(err)
	c.queueURL, c.counted = created.QueueUrl, bill{StreamsCreated: 1, QueuesCreated: 3}
	return c
}

func (c *customer) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *customer) sent(body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counted.MessagesIn++
	c.counted.BytesIn += len(body)
}

func (c *customer) got(body []byte) {
	c.counted.MessagesOut++
	c.counted.BytesOut += len(body)
}

func (c *customer) usage(at *harness.Node) (u usageReply) {
	at.As(c.token).MustCall(http.MethodGet, "/v1/tenants/acme/usage", nil, &u)
	return u
}

func (c *customer) wantBilled(when string, at *harness.Node, silentNodes ...string) {
	c.t.Helper()
	if u := c.usage(at); u.bill != c.counted || u.Incomplete || !slices.Equal(u.SilentNodes, silentNodes) {
		c.t.Fatalf("%s, the usage is %+v\nand the clients counted %+v", when, u, c.counted)
	}
}

// publishThrough publishes to every stream and queue from before a fault until after it,
// and returns how many messages each got.
func (c *customer) publishThrough(fault func()) (each int) {
	ctx := c.t.Context()
	doors := []func(body []byte) error{
		func(body []byte) error { _, err := c.js.Publish(ctx, "events", body); return err },
		func(body []byte) error {
			_, err := c.queues.Publish(ctx, client.Message{Queue: "jobs", Body: body})
			return err
		},
		func(body []byte) error {
			_, err := c.queues.Publish(ctx, client.Message{Queue: "log", Body: body})
			return err
		},
		func(body []byte) error {
			_, err := c.sqs.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: c.queueURL, MessageBody: new(string(body))})
			return err
		},
	}
	var rounds, last atomic.Int64
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for ; ctx.Err() == nil && (last.Load() == 0 || rounds.Load() < last.Load()); rounds.Add(1) {
			var round sync.WaitGroup
			for i, publish := range doors {
				round.Go(func() {
					body := bytes.Repeat([]byte("x"), 1+i+int(rounds.Load()%50))
					if err := publish(body); err != nil {
						c.t.Errorf("publish: %v", err)
					}
					c.sent(body)
				})
			}
			round.Wait()
		}
	})
	harness.Await(c.t, "some publishes", func() error {
		if rounds.Load() < 5 {
			return fmt.Errorf("only %d", rounds.Load())
		}
		return nil
	})
	fault()
	last.Store(rounds.Load() + 5)
	publishing.Wait()
	return int(rounds.Load())
}

// consume reads so many messages from each, and has the first of the jobs delivered twice.
func (c *customer) consume(each int) {
	ctx := c.t.Context()
	reader, err := c.js.CreateConsumer(ctx, "events", jetstream.ConsumerConfig{Durable: "reader"})
	c.must(err)
	batch, err := reader.Fetch(each)
	c.must(err)
	for m := range batch.Messages() {
		c.got(m.Data())
		c.must(m.Ack())
	}
	for queue, options := range map[string]client.ConsumeOptions{"jobs": {}, "log": {From: client.FromOffset(0)}} {
		consumer, err := c.queues.Consume(ctx, queue, options)
		c.must(err)
		for left, refuse := each, queue == "jobs"; left > 0; refuse = false {
			d, err := consumer.Next(ctx)
			c.must(err)
			if c.got(d.Body); refuse {
				c.must(d.Nack(ctx))
			} else if left--; queue == "jobs" {
				c.must(d.AckAsync(ctx))
			}
		}
		c.must(consumer.Close(ctx))
	}
	for left := each; left > 0; {
		received, err := c.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: c.queueURL, MaxNumberOfMessages: 10, WaitTimeSeconds: 5})
		c.must(err)
		for _, m := range received.Messages {
			c.got([]byte(*m.Body))
			left--
		}
	}
}

// chat sends a core message from one node to a subscriber at another.
func (c *customer) chat(to *harness.Node) {
	listener := to.As(c.token).Connect()
	defer listener.Close()
	sub, err := listener.SubscribeSync("chat")
	c.must(err)
	var sent int
	harness.Await(c.t, "the latest core message to arrive", func() error {
		sent++
		body := fmt.Append(nil, "hello ", sent)
		c.must(c.nats.Publish("chat", body))
		c.sent(body)
		for {
			m, err := sub.NextMsg(harness.Patience / 100)
			if err != nil {
				return err
			}
			if c.got(m.Data); bytes.Equal(m.Data, body) {
				return nil
			}
		}
	})
}

func TestUsageEqualsWhatTheClientsCounted(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{Closed: true})
	gateway, other, victim := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	c := newCustomer(t, gateway)
	c.chat(other)
	c.wantBilled("after a core message", victim)

	for _, stream := range []string{"events", "jobs", "log", "mail"} {
		harness.Await(t, victim.Name+" to lead "+stream, func() error {
			if c.node.StreamStatus(stream).Leader == victim.Name {
				return nil
			}
			return c.node.Call(http.MethodPost, "/v1/streams/"+stream+"/stepdown", map[string]any{"to": victim.Name}, nil)
		})
	}
	c.consume(c.publishThrough(victim.Kill))
	c.wantBilled("after the leader was killed", other, victim.Name)

	c.node.MustCall(http.MethodDelete, "/v1/streams/jobs", nil, nil)
	_, err := c.sqs.DeleteQueue(t.Context(), &sqs.DeleteQueueInput{QueueUrl: c.queueURL})
	c.must(err)
	c.wantBilled("after two queues were deleted", other, victim.Name)

	victim.Restart()
	c.chat(victim)
	victim.Stop()
	c.wantBilled("after a node was stopped", other, victim.Name)
}

func TestAStreamWithoutALeaderIsBilledAsIncompleteAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{Closed: true})
	c := newCustomer(t, cluster.Nodes[0])
	_, err := c.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "pair", Subjects: []string{"pair"}, Replicas: 2})
	c.must(err)
	body := []byte("hello")
	_, err = c.js.Publish(t.Context(), "pair", body)
	c.must(err)
	c.sent(body)
	c.counted.StreamsCreated++

	// The leader stays, so that a replica which has applied the message is left.
	status := c.node.StreamStatus("pair")
	follower := slices.IndexFunc(status.Replicas, func(r harness.ReplicaStatus) bool { return r.Node != status.Leader })
	cluster.Node(status.Replicas[follower].Node).Kill()
	survivor := cluster.Node(status.Leader).As(c.token)
	for _, stream := range []string{"events", "jobs", "log", "mail"} {
		harness.Await(t, stream+" to have a leader", func() error { return survivor.HTTP(http.MethodGet, "/v1/streams/"+stream, nil) })
	}
	harness.Await(t, "the meta group to have a leader", func() error { return survivor.HTTP(http.MethodGet, "/v1/tenants/acme", nil) })
	if u := c.usage(survivor); u.bill != c.counted || !u.Incomplete || !slices.Equal(u.SilentStreams, []string{"pair"}) {
		t.Errorf("the usage is %+v\nand the clients counted %+v", u, c.counted)
	}
	survivor.MustCall(http.MethodDelete, "/v1/streams/pair", nil, nil)
	if u := c.usage(survivor); u.bill != c.counted || !u.Incomplete || len(u.SilentStreams) > 0 {
		t.Errorf("after the deletion, the usage is %+v\nand the clients counted %+v", u, c.counted)
	}
}
