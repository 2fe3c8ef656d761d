package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// sparse stores so many messages under "rare", each after a gap, and returns their sequences.
func sparse(s *Store, count, gap int, key func(i int) int) (seqs []uint64) {
	for i := range count {
		for range gap {
			s.Append(&proto.Message{Subject: "common"}, 1)
		}
		seqs = append(seqs, s.Append(&proto.Message{Subject: fmt.Sprint("rare.", key(i))}, 1))
	}
	s.Flush()
	return seqs
}

// With no cache, every page that a search visits is a read.
func TestASparseReaderVisitsOnlyThePagesOfItsMessages(t *testing.T) {
	const count = 200
	disk := &meter{FS: faultfs.New(1)}
	s := mustCreate(t, Options{FS: disk, Dir: testDir, Cache: NewCache(0)})
	want := sparse(s, count, 2*pageRows, func(i int) int { return i })
	disk.reads.Store(0)
	var got []uint64
	for ref := range s.Scan(1, subject.Filter{"rare.*"}) {
		got = append(got, ref.Seq)
	}
	equal(t, "sequences", got, want)
	if reads := disk.reads.Load(); reads > count+count/10 {
		t.Errorf("%d messages took %d reads", count, reads)
	}
}

func TestATrailMissesNothingWhileTheStoreChanges(t *testing.T) {
	for name, key := range map[string]func(int) int{
		"more than a trail holds":          func(i int) int { return i % 100 },
		"a history that is not all listed": func(i int) int { return i % 5 * i % 40 },
	} {
		t.Run(name, func(t *testing.T) {
			s := mustCreate(t, Options{FS: faultfs.New(1), Dir: testDir, Cache: NewCache(8 << 20)})
			rare, gap := subject.Filter{"rare.*"}, firstBudget*(1+budgetGrowth)+1
			left := sparse(s, 2*maxTrail+100, gap, key)
			for from, step := uint64(1), 0; len(left) > 0; step++ {
				switch {
				case step%100 == 1 && len(left) > 2:
					s.Remove(left[1])
					left = slices.Delete(left, 1, 2)
				case step%100 == 2:
					left = append(left, sparse(s, 1, gap, key)...)
				case step == maxTrail+maxTrail/2:
					_, found := s.Next(from, subject.Filter{"other.*"})
					equal(t, "a match of another filter", found, false)
				}
				ref, _ := s.Next(from, rare)
				equal(t, "the next", ref.Seq, left[0])
				from, left = ref.Seq+1, left[1:]
			}
		})
	}
}
