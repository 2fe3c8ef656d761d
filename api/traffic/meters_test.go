package traffic

import (
	"reflect"
	"testing"
	"time"

	"github.com/flotillamq/flotilla/proto"
)

func TestADeletedTenantStaysInTheTotalsAlone(t *testing.T) {
	var all Meters
	for _, account := range []string{"kept", "deleted"} {
		m := all.Of(account, proto.DoorNATS)
		m.Connected()
		m.Accepted(64)
		m.Accepted(65)
		m.Committed(time.Minute)
		m.Delivered(3, 30)
		m.Failed(proto.CodeNoRoom)
		m.RateLimited()
	}
	all.Of("kept", proto.DoorSQS).Accepted(1)
	all.Retire("deleted")

	want := Reading{Waited: 2 * time.Minute, Connections: 1, RateLimited: 2, Failures: map[proto.Code]uint64{proto.CodeNoRoom: 2}}
	want.Traffic = proto.Traffic{MessagesIn: 4, BytesIn: 258, MessagesOut: 6, BytesOut: 60}
	want.Sizes[0], want.Sizes[1], want.Latencies[len(proto.LatencyBounds)] = 2, 2, 2
	for range 2 { // a reading must change nothing
		if got := all.ByDoor()[proto.DoorNATS]; !reflect.DeepEqual(got, want) {
			t.Errorf("the total is %+v, want %+v", got, want)
		}
	}
	if kept, deleted := all.Activity("kept"), all.Activity("deleted"); kept.Traffic.MessagesIn != 3 || deleted != (proto.Activity{}) {
		t.Errorf("the tenants have %+v and %+v", kept, deleted)
	}
}

func BenchmarkCountingAPublish(b *testing.B) {
	m := new(Meter)
	b.ReportAllocs()
	for b.Loop() {
		arrived := time.Now()
		m.Accepted(1024)
		m.Committed(time.Since(arrived))
	}
}
