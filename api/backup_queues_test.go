package api_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/flotillamq/flotilla/proto"
)

// inbox is the sink of a queue's subscriber that is sent only a few messages.
type inbox chan proto.QueueDelivery

func (in inbox) Deliver(deliveries []proto.QueueDelivery, consumed func()) {
	for _, d := range deliveries {
		in <- d
	}
	consumed()
}

func (inbox) Led(string)       {}
func (inbox) End(*proto.Error) {}

func (r *rig) next(in inbox) (d proto.QueueDelivery) {
	r.t.Helper()
	select {
	case d = <-in:
	case <-time.After(time.Minute):
		r.t.Fatal("nothing was delivered")
	}
	return d
}

func (r *rig) declare(spec proto.QueueSpec) {
	r.t.Helper()
	_, err := r.DeclareQueue(r.ctx, spec)
	r.must(err)
}

// withBody takes its id from the body, so that sending it again is a repeat.
func withBody(m proto.QueueMessage, body string) *proto.QueueMessage {
	m.ID, m.Body = uuid.NewSHA1(uuid.Nil, []byte(body)).String(), []byte(body)
	return &m
}

func (r *rig) enqueue(m proto.QueueMessage, body string) proto.QueueReceipt {
	r.t.Helper()
	done := make(chan proto.QueueReceipt, 1)
	r.Send(r.ctx, withBody(m, body), func(receipt proto.QueueReceipt) { done <- receipt })
	receipt := <-done
	r.must(receipt.Err.Err())
	return receipt
}

func (r *rig) join(queue, group string, prefetch int) inbox {
	r.t.Helper()
	in := make(inbox, 10)
	sub, err := r.JoinQueue(r.ctx, queue, group, prefetch, in)
	r.must(err)
	r.t.Cleanup(sub.Close)
	return in
}

func (r *rig) wantToReceive(queue, group string, bodies ...string) {
	r.t.Helper()
	left := map[string]bool{}
	for _, body := range bodies {
		left[body] = true
	}
	for range bodies {
		d, err := r.Receive(r.ctx, queue, group, time.Minute)
		if r.must(err); d == nil || !left[string(d.Body)] {
			r.t.Fatalf("queue %s gave group %q %+v, want one of %v", queue, group, d, left)
		}
		delete(left, string(d.Body))
	}
	if d, err := r.Receive(r.ctx, queue, group, 0); d != nil || err != nil {
		r.t.Errorf("queue %s also gave group %q %+v, %v", queue, group, d, err)
	}
}

// restoredElsewhere returns a new cluster, made from a backup of this one.
func (r *rig) restoredElsewhere() *rig {
	r.t.Helper()
	var file bytes.Buffer
	r.must(r.service.Backup(r.ctx, &file))
	other := newRig(r.t)
	_, err := other.service.Restore(r.ctx, &file, proto.RestoreOptions{})
	r.must(err)
	for _, a := range r.meta.AllStreams() {
		if restored := other.Stream(a.Config.Name); a.Config.Queue != nil && restored.QueueSpec() != a.QueueSpec() {
			r.t.Errorf("%+v was restored as %+v", a.QueueSpec(), restored.QueueSpec())
		}
	}
	return other
}

func TestARestoredClassicQueueHasItsGroupsIDsAndDeliveries(t *testing.T) {
	t.Parallel()
	r, jobs := newRig(t), proto.QueueMessage{Queue: "a.jobs"}
	r.declare(proto.QueueSpec{Name: jobs.Queue, ExactlyOnce: true, DeadLetter: "dead", QueueConfig: proto.QueueConfig{Capacity: 50}})
	audit := r.join(jobs.Queue, "audit", 1)
	r.enqueue(jobs, "held")
	r.wantToReceive(jobs.Queue, "", "held")
	r.next(audit)
	r.enqueue(jobs, "waiting")

	r = r.restoredElsewhere()
	if !r.enqueue(jobs, "held").Duplicate {
		t.Error("an id was forgotten")
	}
	r.wantToReceive(jobs.Queue, "", "waiting")
	r.wantToReceive(jobs.Queue, "audit", "held", "waiting")
}

func TestARestoreSendsWhatWasOnItsWayBetweenQueues(t *testing.T) {
	t.Parallel()
	r, jobs := newRig(t), proto.QueueMessage{Queue: "jobs"}
	r.declare(proto.QueueSpec{Name: "jobs", DeadLetter: "dead"})
	r.declare(proto.QueueSpec{Name: "results"})
	r.declare(proto.QueueSpec{Name: "dead"})
	limit := func(r *rig, size uint64) {
		config := r.Stream("results").Config
		config.MaxBytes, config.DiscardNew = size, true
		_, err := r.UpdateStream(r.ctx, config)
		r.must(err)
	}
	limit(r, 1) // keeps the result in the outbox

	worker, settled := r.join("jobs", "", 1), make(chan error, 1)
	r.enqueue(jobs, "job")
	then := []proto.QueueMessage{*withBody(proto.QueueMessage{Queue: "results"}, "result")}
	r.Settle(r.ctx, proto.Settlement{Handle: r.next(worker).Handle, Check: proto.IfCurrent, Then: then}, func(err error) { settled <- err })
	r.must(<-settled)

	// The worker holds the first of these, and the death of the second shows that its TTL has passed.
	jobs.TTL = 300 * time.Millisecond
	r.enqueue(jobs, "late")
	r.enqueue(jobs, "later")
	first, err := r.Receive(r.ctx, "dead", "", time.Minute)
	if r.must(err); string(first.Body) != "later" {
		t.Skip("the machine was too slow to deliver a message within its TTL")
	}

	r = r.restoredElsewhere()
	limit(r, 0)
	r.wantToReceive("results", "", "result")
	r.wantToReceive("dead", "", "late")
	r.wantToReceive("jobs", "")
}

func TestARestoredStreamQueueHasItsOffsetsAndPositions(t *testing.T) {
	t.Parallel()
	r, second := newRig(t), proto.QueueMessage{Queue: "a.events", Partition: new(uint32(1))}
	r.declare(proto.QueueSpec{Name: second.Queue, QueueConfig: proto.QueueConfig{Partitions: 3}, MaxLength: 3})
	for i := range 5 {
		r.enqueue(second, fmt.Sprint(i))
	}
	committed := make(chan error, 1)
	r.Commit(r.ctx, second.Queue, "g", 1, 3, func(err error) { committed <- err })
	r.must(<-committed)

	r = r.restoredElsewhere()
	info, err := r.QueueInfo(r.ctx, second.Queue)
	if r.must(err); fmt.Sprint(info.State.Partitions) != "[{0 0} {2 5} {0 0}]" {
		t.Errorf("the partitions are %v", info.State.Partitions)
	}
	r.enqueue(second, "5")
	in := make(inbox, 10)
	sub, _, err := r.FollowQueue(r.ctx, proto.Following{Queue: second.Queue, Group: "g", Offset: new(uint64(0))}, in)
	r.must(err)
	defer sub.Close()
	for offset := uint64(4); offset <= 5; offset++ {
		if d := r.next(in); d.Handle.Offset != offset || string(d.Body) != fmt.Sprint(offset) {
			t.Errorf("got %+v, want offset %d", d, offset)
		}
	}
}

func TestARestoreAddsToExchangesOfTheSameKind(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.create(plainStream("PLAIN"))
	r.must(r.DeclareExchange(r.ctx, "Logs", proto.Topic, true))
	r.must(r.DeclareExchange(r.ctx, "new", proto.Fanout, false))
	r.must(r.Bind(r.ctx, "logs", proto.Binding{Queue: "saved", Key: "a.#"}))
	var file bytes.Buffer
	r.must(r.service.Backup(r.ctx, &file))
	restore := func(options proto.RestoreOptions) (*proto.Restored, error) {
		return r.Restore(r.ctx, bytes.NewReader(file.Bytes()), options)
	}

	r.must(r.DeleteStream(r.ctx, "PLAIN"))
	r.must(r.DeleteExchange(r.ctx, "new"))
	r.must(r.DeleteExchange(r.ctx, "logs"))
	r.must(r.DeclareExchange(r.ctx, "NEW", proto.Direct, false))
	for cause, options := range map[string]proto.RestoreOptions{"exists as a direct exchange": {}, "alone": {Only: "PLAIN"}} {
		if _, err := restore(options); err == nil || !strings.Contains(err.Error(), cause) || len(r.meta.Exchanges(proto.DefaultTenant)) != 1 {
			t.Errorf("got %v, want %q and no change", err, cause)
		}
		r.wantStreams("")
	}

	r.must(r.DeclareExchange(r.ctx, "new", proto.Fanout, true))
	r.must(r.Bind(r.ctx, "new", proto.Binding{Queue: "since"}))
	restored, err := restore(proto.RestoreOptions{})
	r.must(err)
	exchanges, err := r.Exchanges(r.ctx)
	want := []*proto.Exchange{
		{Name: "Logs", Kind: proto.Topic, Durable: true, Bindings: []proto.Binding{{Queue: "saved", Key: "a.#"}}},
		{Name: "NEW", Kind: proto.Fanout, Durable: true, Bindings: []proto.Binding{{Queue: "since"}}},
	}
	if r.must(err); !reflect.DeepEqual(exchanges, want) || len(restored.Exchanges) != 2 {
		t.Errorf("restoring %+v gave %s", restored.Exchanges, proto.Encode(exchanges))
	}
	r.enqueue(proto.QueueMessage{Exchange: "logs", RoutingKey: "a.b"}, "routed")
	r.wantToReceive("saved", "", "routed")
}
