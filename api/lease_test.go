package api_test

import (
	"context"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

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
