package store

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/seal"
	"github.com/flotillamq/flotilla/store/vfs"
	"github.com/flotillamq/flotilla/store/vfs/faultfs"
)

// markers are in the subjects, the bodies and the owner's state of the tests' stores.
var markers = []string{"orders.", "the body of", "state at"}

func wantNoMarkers(t *testing.T, fs vfs.FS) {
	t.Helper()
	for _, marker := range markers {
		path, _ := search(t, fs, []byte(marker))
		equal(t, "file that holds "+marker, path, "")
	}
}

func wantOnlyKey(t fataler, o Options) {
	t.Helper()
	counts := make(map[seal.KeyID]int)
	check(t, CountKeys(o, counts))
	equal(t, "keys in use", slices.Collect(maps.Keys(counts)), []seal.KeyID{o.Keys.Current()})
	for _, path := range filesOf(t, o.FS, "") {
		if key, err := vfs.KeyOf(o.FS, path); !strings.HasSuffix(path, indexSuffix) || err == nil { // an index may be torn
			check(t, err)
			equal(t, "key of "+path, key, o.Keys.Current())
		}
	}
}

// rekeyAll takes checkpoints at an index until no file is outdated.
func rekeyAll(t fataler, s *Store, index uint64) {
	t.Helper()
	for round := 0; s.Rekey() > 0; round++ {
		if round == 1000 {
			t.Fatalf("%d files stay outdated", s.Rekey())
		}
		checkpoint(t, s, index)
	}
}

// only gives a ring with one key and no other.
func only(key string, fs vfs.FS) Options {
	o := small(fs)
	if o.Keys = nil; key != noKey {
		o.Keys = seal.NewRing([]byte(key))
	}
	return o
}

func contentsOf(s *Store) (all []content) {
	for _, seg := range s.segments {
		all = append(all, seg.content)
	}
	return all
}

func snapshotOf(t *testing.T, fs vfs.FS) map[string][]byte {
	files := make(map[string][]byte)
	for _, path := range filesOf(t, fs, "") {
		files[path], _ = vfs.ReadFile(fs, path)
	}
	return files
}

func TestEncryptionHidesEveryFieldAndChangesNoCount(t *testing.T) {
	fs := faultfs.New(1)
	plain, encrypted := mustCreate(t, small(faultfs.New(2))), mustCreate(t, under(oldKey, fs))
	for _, s := range []*Store{plain, encrypted} {
		appendNumbered(s, 20)
		s.Append(&proto.Message{Subject: "a", Header: []byte("the header"), ID: "the message id", OrderKey: "the order key"}, 21)
		s.SetCompression(true)
		s.Append(repetitive(22), 22)
		removeRange(s, 7, 11)
		checkpoint(t, s, 1)
	}
	wantNoMarkers(t, fs)
	for _, field := range []string{"the header", "the message id", "the order key"} {
		path, _ := search(t, fs, []byte(field))
		equal(t, "file that holds "+field, path, "")
	}
	equal(t, "segments", contentsOf(encrypted), contentsOf(plain))
	equal(t, "contents", imageOf(t, mustOpen(t, only(oldKey, fs))), imageOf(t, plain))

	var exported []proto.Stored
	contents, err := encrypted.Export().Contents()
	check(t, err)
	check(t, contents.Messages(func(m proto.Stored) error {
		exported = append(exported, m)
		return nil
	}))
	equal(t, "exported messages", exported, imageOf(t, plain).Messages)
}

func TestAMissingKeyIsNotDamageAndChangesNothing(t *testing.T) {
	export := newReplicas(t).export
	for name, prepare := range map[string]func(*faultfs.FS){
		"every file": func(*faultfs.FS) {},
		"only segments": func(fs *faultfs.FS) {
			s := mustOpen(t, under(newKey, fs))
			checkpoint(t, s, 2)
			appendNumbered(s, 9) // for Open to roll back
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs, _ := closedStoreUnder(t, oldKey)
			prepare(fs)
			before := snapshotOf(t, fs)
			for _, o := range []Options{only(noKey, fs), only(newKey, fs)} {
				_, _, _, openErr := Open(o)
				_, _, receiveErr := transfer(export, o, new(tap))
				for _, err := range []error{CheckKeys(o), openErr, receiveErr} {
					wantPeersFault(t, err, testDir)
					wantError(t, err, seal.ErrKey)
				}
			}
			wantError(t, CheckKeys(only(newKey, fs)), seal.ErrKey, seal.IDOf([]byte(oldKey)).String())
			equal(t, "files", snapshotOf(t, fs), before)

			check(t, fs.FlipBit(filesOf(t, fs, manifestName)[0], 60, 0))
			wantError(t, CheckKeys(only(newKey, fs)), seal.ErrKey, testDir)
			_, _, err := transfer(export, only(newKey, fs), new(tap))
			wantError(t, err, seal.ErrKey)
			check(t, CheckKeys(small(fs)))
		})
	}
}

func TestARecordThatWasTamperedWithIsDamage(t *testing.T) {
	for name, change := range map[string]func(second, third *record, other []byte){
		"flipped payload":  func(r, _ *record, _ []byte) { r.payload[20]++ },
		"changed size":     func(r, _ *record, _ []byte) { r.head[28]++ },
		"another's body":   func(r, third *record, _ []byte) { copy(r.payload, third.payload) },
		"another's record": func(r, third *record, _ []byte) { copy(r.subject, third.subject); copy(r.payload, third.payload) },
		"another file's":   func(r, _ *record, other []byte) { copy(r.head[:r.length], other[vfs.HeaderSize+r.length:]) },
	} {
		t.Run(name, func(t *testing.T) {
			fs, want := closedStoreUnder(t, oldKey)
			twin, _ := closedStoreUnder(t, oldKey)
			path := filesOf(t, fs, segmentSuffix)[0]
			patch(t, fs, path, func(data []byte) {
				var records [3]record
				for i, offset := 0, vfs.HeaderSize; i < len(records); i, offset = i+1, offset+records[i].length {
					check(t, records[i].parse(data[offset:]))
				}
				change(&records[1], &records[2], snapshotOf(t, twin)[path])
				setChecksums(records[1].head, records[1].payload)
			})
			s := mustOpen(t, small(fs))
			equal(t, "unreadable", unreadable(t, s, want), []uint64{2})
			wantError(t, scrub(t, s), vfs.ErrDamaged, path, "authentication")
		})
	}
}

func TestRekeyKeepsEachSegmentsContent(t *testing.T) {
	fs := faultfs.New(1)
	o := small(fs)
	s := mustCreate(t, o)
	appendNumbered(s, 60) // more than one checkpoint copies
	s.Remove(8)
	checkpoint(t, s, 1)
	segments, want := contentsOf(s), imageOf(t, s)
	equal(t, "outdated files at first", s.Rekey(), 0)
	for _, key := range []string{oldKey, newKey, noKey} {
		rotate(o.Keys, key)
		rekeyAll(t, s, 1)
		if wantOnlyKey(t, o); key != noKey {
			wantNoMarkers(t, fs)
		}
		equal(t, "segments", contentsOf(s), segments)
		equal(t, "contents", imageOf(t, s), want)
		equal(t, "contents with that key alone", imageOf(t, mustOpen(t, only(key, fs.PowerCut()))), want)
		check(t, scrub(t, s))
	}
}

func TestAppendsNeverGoUnderAnOutdatedKey(t *testing.T) {
	fs, _ := closedStore(t)
	s := mustOpen(t, under(oldKey, fs))
	appendNumbered(s, 10)
	path, _ := search(t, fs, numbered(16).Body)
	equal(t, "file with a new message", path, "")
	equal(t, "where the next whole segment starts", s.segments[4].FirstSeq, 19)
}

func TestRekeyWaitsForADamagedMessage(t *testing.T) {
	fs, want := closedStoreUnder(t, oldKey)
	check(t, fs.FlipBit(filesOf(t, fs, segmentSuffix)[0], vfs.HeaderSize+100, 0))
	o := under(newKey, fs)
	s := mustOpen(t, o)
	rekeyAll(t, s, 1)
	equal(t, "unreadable", unreadable(t, s, want), []uint64{1})
	wantError(t, CheckKeys(only(newKey, fs)), seal.ErrKey)
	s.Remove(1)
	rekeyAll(t, s, 2)
	wantOnlyKey(t, o)
}

func TestErasureCarriesDamageToAnotherKey(t *testing.T) {
	for _, keys := range [][2]string{{noKey, newKey}, {oldKey, newKey}, {oldKey, noKey}} {
		fs, want := closedStoreUnder(t, keys[0])
		check(t, fs.FlipBit(filesOf(t, fs, segmentSuffix)[0], vfs.HeaderSize+80, 0))
		s := mustOpen(t, under(keys[1], fs))
		s.Erase(2)
		checkpoint(t, s, 2)
		want.Messages = slices.Delete(want.Messages, 1, 2)
		check(t, fs.RemoveAll(s.dir.file(s.segments[0].ID, indexSuffix)))
		s = mustOpen(t, small(fs))
		equal(t, "unreadable", unreadable(t, s, want), []uint64{1})
		s.Remove(1)
		checkpoint(t, s, 3)
		check(t, scrub(t, s))
	}
}

func TestPowerCutAnywhereInARotation(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, from := range []string{noKey, oldKey} {
		fs, want := closedStoreUnder(t, from)
		during, after := cutEverywhere(fs, func() { rekeyAll(t, mustOpen(t, under(newKey, fs)), 1) })
		for _, disk := range during {
			o := under(newKey, disk)
			s := mustOpen(t, o)
			rekeyAll(t, s, 1)
			equal(t, "contents", imageOf(t, s), want)
			wantNoMarkers(t, disk)
			check(t, CheckKeys(only(newKey, disk)))
			wantOnlyKey(t, o)
		}
		// Files whose deletion was not durable may be back, and need no key.
		for _, disk := range after {
			check(t, CheckKeys(only(newKey, disk)))
			equal(t, "contents without the old key", imageOf(t, mustOpen(t, only(newKey, disk))), want)
			wantNoMarkers(t, disk)
		}
	}
}

// writeSpy notes whether a marker is ever written.
type writeSpy struct {
	vfs.FS
	leaked map[string]bool
}

func (w writeSpy) Open(path string) (vfs.File, error) {
	file, err := w.FS.Open(path)
	return spiedFile{file, w, path}, err
}

func (w writeSpy) Create(path string) (vfs.File, error) {
	file, err := w.FS.Create(path)
	return spiedFile{file, w, path}, err
}

type spiedFile struct {
	vfs.File
	spy  writeSpy
	path string
}

func (f spiedFile) WriteAt(b []byte, offset int64) (int, error) {
	if slices.ContainsFunc(markers, func(m string) bool { return bytes.Contains(b, []byte(m)) }) {
		f.spy.leaked[filepath.Base(f.path)] = true
	}
	return f.File.WriteAt(b, offset)
}

func TestTransferAndRepairNeedNoSharedKey(t *testing.T) {
	for _, keys := range [][2]string{{noKey, newKey}, {oldKey, noKey}, {oldKey, newKey}} {
		t.Run(strings.Join(keys[:], " to "), func(t *testing.T) {
			leader := mustCreate(t, only(keys[0], faultfs.New(1)))
			appendNumbered(leader, leaderMessages)
			checkpoint(t, leader, 2)
			fs := faultfs.New(2)
			spy := writeSpy{fs, make(map[string]bool)}
			to := only(keys[1], spy)
			follower := mustCreate(t, to)
			appendNumbered(follower, 15)
			checkpoint(t, follower, 1)
			check(t, follower.Close())
			equal(t, "messages sent", mustTransfer(t, leader.Export(), to).bodies(), leaderMessages-sharedMessages)

			check(t, errors.Join(fs.FlipBit(filesOf(t, fs, segmentSuffix)[1], 200, 0), fs.RemoveAll(filesOf(t, fs, manifestName)[0])))
			equal(t, "messages sent in a repair", mustTransfer(t, leader.Export(), to).bodies(), 6)
			follower = mustOpen(t, to)
			equal(t, "contents", imageOf(t, follower), imageOf(t, leader))
			check(t, scrub(t, follower))
			if wantOnlyKey(t, to); keys[1] != noKey {
				equal(t, "files written in plain", slices.Collect(maps.Keys(spy.leaked)), nil)
			}
		})
	}
}

func TestABrokenTransferResumesOnlyUnderTheSameKey(t *testing.T) {
	r := newReplicas(t)
	whole := mustTransfer(t, r.export, small(faultfs.New(1)))
	fs := faultfs.New(2)
	check(t, mustCreate(t, under(oldKey, fs)).Close())
	_, _, err := transfer(r.export, under(oldKey, fs), &tap{cutAt: len(whole.sent) / 2})
	wantError(t, err, nil)
	equal(t, "messages sent", mustTransfer(t, r.export, under(oldKey, fs.PowerCut())).bodies(), leaderMessages-12)
	equal(t, "messages sent under another", mustTransfer(t, r.export, under(newKey, fs.PowerCut())).bodies(), leaderMessages)

	o := under(newKey, fs)
	rekeyAll(t, mustOpen(t, o), 0)
	wantOnlyKey(t, o)
}

func BenchmarkAppend(b *testing.B) {
	for _, key := range []string{noKey, newKey} {
		b.Run(key, func(b *testing.B) {
			o := only(key, vfs.Disk{})
			o.Dir, o.SegmentBytes = b.TempDir(), 0
			s, m := mustCreate(b, o), &proto.Message{Subject: "orders.new", Body: make([]byte, 1<<10)}
			defer s.Close()
			b.ReportAllocs()
			for b.Loop() {
				if seq := s.Append(m, 1); seq%(1<<16) == 0 {
					s.Clear()
				} else if seq%64 == 0 {
					s.Flush()
				}
			}
			check(b, s.Err())
		})
	}
}
