package store

import (
	"encoding/binary"
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// closedStore returns a disk with two sealed segments and an active one.
func closedStore(t fataler) (*faultfs.FS, image) { return closedStoreUnder(t, noKey) }

func closedStoreUnder(t fataler, key string) (*faultfs.FS, image) {
	fs := faultfs.New(1)
	s := mustCreate(t, under(key, fs))
	appendNumbered(s, 15)
	s.Remove(8)
	checkpoint(t, s, 1)
	want := imageOf(t, s)
	check(t, s.Close())
	return fs, want
}

func sizeOf(t *testing.T, fs vfs.FS, path string) int64 {
	data, err := vfs.ReadFile(fs, path)
	check(t, err)
	return int64(len(data))
}

func truncate(t *testing.T, fs vfs.FS, path string, size int64) {
	check(t, directory{fs: fs}.use(path, func(f vfs.File) error { return f.Truncate(size) }))
}

// unreadable returns the messages that fail as damaged, and checks the rest.
func unreadable(t *testing.T, s *Store, want image) (seqs []uint64) {
	t.Helper()
	for _, stored := range want.Messages {
		got, err := s.Get(stored.Seq)
		if errors.Is(err, vfs.ErrDamaged) {
			seqs = append(seqs, stored.Seq)
			continue
		}
		check(t, err)
		equal(t, "message", got, stored)
	}
	check(t, s.Err())
	return seqs
}

func TestEveryFlippedByteIsNoticedOrHarmless(t *testing.T) {
	skipIfShort(t)
	intact, want := closedStoreUnder(t, drawKey(t))
	for _, path := range filesOf(t, intact, indexSuffix) {
		check(t, directory{fs: intact}.use(path, vfs.File.Sync)) // so that copies have it
	}
	for _, path := range filesOf(t, intact, "") {
		for offset := range sizeOf(t, intact, path) {
			fs := intact.PowerCut()
			check(t, fs.FlipBit(path, offset, uint(offset%8)))
			s, _, _, err := Open(small(fs))
			if err != nil {
				wantError(t, err, vfs.ErrDamaged, path)
				continue
			}
			equal(t, "totals", s.Totals(), want.Totals)
			if lost := unreadable(t, s, want); len(lost) > 1 {
				t.Fatalf("a flip at byte %d of %s cost messages %v", offset, path, lost)
			}
		}
	}
}

func TestFlippedBodyFailsOnlyItsMessage(t *testing.T) {
	for name, c := range map[string]struct {
		seq       uint64
		dropIndex bool
	}{"sealed": {3, false}, "sealed, with no index": {3, true}, "active": {14, false}} {
		t.Run(name, func(t *testing.T) {
			fs, want := closedStore(t)
			path, offset := search(t, fs, numbered(c.seq).Body)
			check(t, fs.FlipBit(path, offset, 0))
			if c.dropIndex {
				check(t, fs.RemoveAll(filesOf(t, fs, indexSuffix)[0]))
			}
			s := mustOpen(t, small(fs))
			equal(t, "unreadable", unreadable(t, s, want), []uint64{c.seq})
			_, err := s.Get(c.seq)
			wantError(t, err, vfs.ErrDamaged, path)

			// An erasure must neither stop at the damage nor make it look sound.
			s.Erase(c.seq + 1)
			checkpoint(t, s, 2)
			want.Messages = slices.DeleteFunc(want.Messages, func(m proto.Stored) bool { return m.Seq == c.seq+1 })
			equal(t, "unreadable after a rewrite", unreadable(t, s, want), []uint64{c.seq})
			equal(t, "hash", s.segments[s.segmentFrom(c.seq)].Hash, unknownHash)
		})
	}
}

func TestFlippedHeadFailsOnlyItsMessage(t *testing.T) {
	skipIfShort(t)
	key := drawKey(t)
	intact, want := closedStoreUnder(t, key)
	for _, path := range filesOf(t, intact, indexSuffix) {
		check(t, intact.RemoveAll(path))
	}
	check(t, intact.SyncDir(testDir))
	for segment, seq := range map[int]uint64{0: 1, 2: 13} {
		head := fixedHeadSize + 1 + len(numbered(seq).Subject)
		if key != noKey {
			head += seal.Overhead
		}
		for bit := range 8 * head {
			fs := intact.PowerCut()
			check(t, fs.FlipBit(filesOf(t, fs, segmentSuffix)[segment], int64(vfs.HeaderSize+bit/8), uint(bit%8)))
			s := mustOpen(t, small(fs))
			equal(t, "unreadable", unreadable(t, s, want), []uint64{seq})
			ref, _ := s.Remove(seq)
			equal(t, "subject removed", ref.Subject, numbered(seq).Subject)
			appendNumbered(s, 1)
			equal(t, "messages", len(imageOf(t, s).Messages), len(want.Messages))
		}
	}
}

func TestWipedHeadInTheActiveSegment(t *testing.T) {
	fs, want := closedStore(t)
	path := filesOf(t, fs, segmentSuffix)[2]
	patch(t, fs, path, func(data []byte) { clear(data[vfs.HeaderSize:][:fixedHeadSize]) })
	equal(t, "unreadable with an index", unreadable(t, mustOpen(t, small(fs)), want), []uint64{13})

	check(t, fs.RemoveAll(filesOf(t, fs, indexSuffix)[2]))
	s := mustOpen(t, small(fs))
	appendNumbered(s, 1)
	want.Messages = append(want.Messages, proto.Stored{Seq: 16, Time: 16, Message: *numbered(16)})
	equal(t, "unreadable without", unreadable(t, s, want), []uint64{13, 14, 15})
	equal(t, "Next", both(s.Next(13, nil)), maybe{})
	wantError(t, s.Err(), vfs.ErrDamaged, path)
}

func TestRewriteLeavesADamagedSegmentAlone(t *testing.T) {
	fs, _ := closedStore(t)
	path, offset := search(t, fs, numbered(5).Body)
	check(t, fs.FlipBit(path, offset, 0))
	s := mustOpen(t, small(fs))
	before := s.segments[0].content
	removeRange(s, 1, 4)
	checkpoint(t, s, 2)
	equal(t, "content", s.segments[0].content, before)
	equal(t, "reclaimable", s.Reclaimable(), 0)

	s.Remove(5)
	checkpoint(t, s, 3)
	equal(t, "records once the damaged one has gone", s.segments[0].Records, 1)
	equal(t, "messages", len(imageOf(t, s).Messages), 9)
}

func TestRewriteLeavesAnUnreadableSegmentAlone(t *testing.T) {
	fs, _ := closedStore(t)
	s := mustOpen(t, small(fs))
	removeRange(s, 2, 6)
	truncate(t, fs, s.segments[0].path, vfs.HeaderSize)
	checkpoint(t, s, 2)
	equal(t, "records", s.segments[0].Records, 6)
	equal(t, "reclaimable", s.Reclaimable(), 0)
}

func TestBadIndexIsRebuilt(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *faultfs.FS, []string){
		"missing": func(t *testing.T, fs *faultfs.FS, paths []string) { check(t, fs.RemoveAll(paths[0])) },
		"short":   func(t *testing.T, fs *faultfs.FS, paths []string) { truncate(t, fs, paths[0], 60) },
		"flipped": func(t *testing.T, fs *faultfs.FS, paths []string) { check(t, fs.FlipBit(paths[0], 70, 1)) },
		"newer": func(t *testing.T, fs *faultfs.FS, paths []string) {
			patch(t, fs, paths[0], func(data []byte) {
				copy(data, vfs.Format{Magic: indexFormat.Magic, Version: 2}.AppendHeader(nil, vfs.Salt{}))
			})
		},
		"pages out of order": func(t *testing.T, fs *faultfs.FS, paths []string) {
			dir := small(fs).directory()
			m, err := dir.readManifest()
			check(t, err)
			first, err := dir.segmentFile(m.Segments[0])
			check(t, err)
			tables, err := dir.readListing(first)
			check(t, err)
			dir.writeIndex(first, append(tables, tables...))
		},
		"another": func(t *testing.T, fs *faultfs.FS, paths []string) { check(t, fs.Rename(paths[1], paths[0])) },
	} {
		t.Run(name, func(t *testing.T) {
			fs, want := closedStore(t)
			paths := filesOf(t, fs, indexSuffix)
			original, err := vfs.ReadFile(fs, paths[0])
			check(t, err)
			spoil(t, fs, paths)
			equal(t, "contents", imageOf(t, mustOpen(t, small(fs))), want)
			rebuilt, err := vfs.ReadFile(fs, paths[0])
			check(t, err)
			equal(t, "index", rebuilt, original)
		})
	}
}

func essentialFiles(t *testing.T, fs vfs.FS) []string {
	return slices.Concat(filesOf(t, fs, segmentSuffix), filesOf(t, fs, stateSuffix), filesOf(t, fs, manifestName))
}

func TestShortOrMissingFileIsNamed(t *testing.T) {
	intact, _ := closedStore(t)
	for _, path := range essentialFiles(t, intact) {
		for _, size := range []int64{sizeOf(t, intact, path) - 1, vfs.HeaderSize, 0, -1} {
			fs := intact.PowerCut()
			if size < 0 {
				check(t, fs.RemoveAll(path))
			} else {
				truncate(t, fs, path, size)
			}
			_, _, _, err := Open(small(fs))
			wantError(t, err, vfs.ErrDamaged, path)
		}
	}
	_, _, _, err := Open(small(faultfs.New(1)))
	wantError(t, err, vfs.ErrDamaged, manifestName, "missing")
}

func TestSegmentCutShortUnderAnOpenStore(t *testing.T) {
	fs, want := closedStore(t)
	s := mustOpen(t, small(fs))
	path := filesOf(t, fs, segmentSuffix)[0]
	truncate(t, fs, path, sizeOf(t, fs, path)-1)
	equal(t, "unreadable", unreadable(t, s, want), []uint64{6})
}

// patch changes a file in place.
func patch(t *testing.T, fs vfs.FS, path string, change func(data []byte)) {
	data, err := vfs.ReadFile(fs, path)
	check(t, err)
	change(data)
	check(t, directory{fs: fs}.write(path, data, true))
}

func wantNewer(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, proto.ErrNewerFormat)
	if errors.Is(err, vfs.ErrDamaged) {
		t.Fatalf("a newer format was taken for damage: %v", err)
	}
}

func TestNewerFormatIsNotDamage(t *testing.T) {
	intact, _ := closedStore(t)
	t.Run("version", func(t *testing.T) {
		for _, path := range essentialFiles(t, intact) {
			fs := intact.PowerCut()
			patch(t, fs, path, func(data []byte) {
				copy(data, vfs.Format{Magic: string(data[:8]), Version: 2}.AppendHeader(nil, vfs.Salt{}))
			})
			_, _, _, err := Open(small(fs))
			wantNewer(t, err)
		}
	})
	t.Run("manifest field", func(t *testing.T) {
		fs := intact.PowerCut()
		check(t, manifestFormat.Write(fs, filesOf(t, fs, manifestName)[0], proto.Encode(map[int]int{99: 1})))
		_, _, _, err := Open(small(fs))
		wantNewer(t, err)
	})
	t.Run("record flag", func(t *testing.T) {
		fs := intact.PowerCut()
		patch(t, fs, filesOf(t, fs, segmentSuffix)[0], func(data []byte) {
			head := data[vfs.HeaderSize:][:fixedHeadSize+1+len(numbered(1).Subject)]
			head[32] |= 1 << 3
			binary.LittleEndian.PutUint32(head, vfs.Checksum(0, head[4:]))
		})
		_, err := mustOpen(t, small(fs)).Get(1)
		wantNewer(t, err)
	})
}

func TestFailedWriteStopsTheStore(t *testing.T) {
	fs, want := closedStore(t)
	s := mustOpen(t, small(fs))
	capacity := fs.Used()
	fs.SetCapacity(capacity)
	appendNumbered(s, 1)
	wantError(t, s.Err(), syscall.ENOSPC)
	fs.SetCapacity(2 * capacity)

	equal(t, "Append", s.Append(numbered(1), 1), 0)
	equal(t, "Skip", s.Skip(1), 0)
	equal(t, "Totals", s.Totals(), Totals{})
	equal(t, "Count", s.Count(0, nil), 0)
	equal(t, "SeqAtTime", s.SeqAtTime(1), 0)
	equal(t, "SubjectCount", s.SubjectCount("orders.1"), 0)
	equal(t, "Subjects", slices.Collect(s.Subjects(nil)), nil)
	equal(t, "Deleted", slices.Collect(s.Deleted()), nil)
	for _, got := range []maybe{
		both(s.Ref(1)), both(s.Next(1, nil)), both(s.Last(nil)), both(s.OldestOf("orders.1")),
		both(s.Remove(1)), both(s.Erase(1)),
	} {
		equal(t, "lookup", got, maybe{})
	}
	_, err := s.Get(1)
	wantError(t, err, syscall.ENOSPC)

	check(t, s.Close())
	equal(t, "contents after reopening", imageOf(t, mustOpen(t, small(fs))), want)
}
