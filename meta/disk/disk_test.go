package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/proto"
	"github.com/flotillamq/flotilla/store/vfs"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func entries(from, to, term uint64) (logs []*raft.Log) {
	for i := from; i <= to; i++ {
		logs = append(logs, &raft.Log{Index: i, Term: term, Data: fmt.Appendf(nil, "entry-%d", i)})
	}
	return logs
}

// newStore returns a store with entries 1 to 5, of term 1.
func newStore(t *testing.T) *Store {
	t.Helper()
	s, err := Create(Options{FS: vfs.Disk{}, Dir: t.TempDir(), OnFailure: func(err error) { t.Error(err) }}, entries(1, 5, 1))
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func reopen(t *testing.T, s *Store) *Store {
	t.Helper()
	check(t, s.Close())
	s, err := Open(s.options)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func saveSnapshot(s *Store, index, term uint64) error {
	return saveState(s, index, term, (&state.Snapshot{Applied: index}).Encode())
}

func saveState(s *Store, index, term uint64, encoded []byte) error {
	config := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}}
	sink, err := s.Create(raft.SnapshotVersionMax, index, term, config, 1, nil)
	if err != nil {
		return err
	}
	_, err = sink.Write(encoded)
	return errors.Join(err, sink.Close())
}

func describe(s *Store) string {
	first, last := s.bounds()
	encoded, committed := s.Committed()
	snapshot := string(encoded)
	if restored, err := state.Restore(encoded); err == nil {
		snapshot = fmt.Sprint("state-", restored.Applied())
	}
	text := fmt.Sprintf("log %d-%d vote %v snapshot %q replay", first, last, s.Vote(), snapshot)
	for _, e := range committed {
		text += fmt.Sprintf(" %s@%d", e.Data, e.Term)
	}
	return text
}

func wantStore(t *testing.T, s *Store, want string) {
	t.Helper()
	if got := describe(s); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func TestEverythingSurvivesAReopen(t *testing.T) {
	s := newStore(t)
	check(t, s.SetVote(Vote{Term: 3, VoteTerm: 2, Candidate: "b"}))
	check(t, s.DeleteRange(5, 5))
	check(t, s.StoreLogs(entries(5, 900, 2))) // many pages, so that a deletion spans some
	check(t, s.DeleteRange(8, 900))
	check(t, saveSnapshot(s, 3, 1))
	check(t, s.DeleteRange(1, 2))
	check(t, s.MarkCommitted(5))
	check(t, s.MarkCommitted(4))
	const want = `log 3-7 vote {3 2 b} snapshot "state-3" replay entry-4@1 entry-5@2`
	wantStore(t, s, want)
	s = reopen(t, s)
	wantStore(t, s, want)
	if list, _ := s.List(); len(list) != 1 || list[0].Index != 3 || list[0].Configuration.Servers[0].ID != "a" {
		t.Errorf("snapshots: %+v", list)
	}
}

func TestLogAllowsNoGap(t *testing.T) {
	s := newStore(t)
	if s.StoreLogs(entries(7, 7, 1)) == nil || s.StoreLogs(entries(5, 5, 2)) == nil || s.DeleteRange(2, 3) == nil {
		t.Errorf("now %s", describe(s))
	}
}

func TestInstalledSnapshotStandsInForItsEntry(t *testing.T) {
	s := newStore(t)
	check(t, saveSnapshot(s, 20, 4))
	check(t, s.DeleteRange(1, 5))
	check(t, s.StoreLogs(entries(21, 22, 5)))
	s = reopen(t, s)

	var e raft.Log
	if err := s.GetLog(20, &e); err != nil || e.Term != 4 {
		t.Errorf("at the snapshot's index: %+v, %v", e, err)
	}
	if err := s.GetLog(19, &e); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("before it: %v", err)
	}
	if !s.Covers(10, 2) || !s.Covers(22, 5) || s.Covers(22, 6) || s.Covers(23, 5) {
		t.Error("Covers is wrong")
	}
	if saveSnapshot(s, 19, 4) == nil {
		t.Error("an older snapshot replaced a newer one")
	}
}

func TestOpenDropsALogThatASnapshotReplaced(t *testing.T) {
	for _, test := range []struct {
		index, term uint64
		log         string
	}{{20, 2, "0-0"}, {4, 2, "0-0"}, {4, 1, "1-5"}} {
		s := newStore(t)
		check(t, saveSnapshot(s, test.index, test.term))
		want := fmt.Sprintf(`log %s vote {1 0 } snapshot "state-%d" replay`, test.log, test.index)
		wantStore(t, reopen(t, reopen(t, s)), want)
	}
}

func TestMissingFilesAreDamage(t *testing.T) {
	for _, compactTo := range []uint64{3, 5} {
		for _, file := range []string{databaseFile, snapshotFile} {
			s := newStore(t)
			check(t, saveSnapshot(s, 5, 1))
			check(t, s.DeleteRange(1, compactTo))
			check(t, s.Close())
			check(t, os.Remove(filepath.Join(s.options.Dir, file)))
			if _, err := Open(s.options); !errors.Is(err, vfs.ErrDamaged) {
				t.Errorf("compacted to %d, without %s: %v", compactTo, file, err)
			}
		}
	}
}

func TestAlteredFilesAreDamage(t *testing.T) {
	flipAt := func(offset int) func([]byte) []byte {
		return func(b []byte) []byte { b[offset] ^= 1; return b }
	}
	replace := func(from, to string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(from), []byte(to)) }
	}
	page := os.Getpagesize()
	tests := []struct {
		file  string
		alter func([]byte) []byte
		text  string
	}{
		{databaseFile, replace("entry-3", "entry-7"), "entry 3 fails its checksum"},
		{databaseFile, replace("Term\x01", "Term\x03"), "entry 1 fails its checksum"},
		{databaseFile, replace("nominee", "nominal"), `"vote" value fails its checksum`},
		{databaseFile, replace("vote", "votd"), `"vote" value cannot be read`},
		{databaseFile, replace("last", "lass"), `"last" value cannot be read`},
		{databaseFile, flipAt(64), "page 0 fails its checksum"},
		{databaseFile, flipAt(page + 64), "page 1 fails its checksum"},
		{databaseFile, func([]byte) []byte { return nil }, "truncated"},
		{databaseFile, func(b []byte) []byte { return b[:2*page] }, "damaged"},
		{databaseFile, func(b []byte) []byte { clear(b[2*page:]); return b }, "cannot follow its pages"},
		{snapshotFile, replace("applied", "applies"), "checksum"},
	}
	s := newStore(t)
	check(t, s.SetVote(Vote{Term: 2, VoteTerm: 2, Candidate: "nominee"}))
	check(t, saveSnapshot(s, 2, 1))
	check(t, s.Close())
	for i, test := range tests {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(s.options.Dir)))
		path := filepath.Join(dir, test.file)
		good, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, test.alter(slices.Clone(good)), 0o600))
		if _, err := Open(Options{FS: vfs.Disk{}, Dir: dir}); !errors.Is(err, vfs.ErrDamaged) || !strings.Contains(err.Error(), test.text) {
			t.Errorf("case %d: got %v, want %q", i, err, test.text)
		}
	}
}

// Bolt's pages have no checksums, and each says how many elements it has.
func TestShortenedPagesLoseNothingUnnoticed(t *testing.T) {
	const flagsAt, countAt, leaf = 8, 10, 2
	s := newStore(t)
	check(t, s.SetVote(Vote{Term: 2, VoteTerm: 2, Candidate: "nominee"}))
	check(t, s.StoreLogs(entries(6, 20, 2)))
	check(t, s.Close())
	good, err := os.ReadFile(s.db.path)
	check(t, err)

	// The values beside the log are in a page within a page: its header, and 16 bytes for each.
	var counts []int
	for at := 2 * os.Getpagesize(); at < 16*os.Getpagesize(); at += os.Getpagesize() {
		if page := good[at:][:os.Getpagesize()]; page[flagsAt] == leaf {
			counts = append(counts, at+countAt)
			if i := bytes.Index(page, []byte(keyCommitted)); i >= 0 {
				counts = append(counts, at+i-4*16+countAt)
			}
		}
	}
	refusals := ""
	for _, at := range counts {
		bad := slices.Clone(good)
		bad[at]--
		options := Options{FS: vfs.Disk{}, Dir: t.TempDir()}
		check(t, os.WriteFile(filepath.Join(options.Dir, databaseFile), bad, 0o600))
		if opened, err := Open(options); errors.Is(err, vfs.ErrDamaged) {
			refusals += err.Error() + "\n"
		} else {
			check(t, err)
			check(t, opened.Close())
			wantStore(t, opened, describe(s)) // the page was not in use
		}
	}
	if !strings.Contains(refusals, "has lost entry 20") || !strings.Contains(refusals, `"vote" value cannot be read`) {
		t.Errorf("the refusals were:\n%s", refusals)
	}
}

func TestNotedEndRaisesNoFalseAlarm(t *testing.T) {
	s := newStore(t)
	check(t, s.db.put(keyLast, position{2, 1})) // a crash midway through appending entries 3 to 5, or deleting them
	s = reopen(t, s)
	check(t, saveSnapshot(s, 4, 1))
	check(t, s.DeleteRange(1, 4))
	wantStore(t, reopen(t, s), `log 5-5 vote {1 0 } snapshot "state-4" replay`)

	s = newStore(t)
	check(t, s.DeleteRange(4, 5))
	s = reopen(t, s)
	check(t, saveSnapshot(s, 9, 2))
	check(t, s.DeleteRange(1, 3))
	wantStore(t, reopen(t, s), `log 0-0 vote {1 0 } snapshot "state-9" replay`)
}

func TestUnusableSnapshotLeavesTheGoodOne(t *testing.T) {
	newer := (&state.Snapshot{Applied: 9}).Encode()
	newer[0]++
	binary.LittleEndian.PutUint32(newer[len(newer)-4:], vfs.Checksum(0, newer[:len(newer)-4]))
	for want, encoded := range map[error][]byte{vfs.ErrDamaged: []byte("\x01\x00garbage"), proto.ErrNewerFormat: newer} {
		s := newStore(t)
		var failure error
		s.options.OnFailure = func(err error) { failure = err }
		check(t, saveSnapshot(s, 3, 1))
		err := saveState(s, 9, 2, encoded)
		if !errors.Is(err, want) || errors.Is(failure, want) != errors.Is(want, proto.ErrNewerFormat) {
			t.Errorf("got %v and the failure %v, want %v", err, failure, want)
		}
		wantStore(t, reopen(t, s), `log 1-5 vote {1 0 } snapshot "state-3" replay`)
	}
}

func TestUnknownEntryTypesAreNewer(t *testing.T) {
	for _, kind := range []raft.LogType{raft.LogAddPeerDeprecated, raft.LogBarrier, raft.LogConfiguration + 1} {
		s := newStore(t)
		var failure error
		s.options.OnFailure = func(err error) { failure = err }
		e := &raft.Log{Index: 6, Term: 1, Type: kind}
		if err := s.StoreLog(e); !errors.Is(err, proto.ErrNewerFormat) || !errors.Is(failure, proto.ErrNewerFormat) {
			t.Errorf("storing type %d gave %v, and the failure %v", kind, err, failure)
		}
		s = reopen(t, s)
		wantStore(t, s, `log 1-5 vote {1 0 } snapshot "" replay`)

		e.Data = s.db.wrap(entryLabel(e), nil)
		check(t, s.db.bolt.StoreLog(e))
		check(t, s.Close())
		if _, err := Open(s.options); !errors.Is(err, proto.ErrNewerFormat) {
			t.Errorf("opening with type %d gave %v", kind, err)
		}
	}
}

func TestFailedWriteIsFinal(t *testing.T) {
	s := newStore(t)
	var failures []error
	s.options.OnFailure = func(err error) { failures = append(failures, err) }
	check(t, os.Mkdir(filepath.Join(s.options.Dir, snapshotFile), 0o700)) // in the way of the rename
	if saveSnapshot(s, 3, 1) == nil || s.StoreLogs(entries(6, 6, 1)) == nil || s.SetVote(Vote{Term: 9}) == nil || len(failures) != 1 {
		t.Errorf("failures: %v", failures)
	}
	wantStore(t, s, `log 1-5 vote {1 0 } snapshot "" replay`)
}

func TestLogStaysWithinItsReserve(t *testing.T) {
	s := newStore(t)
	size := func() int64 {
		info, err := os.Stat(s.db.path)
		check(t, err)
		return info.Size()
	}
	before := size()
	for from := uint64(6); from < 4500; from += 100 {
		check(t, s.StoreLogs(entries(from, from+99, 1)))
	}
	if after := size(); after != before {
		t.Errorf("the database grew from %d to %d bytes", before, after)
	}
}
