package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/store/vfs"
)

func check(t *testing.T, err error) {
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
	config := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}}
	sink, err := s.Create(raft.SnapshotVersionMax, index, term, config, 1, nil)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(sink, "state-%d", index)
	return errors.Join(err, sink.Close())
}

func describe(s *Store) string {
	first, last := s.bounds()
	snapshot, committed := s.Committed()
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
		{databaseFile, flipAt(64), "page 0 fails its checksum"},
		{databaseFile, flipAt(page + 64), "page 1 fails its checksum"},
		{databaseFile, func([]byte) []byte { return nil }, "truncated"},
		{databaseFile, func(b []byte) []byte { return b[:2*page] }, "damaged"},
		{databaseFile, func(b []byte) []byte { clear(b[2*page:]); return b }, "cannot follow its pages"},
		{snapshotFile, replace("state-2", "state-3"), "checksum"},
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
