package api_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

// leasedQueue is a queue of a rig's.
type leasedQueue struct {
	*rig
	name   string
	stream *proto.Assignment
}

// newLeased gives a queue that has a dead-letter queue a limit of one receive.
func (r *rig) newLeased(name, deadLetter string, lease proto.LeaseConfig) leasedQueue {
	r.t.Helper()
	spec := proto.QueueSpec{Name: name, DeadLetter: deadLetter, AckTimeout: time.Hour, ExactlyOnce: lease.FIFO, DedupWindow: time.Hour}
	if spec.Lease = &lease; deadLetter != "" {
		spec.MaxDeliveries = 1
	}
	a, err := r.CreateLeased(r.ctx, spec, 0)
	r.must(err)
	return leasedQueue{r, name, a}
}

func (q leasedQueue) put(m proto.LeasedMessage, body string) proto.LeasedReceipt {
	q.t.Helper()
	m.Body = []byte(body)
	receipt := q.Enqueue(q.ctx, q.stream, []proto.LeasedMessage{m})[0]
	q.must(receipt.Err.Err())
	return receipt
}

// take receives just those bodies, and waits only if it expects some.
func (q leasedQueue) take(lease proto.Lease, bodies ...string) []proto.LeasedDelivery {
	q.t.Helper()
	request := proto.LeaseRequest{Lease: lease, Max: 10}
	if len(bodies) > 0 {
		request.Wait = time.Minute
	}
	got, err := q.Lease(q.ctx, q.stream, request)
	q.must(err)
	if !slices.EqualFunc(got, bodies, func(d proto.LeasedDelivery, body string) bool { return string(d.Body) == body }) {
		q.t.Fatalf("received %+v from %s, want %q", got, q.name, bodies)
	}
	return got
}

func (q leasedQueue) wantVerdict(handle string, hideFor *time.Duration, want proto.Code) {
	q.t.Helper()
	if err := q.SettleLeases(q.ctx, q.stream, []proto.LeaseVerdict{{Handle: handle, HideFor: hideFor}})[0]; proto.CodeOf(err) != want {
		q.t.Fatalf("the verdict gave %v, want code %q", err, want)
	}
}

func (q leasedQueue) state() *proto.QueueState {
	info, err := q.QueueInfo(q.ctx, q.name)
	q.must(err)
	return info.State
}

func (q leasedQueue) awaitVisible(count uint64) {
	q.t.Helper()
	q.awaitText(fmt.Sprint(count), func() string { return fmt.Sprint(q.state().Groups[0].Pending) })
}

// move returns the task as it ended.
func (q leasedQueue) move(to string, want proto.MoveStatus) (task proto.MoveTask) {
	q.t.Helper()
	_, err := q.StartMove(q.ctx, q.stream, to, 0)
	q.must(err)
	q.awaitText(fmt.Sprint(want, " with 0 letters"), func() string {
		state := q.state()
		task = state.Moves[0]
		return fmt.Sprint(task.Status, " with ", state.Outbox.Letters, " letters")
	})
	return task
}

var (
	forAnHour = proto.Lease{For: time.Hour}
	forNoTime = proto.Lease{}
)

func TestWhatAHandleCanDoDependsOnTheKindOfQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	standard, fifo := r.newLeased("standard", "", proto.LeaseConfig{}), r.newLeased("q.fifo", "", proto.LeaseConfig{FIFO: true})
	standard.put(proto.LeasedMessage{}, "one")
	superseded, lapsed := standard.take(forNoTime, "one")[0].Handle, standard.take(forNoTime, "one")[0].Handle
	standard.wantVerdict(superseded, new(time.Hour), proto.CodeStale)
	standard.wantVerdict(lapsed, new(proto.MaxLease+time.Second), proto.CodeLimit)
	standard.wantVerdict(lapsed, new(time.Hour), "")
	standard.take(forAnHour)
	standard.wantVerdict(lapsed, nil, "")
	standard.wantVerdict(lapsed, nil, "")
	standard.wantVerdict(lapsed, new(time.Hour), proto.CodeFinished)

	fifo.put(proto.LeasedMessage{Group: "g"}, "one")
	fifo.wantVerdict(fifo.take(forNoTime, "one")[0].Handle, nil, proto.CodeStale)
	current := fifo.take(forAnHour, "one")[0].Handle
	for _, bad := range []string{"", lapsed, "B" + current[1:], current[:len(current)-1], current + "A"} {
		fifo.wantVerdict(bad, nil, proto.CodeBadHandle)
	}
	fifo.wantVerdict(current, nil, "")
}

func TestADuplicateHasTheOriginalsIDAndAReplayItsHandles(t *testing.T) {
	t.Parallel()
	q := newRig(t).newLeased("q.fifo", "", proto.LeaseConfig{FIFO: true, DedupPerGroup: true})
	original := q.put(proto.LeasedMessage{Group: "a", DedupID: "id"}, "first")
	if repeat := q.put(proto.LeasedMessage{Group: "a", DedupID: "id"}, "repeat"); repeat != original {
		t.Fatalf("the repeat gave %+v, want %+v", repeat, original)
	}
	q.put(proto.LeasedMessage{Group: "b", DedupID: "id"}, "other")

	attempt := proto.Lease{For: time.Hour, Attempt: "once"}
	first, again := q.take(attempt, "first", "other"), q.take(attempt, "first", "other")
	if d := first[0]; fmt.Sprint(again) != fmt.Sprint(first) || d.ID != original.ID || d.DedupID != "id" || d.Group != "a" {
		t.Fatalf("sent %+v, received %+v and then %+v", original, first, again)
	}
	q.wantVerdict(first[1].Handle, nil, "")
	q.take(attempt)
}

func TestAMessagesOwnDelayOfZeroBeatsItsQueues(t *testing.T) {
	t.Parallel()
	q := newRig(t).newLeased("q", "", proto.LeaseConfig{Delay: time.Hour})
	q.put(proto.LeasedMessage{}, "later")
	q.put(proto.LeasedMessage{Delay: new(time.Duration(0))}, "now")
	q.take(forAnHour, "now")
	q.put(proto.LeasedMessage{Delay: new(20 * time.Millisecond)}, "soon")
	q.take(forAnHour, "soon")
}

func TestLeasedDeadLettersWaitForTheirQueueAndMoveBack(t *testing.T) {
	t.Parallel()
	for _, fifo := range []bool{false, true} {
		r := newRig(t)
		source := r.newLeased("source", "dead", proto.LeaseConfig{FIFO: fifo})
		source.put(proto.LeasedMessage{Group: "g", DedupID: "1"}, "one")
		source.put(proto.LeasedMessage{Group: "g", DedupID: "2"}, "two")
		was := source.take(forNoTime, "one", "two")[0]
		source.take(forAnHour)
		r.awaitOutbox("source", 2, `no stream captures "$Q.dead"`)

		dead := r.newLeased("dead", "", proto.LeaseConfig{FIFO: fifo, Delay: time.Hour})
		dead.awaitVisible(2)
		d := dead.take(forNoTime, "one", "two")[0]
		if d.ID != was.ID || d.Count != 2 || d.DeadLetterOf != "source" || d.Group != "g" || (d.Sent != was.Sent) != fifo || (d.DedupID == d.ID) != fifo {
			t.Fatalf("%+v died, and became %+v", was, d)
		}

		if task := dead.move("", proto.MoveCompleted); task.Moved != 2 || task.Total != 2 {
			t.Fatalf("the task ended as %+v", task)
		}
		dead.take(forAnHour)
		if back := source.take(forAnHour, "one", "two")[0]; back.ID == was.ID || back.Count != 1 || back.DeadLetterOf != "" || back.Sent <= was.Sent {
			t.Fatalf("%+v came back as %+v", was, back)
		}
	}
}

func TestAMoveWithNowhereToGoFailsAndKeepsItsMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := r.newLeased("q.fifo", "", proto.LeaseConfig{FIFO: true})
	bodies := []string{"one", "two", "three"}
	for _, body := range bodies {
		q.put(proto.LeasedMessage{Group: "g", DedupID: body}, body)
	}
	for to, cause := range map[string]string{"": "not a dead letter", "missing": "not found"} {
		if task := q.move(to, proto.MoveFailed); task.Moved != 0 || !strings.Contains(task.Failure, cause) {
			t.Fatalf("the move to %q ended as %+v", to, task)
		}
		q.take(forNoTime, bodies...)
	}
	target := r.newLeased("target.fifo", "", proto.LeaseConfig{FIFO: true})
	q.move(target.name, proto.MoveCompleted)
	target.take(forAnHour, bodies...)
}

func TestAReceiveThatIsGivenUpKeepsNoMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	queue, err := r.CreateLeased(r.ctx, proto.QueueSpec{Name: "jobs", AckTimeout: time.Hour}, 0)
	r.must(err)
	r.must(r.Enqueue(r.ctx, queue, []proto.LeasedMessage{{Body: []byte("hello")}})[0].Err.Err())
	gone, cancel := context.WithCancel(r.ctx)
	cancel()
	request := proto.LeaseRequest{Max: 1, Wait: 20 * time.Second, Lease: proto.Lease{For: time.Hour}}
	for range 20 { // the cancellation races with the delivery
		_, err = r.Lease(gone, queue, request)
		r.wantRefused(err, proto.CodeUnavailable)
	}
	if got, err := r.Lease(r.ctx, queue, request); err != nil || len(got) != 1 || got[0].Count != 1 {
		t.Errorf("got %+v, %v, want the message for the first time", got, err)
	}
}
