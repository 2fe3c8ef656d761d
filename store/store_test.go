package store

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/proto/subject"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

func TestBadOptionsAreRefused(t *testing.T) {
	_, err := Create(Options{FS: faultfs.New(1)})
	wantError(t, err, nil, "directory")
	_, _, _, err = Open(Options{FS: faultfs.New(1), Dir: testDir, SegmentBytes: 1 << 40})
	wantError(t, err, nil, "segment size")
}

func TestLargestMessageGetsItsOwnSegment(t *testing.T) {
	fs := faultfs.New(1)
	o := Options{FS: fs, Dir: testDir}
	s := mustCreate(t, o)
	large := proto.Message{Subject: "s", Body: bytes.Repeat([]byte{7}, proto.MaxMessageBytes-1)}
	appendNumbered(s, 1)
	seq := s.Append(&large, 2)
	appendNumbered(s, 1)
	equal(t, "segments", len(filesOf(t, fs, segmentSuffix)), 3)
	stored, err := s.Get(seq)
	check(t, err)
	equal(t, "body is the same", bytes.Equal(stored.Message.Body, large.Body), true)

	equal(t, "Append", s.Append(&proto.Message{Body: make([]byte, maxRecordBytes)}, 4), 0)
	wantError(t, s.Err(), nil, "limit")
}

func TestMessagesAreCopiedInAndOut(t *testing.T) {
	s := mustCreate(t, small(faultfs.New(1)))
	m := numbered(1)
	s.Append(m, 1)
	clear(m.Body)
	for range 2 { // from the write buffer, and then from a window
		for range 2 {
			stored, err := s.Get(1)
			check(t, err)
			equal(t, "message", &stored.Message, numbered(1))
			clear(stored.Message.Body)
		}
		s.Flush()
	}
}

func TestFlushIsOneWrite(t *testing.T) {
	fs := faultfs.New(1)
	s := mustCreate(t, Options{FS: fs, Dir: testDir})
	writes := countOps(fs, faultfs.OpWrite, segmentSuffix)
	appendNumbered(s, 1000)
	s.Flush()
	equal(t, "writes", writes.Load(), 1)
}

func TestHotPathsHardlyAllocate(t *testing.T) {
	const runs = 2000
	s := mustCreate(t, Options{FS: faultfs.New(1), Dir: testDir})
	m, f := numbered(1), subject.Filter{"orders.*"}
	allocations := func(do func(seq uint64)) int {
		seq := uint64(0)
		return int(testing.AllocsPerRun(runs, func() { seq++; do(seq) }))
	}
	equal(t, "Append", allocations(func(uint64) { s.Append(m, 1) }), 0)
	s.Flush()
	equal(t, "Next", allocations(func(seq uint64) { s.Next(seq, f) }), 0)
	equal(t, "Get", allocations(func(seq uint64) { _, err := s.Get(seq); check(t, err) }), 1)
	equal(t, "Remove", allocations(func(seq uint64) { s.Remove(seq) }), 0)
	equal(t, "messages left", s.Totals().Messages, 0)
}

// reopened returns a store with nothing cached, on a disk that counts reads.
func reopened(t *testing.T, segmentBytes int64, fill func(*Store)) (*Store, *meter) {
	disk := &meter{FS: faultfs.New(1)}
	o := Options{FS: disk, Dir: testDir, SegmentBytes: segmentBytes}
	s := mustCreate(t, o)
	fill(s)
	checkpoint(t, s, 1)
	check(t, s.Close())
	s = mustOpen(t, o)
	disk.reads.Store(0)
	return s, disk
}

func TestInterleavedReadersEachReadAhead(t *testing.T) {
	const readers, each = 4, 2000
	s, disk := reopened(t, 0, func(s *Store) { appendNumbered(s, readers*each) })
	for i := range uint64(each) {
		for reader := range uint64(readers) {
			seq := reader*each + i + 1
			stored, err := s.Get(seq)
			check(t, err)
			equal(t, "body", string(stored.Message.Body), string(numbered(seq).Body))
		}
	}
	if reads := disk.reads.Load(); reads > 6*readers+readers*each/pageRows {
		t.Errorf("%d messages took %d reads", readers*each, reads)
	}
}

func TestSubjectTableSparesTheSegments(t *testing.T) {
	const keys = 2000
	fill := func(s *Store) {
		for range 2 * maxListed {
			s.Append(&proto.Message{Subject: "early.one"}, 0)
		}
		for i := range keys {
			s.Append(&proto.Message{Subject: fmt.Sprint("key.", i)}, 0)
		}
		s.Append(&proto.Message{Subject: "late.one"}, 0)
	}
	const early, last = 2 * maxListed, 2*maxListed + keys + 1
	seqOf := func(ref Ref, _ bool) uint64 { return ref.Seq }
	for name, c := range map[string]struct {
		ask    func(*Store) uint64
		want   uint64
		tables int64
	}{
		"Next, literal, none":  {func(s *Store) uint64 { return seqOf(s.Next(early+1, subject.Filter{"early.one"})) }, 0, 0},
		"Next, wildcard, none": {func(s *Store) uint64 { return seqOf(s.Next(early+1, subject.Filter{"early.*"})) }, 0, 2},
		"Next, wildcard, far":  {func(s *Store) uint64 { return seqOf(s.Next(1, subject.Filter{"late.>"})) }, last, 2},
		"Last, wildcard, far":  {func(s *Store) uint64 { return seqOf(s.Last(subject.Filter{"early.*"})) }, early, 1},
		"OldestOf":             {func(s *Store) uint64 { return seqOf(s.OldestOf("late.one")) }, last, 1},
		"Count, wildcard":      {func(s *Store) uint64 { return s.Count(early+11, subject.Filter{"key.*"}) }, keys - 10, 0},
		"Count, deep":          {func(s *Store) uint64 { return s.Count(11, subject.Filter{"early.*"}) }, early - 10, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, disk := reopened(t, 4<<10, fill)
			equal(t, "answer", c.ask(s), c.want)
			if reads := disk.reads.Load(); reads > 2*c.tables { // an outline and a page
				t.Errorf("it made %d reads of %d segments", reads, len(s.segments))
			}
		})
	}
}

// A filter's verdicts on one page's subjects mean nothing on the next.
func TestFilterOverManySubjectsInOneSegment(t *testing.T) {
	s := mustCreate(t, Options{FS: faultfs.New(1), Dir: testDir})
	const subjects = 3 * len(verdicts{})
	for i := range subjects {
		s.Append(&proto.Message{Subject: fmt.Sprintf("key.%d.%d", i, i%2)}, 0)
	}
	want := uint64(2)
	for ref := range s.Scan(0, subject.Filter{"key.*.1"}) {
		equal(t, "sequence", ref.Seq, want)
		want += 2
	}
	equal(t, "end", want, uint64(subjects+2))
}

func TestSubjectsMayBeRemovedWhileListed(t *testing.T) {
	s := mustCreate(t, small(faultfs.New(1)))
	for i := range 500 {
		s.Append(&proto.Message{Subject: fmt.Sprint("key.", i)}, 0)
	}
	for state := range s.Subjects(nil) {
		_, ok := s.Remove(state.LastSeq)
		equal(t, "removed", ok, true)
	}
	equal(t, "totals", s.Totals(), Totals{FirstSeq: 501, LastSeq: 500})
}

func TestCacheBoundsManyStores(t *testing.T) {
	const cacheBytes = 16 << 10
	disk, cache := &meter{FS: faultfs.New(1)}, NewCache(cacheBytes)
	stores := make([]*Store, 50)
	for i := range stores {
		stores[i] = mustCreate(t, Options{FS: disk, Dir: fmt.Sprint("/streams/", i), Cache: cache, SegmentBytes: 1 << 10})
	}
	for round := 1; round <= 3; round++ {
		for _, s := range stores {
			appendNumbered(s, 10)
			equal(t, "messages", len(imageOf(t, s).Messages), 10*round)
			equal(t, "write buffer", s.buffer, nil)
		}
		if files, bytes := disk.open.Load(), cache.outlines.total+cache.tables.total+cache.windows.total; files > 4 || bytes > cacheBytes {
			t.Fatalf("%d files are open, and %d bytes cached", files, bytes)
		}
	}
	for _, s := range stores {
		check(t, s.Close())
		wantError(t, s.Err(), ErrClosed)
	}
	equal(t, "open files", disk.open.Load(), 0)
	equal(t, "cached bytes", cache.outlines.total+cache.tables.total+cache.windows.total, 0)
}

func TestCacheKeepsWhatIsInUse(t *testing.T) {
	p := pool[int]{limit: 3}
	slots := make([]slot[int], 10)
	for i := range slots {
		p.put(&slots[i], &i, 1)
		if slots[0].get() == nil {
			t.Fatalf("the value in use was evicted for number %d", i)
		}
	}
	equal(t, "an unused value", slots[1].get(), nil)
}
