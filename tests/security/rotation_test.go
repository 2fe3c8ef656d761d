package security

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/harness"
	"github.com/flotillamq/flotilla/tests/melon"
)

// sender sends without a pause and never tries again, so any failure is the test's.
type sender struct {
	mu   sync.Mutex // held during a send, and to change the client
	send func(body string) error
	sent atomic.Uint64
}

func (s *sender) use(send func(string) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send = send
}

func (s *sender) run(ctx context.Context, t *testing.T) {
	for ctx.Err() == nil {
		s.mu.Lock()
		err := s.send(fmt.Sprint(s.sent.Load()))
		s.mu.Unlock()
		if err != nil {
			t.Errorf("message %d: %v", s.sent.Load(), err)
			return
		}
		s.sent.Add(1)
	}
}

// The key for the files has TestEncryptionAtRest.
func TestRotationsUnderLoadFailNoRequest(t *testing.T) {
	t.Parallel()
	const oldKey, newKey = "the first key that the nodes share", "the second key that the nodes share"
	setKeys := func(n *harness.Node, keys ...string) {
		n.Key = ""
		n.SetFile("--cluster-key-file", "cluster.key", strings.Join(keys, "\n"))
	}
	c := harness.Start(t, harness.Options{InMemory: true, Closed: true, TLS: true, Prepare: func(n *harness.Node) {
		setKeys(n, oldKey)
		n.Args = append(n.Args, "--cluster-encrypt-loopback")
	}})
	q := newQueueTenant(t, c.Nodes[0], "acme", nil)
	url, viaNATS, viaSQS := q.createSQSQueue("tasks"), new(sender), new(sender)
	connect := func(role string) jetstream.JetStream {
		js := c.Nodes[1].As(q.token(role)).JetStream()
		viaNATS.use(func(body string) error {
			_, err := js.Publish(t.Context(), "s", []byte(body), jetstream.WithRetryAttempts(0))
			return err
		})
		return js
	}
	sign := func() {
		client := q.sqsClient()
		viaSQS.use(func(body string) error {
			_, err := client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: url, MessageBody: &body})
			return err
		})
	}
	first := connect("app")
	if _, err := first.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}, Replicas: 3}); err != nil {
		t.Fatal(err)
	}
	sign()
	loading, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for _, s := range []*sender{viaNATS, viaSQS} {
		load.Go(func() { s.run(loading, t) })
	}
	awaitTraffic := func() {
		for _, s := range []*sender{viaNATS, viaSQS} {
			from := s.sent.Load()
			harness.Await(t, "traffic", func() error { return unless(s.sent.Load() >= from+3 || t.Failed()) })
		}
	}
	reloadEach := func(change func(*harness.Node)) {
		for _, n := range c.Nodes {
			change(n)
			n.Reload()
			awaitTraffic()
		}
	}

	reloadEach(func(n *harness.Node) { setKeys(n, oldKey, newKey) })
	reloadEach(func(n *harness.Node) { setKeys(n, newKey, oldKey) })
	harness.Await(t, "the secrets to follow the key", func() error {
		var node struct{ Encryption encryptionStatus }
		c.Nodes[0].MustCall(http.MethodGet, "/v1/nodes/"+c.Nodes[0].Name, nil, &node)
		return unless(node.Encryption.StaleSecrets == 0)
	})
	reloadEach(func(n *harness.Node) { setKeys(n, newKey) })
	reloadEach(func(n *harness.Node) { n.SetCertificate(c.Authority.Issue("renewed")) })

	// A restarted node has forgotten the old cluster key, and must open the old access key's secret.
	stale := *q
	stale.node = c.Nodes[2]
	stale.node.Stop()
	stale.node.Restart()
	c.AwaitReady()
	stale.createSQSQueue("tasks")

	renewed := connect("operator")
	q.operate("POST", q.path+"/keys", melon.Fields{}, q)
	sign()
	q.operate("DELETE", q.path+"/credentials/app", nil, nil)
	q.operate("DELETE", q.path+"/keys/"+stale.AccessKey, nil, nil)
	harness.Await(t, "the old connection to end", func() error { return unless(first.Conn().Status() != nats.CONNECTED) })
	stale.wantFault(stale.sendSQS(url, "late"), "InvalidClientTokenId")
	awaitTraffic()
	stop()
	load.Wait()

	if state, err := renewed.Conn().TLSConnectionState(); err != nil || state.PeerCertificates[0].Subject.CommonName != "renewed" {
		t.Errorf("a new connection did not get the new certificate: %v", err)
	}
	reader := c.Nodes[0].As(q.token("read"))
	for stream, s := range map[string]*sender{"S": viaNATS, "tasks": viaSQS} {
		if got := reader.StreamStatus(stream).Messages; got != s.sent.Load() {
			t.Errorf("%s holds %d of %d messages", stream, got, s.sent.Load())
		}
	}
}

func unless(done bool) error {
	if done {
		return nil
	}
	return errors.New("not yet")
}
