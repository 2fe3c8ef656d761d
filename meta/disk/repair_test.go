package disk

import (
	"errors"
	"os"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/flotillamq/flotilla/meta/state"
	"github.com/flotillamq/flotilla/store/vfs"
)

func TestDamageWhileOpenIsRepairedFromMemory(t *testing.T) {
	page := int64(os.Getpagesize())
	tests := map[string]func(*os.File) error{
		"removed":   func(f *os.File) error { return os.Remove(f.Name()) },
		"emptied":   func(f *os.File) error { return f.Truncate(0) },
		"truncated": func(f *os.File) error { return f.Truncate(2 * page) },
		"root page": func(f *os.File) error { _, err := f.WriteAt([]byte{0xff}, page+64); return err },
	}
	for name, damage := range tests {
		s := newStore(t)
		var repaired error
		s.options.OnRepair = func(cause error) { repaired = cause }
		check(t, s.FoundEpoch(1, 9, raft.Configuration{}, (&state.Snapshot{Applied: 9}).Encode()))
		check(t, errors.Join(s.StoreLogs(entries(10, 11, 1)), s.MarkCommitted(10), s.SetVote(Vote{Term: 2, VoteTerm: 2, Candidate: "b"})))
		check(t, damage(s.db.file))
		check(t, s.StoreLogs(entries(12, 12, 2)))
		if !errors.Is(repaired, vfs.ErrDamaged) || !s.Healthy() {
			t.Errorf("%s: the repair was for %v", name, repaired)
		}
		wantStore(t, reopen(t, s), `log 10-12 vote {2 2 b} snapshot "state-9" replay entry-10@1`)
	}
}
