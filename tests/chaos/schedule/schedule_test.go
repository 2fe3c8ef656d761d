package schedule

import (
	"reflect"
	"testing"
)

const seeds = 200

func TestAScheduleDependsOnItsSeedAlone(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds) {
		s, again := New(seed), New(seed)
		if !reflect.DeepEqual(s, again) || !reflect.DeepEqual(s.Round(2), again.Round(2)) {
			t.Fatalf("seed %d gave two schedules", seed)
		}
		if reflect.DeepEqual(s.Round(1), s.Round(2)) || reflect.DeepEqual(s.Round(1), New(seed+1).Round(1)) {
			t.Fatalf("the first round of seed %d recurs", seed)
		}
	}
}

func TestAnActDestroysOnceAndBeforeMembersChange(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds) {
		for _, act := range New(seed).Round(1) {
			fragile := false
			for _, step := range act {
				if step.Fault.Destroys() && fragile {
					t.Fatalf("seed %d may destroy a majority: %+v", seed, act)
				}
				fragile = fragile || step.Fault.Destroys() || step.Fault == Move || step.Fault == Scale || step.Fault == ReplaceNode
			}
		}
	}
}

func TestEveryFaultOccurs(t *testing.T) {
	t.Parallel()
	occurs := map[Fault]bool{}
	for seed := range uint64(seeds) {
		for _, act := range New(seed).Round(1) {
			for _, step := range act {
				occurs[step.Fault] = true
			}
		}
	}
	for _, l := range append([]lane{rotation, damage, membership[5]}, lanes...) {
		for _, fault := range l.faults {
			if !occurs[fault] {
				t.Errorf("%d seeds have no %s", seeds, fault)
			}
		}
	}
}
