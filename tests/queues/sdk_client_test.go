package queues

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/flotillamq/flotilla/client"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// sdk is a client that fails its test at any error, and whose sockets can be cut.
type sdk struct {
	*client.Client
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	sockets []net.Conn
}

func sdkContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// sdkConnect returns a client that is told of one node only.
func sdkConnect(t *testing.T, seed *harness.Node) *sdk {
	t.Helper()
	s := &sdk{t: t, ctx: sdkContext(t)}
	var err error
	s.Client, err = client.Connect(s.ctx, "melon://"+seed.QueueAddr, client.Options{Dial: s.dial})
	s.must(err)
	t.Cleanup(func() { s.must(s.Close(s.ctx)) })
	return s
}

func (s *sdk) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sockets = append(s.sockets, socket)
	}
	return socket, err
}

func (s *sdk) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets {
		_ = socket.Close()
	}
}

func (s *sdk) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *sdk) queue(config client.QueueConfig) string {
	s.t.Helper()
	config.Name = uniqueName(s.t)
	s.must(s.DeclareQueue(s.ctx, config))
	return config.Name
}

func (s *sdk) consume(queue string, options client.ConsumeOptions) *client.Consumer {
	s.t.Helper()
	consumer, err := s.Consume(s.ctx, queue, options)
	s.must(err)
	return consumer
}

// count publishes the numbers from first up to before end, and waits for none.
func (s *sdk) count(queue string, first, end int) {
	s.t.Helper()
	for i := first; i < end; i++ {
		_, err := s.PublishAsync(s.ctx, client.Message{Queue: queue, Body: []byte(strconv.Itoa(i))})
		s.must(err)
	}
}

// next wants a number, in its first delivery.
func (s *sdk) next(consumer *client.Consumer, want int) *client.Delivery {
	s.t.Helper()
	d, err := consumer.Next(s.ctx)
	s.must(err)
	if string(d.Body) != strconv.Itoa(want) || d.Count > 1 {
		s.t.Fatalf("got delivery %d of %s, want the first of %d", d.Count, d.Body, want)
	}
	return d
}

func TestSDKFollowsAStepDownInOrder(t *testing.T) {
	t.Parallel()
	s := sdkConnect(t, cluster.Nodes[0])
	queue := s.queue(client.QueueConfig{})
	consumer := s.consume(queue, client.ConsumeOptions{Prefetch: 20})
	s.count(queue, 0, 100)
	held := s.next(consumer, 0)

	heir := cluster.Live(leaderOf(cluster, queue))[0]
	drive.StepDown(cluster, proto.QueueStream(queue), heir)
	sent := 100
	harness.Await(t, "the client to be at the new leader", func() error {
		confirmation, err := s.Publish(s.ctx, client.Message{Queue: queue, Body: []byte(strconv.Itoa(sent))})
		s.must(err)
		sent++
		if leader := leaderOf(cluster, queue).Name; confirmation.Node != leader || consumer.Node() != leader {
			return fmt.Errorf("it publishes at %s and consumes at %q, not at %s", confirmation.Node, consumer.Node(), leader)
		}
		return nil
	})
	s.must(held.Touch(s.ctx))
	s.must(held.Ack(s.ctx))
	for i := 1; i < sent; i++ {
		s.must(s.next(consumer, i).AckAsync(s.ctx))
	}
}

func TestSDKKeepsOrderThroughAThrottle(t *testing.T) {
	t.Parallel()
	s := sdkConnect(t, cluster.Nodes[1])
	queue, sent := s.queue(client.QueueConfig{Capacity: 5}), 0
	// A publish that does not come back stays queued, so the rest come behind it.
	harness.Await(t, "the queue to be full", func() error {
		s.count(queue, sent, sent+10)
		sent += 10
		var info struct{ Messages int }
		cluster.Nodes[1].MustCall(http.MethodGet, "/v1/streams/"+proto.QueueStream(queue), nil, &info)
		if info.Messages < 5 || sent < info.Messages+40 {
			return fmt.Errorf("it holds %d of %d", info.Messages, sent)
		}
		return nil
	})
	consumer := s.consume(queue, client.ConsumeOptions{})
	for i := range sent {
		s.must(s.next(consumer, i).AckAsync(s.ctx))
	}
}

func TestSDKReadsAStreamThroughLostConnections(t *testing.T) {
	t.Parallel()
	const entries = 600
	s, stream := sdkConnect(t, cluster.Nodes[2]), uniqueName(t)
	s.must(s.DeclareStream(s.ctx, client.StreamConfig{Name: stream, ExactlyOnce: true}))
	consumer := s.consume(stream, client.ConsumeOptions{Prefetch: 16})
	seen := map[string]bool{}
	for offset := range entries {
		if offset%200 == 0 {
			s.count(stream, offset, offset+200)
		}
		if offset%200 == 1 {
			s.cut()
		}
		d, err := consumer.Next(s.ctx)
		s.must(err)
		if d.Offset != uint64(offset) || seen[string(d.Body)] {
			t.Fatalf("got %s at offset %d, want something new at %d", d.Body, d.Offset, offset)
		}
		seen[string(d.Body)] = true
	}
}

func TestSDKSettlesAfterItsConnectionIsLost(t *testing.T) {
	t.Parallel()
	s := sdkConnect(t, cluster.Nodes[0])
	source, target := s.queue(client.QueueConfig{}), s.queue(client.QueueConfig{})
	s.count(source, 0, 1)
	consumer := s.consume(source, client.ConsumeOptions{})
	first := s.next(consumer, 0)
	s.must(s.Flush(s.ctx))
	s.cut()
	second, err := consumer.Next(s.ctx)
	s.must(err)

	for i, d := range []*client.Delivery{first, second} {
		applied, err := d.AckAndPublish(s.ctx, client.Message{Queue: target, Body: []byte(strconv.Itoa(i))})
		if s.must(err); applied != (d == first) {
			t.Fatalf("delivery %d: applied is %t", d.Count, applied)
		}
	}
	s.next(s.consume(target, client.ConsumeOptions{}), 0)

	cluster.Nodes[0].MustCall(http.MethodDelete, "/v1/queues/"+source, nil, nil)
	if _, err := consumer.Next(s.ctx); !errors.Is(err, client.ErrRefused) || client.ErrorCode(err) != "queue_not_found" {
		t.Fatalf("the consumer of a deleted queue got %v", err)
	}
}
