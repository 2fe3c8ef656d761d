package cluster

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flotillamq/flotilla/tests/drive"
	"github.com/flotillamq/flotilla/tests/harness"
)

// follower is a client that must see every revision of a bucket once, and in order.
type follower struct {
	name string
	last atomic.Uint64
	slip atomic.Pointer[string] // the first
}

func (f *follower) see(revision uint64) {
	if last := f.last.Swap(revision); revision != last+1 {
		f.slip.CompareAndSwap(nil, new(fmt.Sprintf("revision %d followed %d", revision, last)))
	}
}

func (f *follower) await(t *testing.T, revision uint64) {
	t.Helper()
	harness.Await(t, f.name+" to catch up", func() error { return drive.AtLeast(f.last.Load(), revision) })
	if slip := f.slip.Load(); slip != nil {
		t.Fatalf("%s: %s", f.name, *slip)
	}
}

// follow starts a key-value watcher, and an ordered consumer of each API.
func follow(t *testing.T, n *harness.Node, bucket string) []*follower {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	watching, pushed, pulling := &follower{name: "the watcher"}, &follower{name: "the ordered push consumer"}, &follower{name: "the ordered pull consumer"}
	js := n.JetStream()
	kv, err := js.KeyValue(t.Context(), bucket)
	must(err)
	watcher, err := kv.WatchAll(t.Context())
	must(err)
	go func() {
		for entry := range watcher.Updates() { // until the test ends
			if entry != nil {
				watching.see(entry.Revision())
			}
		}
	}()

	legacy, err := js.Conn().JetStream(nats.MaxWait(harness.Patience))
	must(err)
	_, err = legacy.Subscribe("$KV."+bucket+".>", func(m *nats.Msg) {
		if meta, err := m.Metadata(); err == nil {
			pushed.see(meta.Sequence.Stream)
		}
	}, nats.OrderedConsumer())
	must(err)

	ordered, err := js.OrderedConsumer(t.Context(), "KV_"+bucket, jetstream.OrderedConsumerConfig{})
	must(err)
	consuming, err := ordered.Consume(func(m jetstream.Msg) {
		if meta, err := m.Metadata(); err == nil {
			pulling.see(meta.Sequence.Stream)
		}
	})
	must(err)
	t.Cleanup(consuming.Stop)
	return []*follower{watching, pushed, pulling}
}

func TestWatchersCarryOnThroughALeadersLoss(t *testing.T) {
	skipIfRanShort(t)
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	if _, err := c.Nodes[0].JetStream().CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "B", Replicas: 3}); err != nil {
		t.Fatal(err)
	}
	c.AwaitCurrent("KV_B")
	home := c.Nodes[0]
	followers := follow(t, home, "B")
	var written atomic.Uint64
	catchUp := func() {
		t.Helper()
		target := written.Load() + 100
		for _, f := range followers {
			f.await(t, target)
		}
	}
	writer, js := new(drive.Crew), home.JetStream()
	defer writer.Stop()
	writer.Go(func() {
		for key := 0; !writer.Stopping(); key++ {
			if ack, err := js.Publish(t.Context(), "$KV.B."+strconv.Itoa(key), nil); err == nil {
				written.Store(ack.Sequence)
			}
		}
	})

	for _, f := range []fault{kill, shutdown} {
		leader := c.Nodes[1]
		drive.StepDown(c, "KV_B", leader)
		catchUp()
		f.inflict(leader)
		catchUp()
		f.undo(leader)
		c.AwaitReady()
	}
	writer.Stop()
	for _, f := range followers {
		f.await(t, written.Load())
	}
}

// gate is a dialer whose connection is not read while its lock is held.
type gate struct {
	net.Conn
	sync.RWMutex
}

func (g *gate) Dial(network, address string) (_ net.Conn, err error) {
	g.Conn, err = net.Dial(network, address)
	return g, err
}

func (g *gate) Read(p []byte) (int, error) {
	g.RLock()
	g.RUnlock() //nolint:staticcheck // only to wait
	return g.Conn.Read(p)
}

// The consumer has neither acks nor flow control, and its stream's leader has no NATS listener.
func TestAPushKeepsToThePaceOfAClientOnAnotherNode(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const total, size = 96, 256 << 10 // far more than the client's buffer and the sockets hold
	c := harness.Start(t, harness.Options{Prepare: func(n *harness.Node) {
		n.Env = append(n.Env, "FLOTILLA_NATS_MAX_PENDING=4194304")
	}})
	home, quiet := c.Nodes[0], c.Nodes[1]
	js := home.JetStream()
	drive.CreateStream(t, js, "S", 3)
	quiet.Stop()
	quiet.Args = append(quiet.Args, "--nats-addr", "off")
	quiet.Restart()
	drive.StepDown(c, "S", quiet)
	for seq := range uint64(total) {
		drive.PublishAt(t, js, "S", seq+1, make([]byte, size))
	}

	var socket gate
	conn := home.Connect(nats.SetCustomDialer(&socket))
	sub, err := conn.SubscribeSync("to")
	if err = cmp.Or(err, conn.Flush()); err != nil {
		t.Fatal(err)
	}
	socket.Lock()
	open := sync.OnceFunc(socket.Unlock)
	defer open()
	consumer, err := js.CreatePushConsumer(t.Context(), "S", jetstream.ConsumerConfig{Durable: "c", DeliverSubject: "to", AckPolicy: jetstream.AckNonePolicy})
	if err != nil {
		t.Fatal(err)
	}
	var delivered uint64
	harness.Await(t, "the deliveries to stop", func() error {
		time.Sleep(200 * time.Millisecond) // in which there must be none
		info, err := consumer.Info(t.Context())
		if err != nil {
			return err
		}
		before := delivered
		if delivered = info.Delivered.Stream; delivered == 0 || delivered != before {
			return fmt.Errorf("%d messages are delivered, after %d", delivered, before)
		}
		return nil
	})
	if delivered == total {
		t.Error("every message is delivered to a client that reads nothing")
	}

	open()
	for seq := range total {
		if _, err := sub.NextMsg(harness.Patience); err != nil {
			t.Fatalf("message %d: %v", seq+1, err)
		}
	}
}
