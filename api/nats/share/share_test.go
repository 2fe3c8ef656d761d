package share

import (
	"slices"
	"testing"
)

func TestEachTenantLeavesRoomForTheNext(t *testing.T) {
	for _, unit := range []Amount{{Count: 1}, {Bytes: 10}} {
		size := Amount{16 * unit.Count, 16 * unit.Bytes}
		p, owners, got := NewPool(size), []Owner{"a", "b", "c", "d"}, make([]int, 4)
		for i, owner := range owners {
			for p.Take(owner, unit) {
				got[i]++
			}
		}
		if want := []int{12, 3, 1, 0}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		for i, owner := range owners {
			p.Give(owner, Amount{got[i] * unit.Count, got[i] * unit.Bytes})
		}
		if p.Free() != size || len(p.held) > 0 {
			t.Errorf("%+v is free, and %v held", p.Free(), p.held)
		}
	}
}

func TestAnOpenClusterHasItAll(t *testing.T) {
	p, one := NewPool(Amount{Count: 2}), Amount{Count: 1}
	for i := range 3 {
		if p.Take(Everyone, one) != (i < 2) {
			t.Errorf("take %d of 2", i+1)
		}
	}
}
