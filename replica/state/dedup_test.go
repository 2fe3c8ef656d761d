package state

import (
	"hash/maphash"
	"math"
	"strconv"
	"testing"

	"github.com/flotillamq/flotilla/proto"
)

// collidingIDs finds two ids with one hash, which takes about 80,000 tries.
func collidingIDs() (a, b string) {
	tried := map[uint32]string{}
	for i := 0; ; i++ {
		id := strconv.Itoa(i)
		hash := uint32(maphash.String(idSeed, id))
		if other, taken := tried[hash]; taken {
			return other, id
		}
		tried[hash] = id
	}
}

func TestIDsWithOneHashAreToldApart(t *testing.T) {
	a, b := collidingIDs()
	d := dedup{front: math.MaxUint32 - 3} // places wrap after the first
	want := func(seqOfA, seqOfB uint64) {
		t.Helper()
		for id, want := range map[string]uint64{a: seqOfA, b: seqOfB} {
			if seq, found := d.find(id); seq != want || found != (want != 0) {
				t.Fatalf("id %s has sequence %d (found: %t), want %d", id, seq, found, want)
			}
		}
	}
	d.add(proto.RecentID{ID: a, Seq: 1, Time: 1})
	want(1, 0)
	d.add(proto.RecentID{ID: b, Seq: 2, Time: 2})
	want(1, 2)
	d.forgetUpTo(1)
	want(0, 2)
	d.add(proto.RecentID{ID: a, Seq: 3, Time: 3})
	want(3, 2)
	d.forgetUpTo(2)
	want(3, 0)
}
