package relay

import (
	"errors"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"

	"github.com/flotillamq/flotilla/proto"
)

func parcelOf(consumerSeqs ...uint64) *proto.Parcel {
	parcel := new(proto.Parcel)
	for _, seq := range consumerSeqs {
		parcel.Deliveries = append(parcel.Deliveries, proto.Delivery{ConsumerSeq: seq})
	}
	return parcel
}

func TestAFeedEndsAtTheFirstDoubt(t *testing.T) {
	const room = 4 * deliveryOverhead
	for name, test := range map[string]struct {
		second *proto.Parcel
		want   error
	}{
		"a gap":                      {parcelOf(4), errInterrupted},
		"a gap within a parcel":      {parcelOf(3, 5), errInterrupted},
		"a repeat":                   {parcelOf(2), errInterrupted},
		"a heartbeat from elsewhere": {&proto.Parcel{LastConsumerSeq: 3}, errInterrupted},
		"too much":                   {parcelOf(3, 4, 5), errNoRoom},
	} {
		budget, unconsumed := semaphore.NewWeighted(room), 3
		f := newFeed(budget, 0)
		for _, parcel := range []*proto.Parcel{parcelOf(1, 2), test.second, parcelOf(3)} {
			f.Deliver(parcel, func() { unconsumed-- })
		}
		l, err := f.next(t.Context())
		if len(l.deliveries) != 2 || !errors.Is(err, test.want) || unconsumed != 1 {
			t.Errorf("%s: got %d deliveries and %v, with %d parcels held", name, len(l.deliveries), err, unconsumed)
		}
		if f.release(l); unconsumed != 0 || !budget.TryAcquire(room) {
			t.Errorf("%s: not all was given back", name)
		}
	}
}

func TestAClosedFeedHoldsNothing(t *testing.T) {
	budget := semaphore.NewWeighted(2 * deliveryOverhead)
	f := newFeed(budget, 0)
	f.Deliver(parcelOf(1), func() {})
	f.close()
	f.Deliver(parcelOf(2), func() {})
	if !budget.TryAcquire(2 * deliveryOverhead) {
		t.Error("the budget is still in use")
	}
}

func TestAFeedLastsAsLongAsItsHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFeed(semaphore.NewWeighted(1), 7)
		f.Deliver(&proto.Parcel{LastConsumerSeq: 7}, func() {})
		if _, err := f.next(t.Context()); err != nil {
			t.Fatalf("a heartbeat gave %v", err)
		}
		if _, err := f.next(t.Context()); !errors.Is(err, errInterrupted) {
			t.Fatalf("silence gave %v", err)
		}
	})
}
