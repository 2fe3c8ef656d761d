package store

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestTailingReadsOnlyTheNewRecord(t *testing.T) {
	disk, cache := &meter{FS: faultfs.New(1)}, NewCache(0)
	stores := make([]*Store, 4)
	for i := range stores {
		stores[i] = mustCreate(t, Options{FS: disk, Dir: fmt.Sprint("/streams/", i), Cache: cache})
		appendNumbered(stores[i], 10*pageRows)
	}
	for _, s := range stores {
		before := s.active.Length
		disk.bytes.Store(0)
		appendNumbered(s, 1)
		_, err := s.Get(s.Totals().LastSeq)
		check(t, err)
		equal(t, "bytes read for the last message", disk.bytes.Swap(0), s.active.Length-before)
		s.Ref(pageRows + 1)
		equal(t, "bytes read for an older row", disk.bytes.Load(), int64(s.active.outline.get().pages[1].frame.length))
	}
}

func TestOverwritingAKeyReadsOnePage(t *testing.T) {
	const keys, overwrites, mostPerPage = 20000, 200, 24 * pageRows
	disk := &meter{FS: faultfs.New(1)}
	s := mustCreate(t, Options{FS: disk, Dir: testDir, Cache: NewCache(128 << 10), SegmentBytes: 256 << 10})
	for i := range keys {
		s.Append(&proto.Message{Subject: fmt.Sprint("key.", i)}, 1)
	}
	for seq := uint64(1); seq <= keys; seq += 1000 { // loads every outline
		s.Ref(seq)
	}
	disk.bytes.Store(0)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(keys)[:overwrites] {
		name := fmt.Sprint("key.", i)
		s.Append(&proto.Message{Subject: name}, 1)
		oldest, _ := s.OldestOf(name)
		equal(t, "oldest", oldest.Seq, uint64(i+1))
		s.Remove(oldest.Seq)
	}
	if each := disk.bytes.Load() / overwrites; each > mostPerPage {
		t.Errorf("an overwrite read %d bytes", each)
	}
}

// With no cache, every page that a search visits is a read.
func TestLongHistoriesShareTheirSearches(t *testing.T) {
	skipIfShort(t)
	const subjects, limit = 2 * pageRows, maxListed + 6
	random := rand.New(rand.NewPCG(1, 1))
	for name, pick := range map[string]func(int) int{
		"in turn":   func(i int) int { return i % subjects },
		"at random": func(int) int { return random.IntN(subjects) },
	} {
		t.Run(name, func(t *testing.T) {
			disk := &meter{FS: faultfs.New(1)}
			s := mustCreate(t, Options{FS: disk, Dir: testDir, Cache: NewCache(0)})
			var histories [subjects][]uint64
			var searches, reads int64
			for i := 0; searches < 4*subjects; i++ {
				n := pick(i)
				name := fmt.Sprint("key.", n)
				if histories[n] = append(histories[n], s.Append(&proto.Message{Subject: name}, 1)); len(histories[n]) <= limit {
					continue
				}
				disk.reads.Store(0)
				oldest, _ := s.OldestOf(name)
				searches, reads = searches+1, reads+disk.reads.Load()
				equal(t, "oldest", oldest.Seq, histories[n][0])
				s.Remove(oldest.Seq)
				histories[n] = histories[n][1:]
			}
			// One is the page of the answer. Searching alone would take three.
			if 2*reads > 3*searches {
				t.Errorf("%d searches read %d pages", searches, reads)
			}
		})
	}
}

func TestPagesAreReadFromRecordsWhenTheIndexCannotBeWritten(t *testing.T) {
	fs := faultfs.New(1)
	fs.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.OpWrite && strings.HasSuffix(op.Path, indexSuffix) {
			return syscall.ENOSPC
		}
		return nil
	})
	o := Options{FS: fs, Dir: testDir, Cache: NewCache(0), SegmentBytes: 48 << 10}
	s := mustCreate(t, o)
	appendNumbered(s, 5*pageRows)
	want := imageOf(t, s)
	equal(t, "messages", len(want.Messages), 5*pageRows)
	checkpoint(t, s, 1)
	equal(t, "contents after reopening", imageOf(t, mustOpen(t, o)), want)
}

// A power cut may keep a page that was written for records that a restart dropped.
func TestLeftoverPageIsNotBelieved(t *testing.T) {
	fs := faultfs.New(1)
	o := Options{FS: fs, Dir: testDir}
	fill := func(s *Store, subject string) {
		for range pageRows + 1 {
			s.Append(&proto.Message{Subject: subject}, 1)
		}
	}
	fill(mustCreate(t, o), "old")
	path := filesOf(t, fs, indexSuffix)[0]
	leftover, err := vfs.ReadFile(fs, path)
	check(t, err)

	s := mustOpen(t, o)
	fill(s, "new")
	checkpoint(t, s, 1)
	want := imageOf(t, s)
	patch(t, fs, path, func(data []byte) { copy(data, leftover) })
	equal(t, "contents", imageOf(t, mustOpen(t, o)), want)
}
